"""Running means and fading memories, kept in the records of compiled loops."""

import math
from typing import Any

import numpy as np

from lob_pipeline.compiled import kernel_leaf

Record = Any  # one element of a structured array


def fields(kind: Any, *names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names]


MEAN = np.dtype(fields(np.float64, "value", "weight"))


@kernel_leaf
def fade(since: float, now: float, seconds: float) -> float:
    return math.exp((since - now) / seconds)


@kernel_leaf
def count(mean: Record, value: float, weight: float, events: float, surprise: float) -> None:
    """Add to a mean of about the last `events`. The limit on surprise is loose while the mean is young."""
    if weight > 0:
        mean["weight"] = min(mean["weight"] + weight, events)
        limit = surprise * (1 + 5 / mean["weight"] ** 2)
        mean["value"] += weight / mean["weight"] * min(max(value - mean["value"], -limit), limit)


@kernel_leaf
def hold(mean: Record, value: float, elapsed: float, seconds: float) -> None:
    """Add to a mean over about the last `seconds`."""
    if elapsed > 0:
        share = -math.expm1(-elapsed / seconds)
        mean["weight"] += share * (1 - mean["weight"])
        mean["value"] += share / mean["weight"] * (value - mean["value"])

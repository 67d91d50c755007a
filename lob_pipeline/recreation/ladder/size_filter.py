"""A Kalman filter of deep queues' log sizes. It learns from the day's own reveals and covers, and needs no training."""

import numpy as np

from lob_pipeline.compiled import kernel_leaf
from lob_pipeline.recreation.ladder.running_means import Record, fade, fields

# The filter takes a log size to be a sum of effects that all prices share, and the price's own.
# The shared ones are of the book, the side, having been emptied lately, and being seen at a cover.
_EFFECT_VARIANCES = (1.0, 0.05**2, 0.2**2, 0.2**2)  # before anything is seen
_EFFECTS = len(_EFFECT_VARIANCES)
_BOOK_EFFECT, _SIDE_EFFECT = range(2)
_PRICE_VARIANCE = 0.15**2
_DRIFT_VARIANCE = 0.02**2  # of the book's effect, for each queue seen
_REVEAL_VARIANCE = 0.15**2
_COVER_VARIANCE = 0.25**2
_ROUND_EFFECT = 0.2
_EFFECT_SECONDS = 2000.0  # how long a side's effect lasts, and a price's
_THIN = 0.8  # a size this many standard deviations below the expected one starts to count for less
_MOST_ABOVE_SCALE = 0.3  # for the book's effect, which that discount lifts too far when sizes are very dispersed

# "with_size" is working space, for each effect's covariance with the size just seen.
_FILTER = np.dtype(
    fields(np.float64, "updated_at")
    + fields((np.float64, (_EFFECTS, _EFFECTS)), "covariance")
    + fields((np.float64, (_EFFECTS,)), "effects", "with_size")
)


def first_state() -> np.ndarray:
    state = np.zeros(1, _FILTER)
    state["covariance"] = np.diag(_EFFECT_VARIANCES)
    return state


@kernel_leaf
def begin(state: Record, size: float) -> None:
    state["effects"][_BOOK_EFFECT] = size


@kernel_leaf
def _loadings(queue: Record, is_own: bool, now: float, is_cover: bool) -> tuple[float, float, float, float]:
    """How much of each shared effect is in a queue's size."""
    return 1.0, 1.0 if is_own else -1.0, fade(queue["emptied_at"], now, 300.0), 1.0 if is_cover else 0.0


@kernel_leaf
def _expected_size(state: Record, queue: Record, loadings: tuple[float, ...], ticks: int, now: float) -> float:
    size = queue["effect"] * fade(queue["effect_at"], now, _EFFECT_SECONDS)
    if ticks % 5 == 0:
        size += _ROUND_EFFECT * (1 - fade(queue["emptied_at"], now, 3000.0))
    for effect in range(_EFFECTS):
        size += loadings[effect] * state["effects"][effect]
    return size


@kernel_leaf
def _drift(state: Record, queue: Record, weight: float, now: float) -> None:
    """The filter's step through time, for the shared effects and one price's."""
    covariance = state["covariance"]
    kept = fade(state["updated_at"], now, _EFFECT_SECONDS)
    state["effects"][_SIDE_EFFECT] *= kept
    for effect in range(_EFFECTS):
        covariance[_SIDE_EFFECT, effect] *= kept
        covariance[effect, _SIDE_EFFECT] *= kept
    covariance[_SIDE_EFFECT, _SIDE_EFFECT] += (1 - kept**2) * _EFFECT_VARIANCES[_SIDE_EFFECT]
    covariance[_BOOK_EFFECT, _BOOK_EFFECT] += weight * _DRIFT_VARIANCE
    kept = fade(queue["effect_at"], now, _EFFECT_SECONDS)
    queue["effect"] *= kept
    queue["variance_explained"] *= kept**2
    state["updated_at"] = queue["effect_at"] = now


@kernel_leaf
def _correct(state: Record, queue: Record, loadings: tuple[float, ...], miss: float, noise: float) -> None:
    """The filter's step for one size seen. A price's effect is taken to be independent of the shared ones."""
    covariance = state["covariance"]
    with_size = state["with_size"]
    price_variance = _PRICE_VARIANCE - queue["variance_explained"]
    variance = price_variance + noise
    for effect in range(_EFFECTS):
        with_size[effect] = 0.0
        for other in range(_EFFECTS):
            with_size[effect] += covariance[effect, other] * loadings[other]
        variance += loadings[effect] * with_size[effect]
    # Thin queues are run through, and so are seen far more often than they stand in the book: they count for less.
    if miss < 0:
        variance = max(variance, (miss / _THIN) ** 2)
    for effect in range(_EFFECTS):
        state["effects"][effect] += with_size[effect] * miss / variance
        for other in range(_EFFECTS):
            covariance[effect, other] -= with_size[effect] * with_size[other] / variance
    queue["effect"] += price_variance * miss / variance
    queue["variance_explained"] += price_variance**2 / variance


@kernel_leaf
def learn(
    state: Record, queue: Record, is_own: bool, ticks: int, now: float, is_cover: bool, size: float, weight: float
) -> float:
    """The queue that a move reveals or covers is a late label for what the filter expected there. Returns its miss."""
    _drift(state, queue, weight, now)
    loadings = _loadings(queue, is_own, now, is_cover)
    miss = size - _expected_size(state, queue, loadings, ticks, now)
    _correct(state, queue, loadings, miss, (_COVER_VARIANCE if is_cover else _REVEAL_VARIANCE) / weight)
    return miss


@kernel_leaf
def estimate(state: Record, queue: Record, ticks: int, now: float, scale: float) -> float:
    """For a queue of the own side, less the scale."""
    overshoot = max(state["effects"][_BOOK_EFFECT] - scale - _MOST_ABOVE_SCALE, 0.0)
    return _expected_size(state, queue, _loadings(queue, True, now, False), ticks, now) - scale - overshoot

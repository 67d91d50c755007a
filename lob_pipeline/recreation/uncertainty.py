"""An 80% interval for each recreated size, calibrated on validation data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeGuard

import numpy as np

from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.schema import LOT, SIDES
from lob_pipeline.market.snapshots import LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.following import HIGH, LOW, SIZE
from lob_pipeline.recreation.models.base import FollowingModel, Model

COVERAGE = 0.8
_STRETCH = "interval_stretch"  # of a model's own intervals
_WIDTHS_BY_AGE = "interval_widths_by_age"  # for a model without them
_WIDTHS_BY_LEVEL = "interval_widths"  # what data format 1 has instead
_AGE_SECONDS = (10, 100, 1000)  # the borders between classes; prices never seen are in the last
_LABELS_TO_HALF_TRUST = 200  # a class with this many is halfway between its own width and the common one


class Estimate(NamedTuple):
    """Each is shaped [row, level]."""

    sizes: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _offset(sizes: np.ndarray, taq: Taq) -> np.ndarray:
    """Errors grow with the size predicted, but do not vanish for a level that is predicted to be empty."""
    return sizes.mean(axis=1, keepdims=True) / 2 + LOT * taq.units.size_unit


def _last_sightings(taq: Taq, side: str, rows: np.ndarray) -> np.ndarray:
    """At [row, level], the latest earlier row in which that level's price was the side's best; -1 if there is none."""
    price = taq.quotes(side)[0]
    order = np.argsort(price, kind="stable")
    by_price_then_row = price[order] * len(taq) + order
    wanted = price[rows, None] + np.arange(1, LEVELS)
    found = np.searchsorted(by_price_then_row, wanted * len(taq) + rows[:, None]) - 1
    return np.where((found >= 0) & (price[order[found]] == wanted), order[found], -1)


def _age_classes(taq: Taq, side: str, rows: np.ndarray) -> np.ndarray:
    seen_at = _last_sightings(taq, side, rows)
    seconds = (taq.time_ns[rows, None] - taq.time_ns[seen_at]) / SECOND
    return np.searchsorted(_AGE_SECONDS, np.where(seen_at < 0, np.inf, seconds))


def _has_own(model: Model) -> TypeGuard[FollowingModel]:
    return isinstance(model, FollowingModel) and model.has_own_intervals


def has_intervals(model: Model) -> bool:
    """Its own, or those that `calibrate` gave it."""
    return _has_own(model) or not model.weights.keys().isdisjoint((_WIDTHS_BY_AGE, _WIDTHS_BY_LEVEL))


def stretched(model: Model, estimates: np.ndarray) -> Estimate:
    """From what a `Follower` with intervals gave."""
    sizes = np.maximum(estimates[..., SIZE], 0)
    stretch = model.weights.get(_STRETCH, 1.0)
    low = np.clip(sizes - stretch * (sizes - estimates[..., LOW]), 0, sizes)
    return Estimate(sizes, low, np.maximum(sizes + stretch * (estimates[..., HIGH] - sizes), sizes))


def estimate(model: Model, taq: Taq, rows: np.ndarray) -> Estimate:
    """For a model of which `has_intervals` holds."""
    if _has_own(model):
        return stretched(model, model.estimates(taq, rows))
    sizes = model.sizes(taq, rows)
    if _WIDTHS_BY_AGE in model.weights:
        factor = np.exp(model.weights[_WIDTHS_BY_AGE])[_age_classes(taq, model.setup.side, rows)]
    else:
        factor = np.exp(model.weights[_WIDTHS_BY_LEVEL])
    offset = _offset(sizes, taq)
    return Estimate(sizes, np.maximum((sizes + offset) / factor - offset, 0), (sizes + offset) * factor - offset)


def calibrate(model: Model, validation: Sequence[Examples]) -> float:
    """Give the model intervals that cover 80% of the validation labels. Returns its mean absolute error there."""
    by_day = _calibrate_stretch(model, validation) if _has_own(model) else _calibrate_widths(model, validation)
    return float(np.abs(np.concatenate(by_day) - np.concatenate([day.labels for day in validation])).mean())


def _calibrate_widths(model: Model, validation: Sequence[Examples]) -> list[np.ndarray]:
    by_day = [model.sizes(day.taq, day.rows) for day in validation]
    misses = np.concatenate(
        [
            np.abs(np.log((day.labels + _offset(sizes, day.taq)) / (sizes + _offset(sizes, day.taq))))
            for sizes, day in zip(by_day, validation, strict=True)
        ]
    )
    classes = np.concatenate([_age_classes(day.taq, day.side, day.rows) for day in validation])
    widths = np.full(len(_AGE_SECONDS) + 1, np.quantile(misses, COVERAGE))
    for age in np.unique(classes):
        own = misses[classes == age]
        widths[age] += len(own) / (len(own) + _LABELS_TO_HALF_TRUST) * (np.quantile(own, COVERAGE) - widths[age])
    model.weights[_WIDTHS_BY_AGE] = widths
    return by_day


def _calibrate_stretch(model: Model, validation: Sequence[Examples]) -> list[np.ndarray]:
    """On both sides, which such a model treats alike: an hour of one side would give a noisy factor."""
    model.weights.pop(_STRETCH, None)
    by_day = []
    needed = []
    for side in SIDES:
        of_side = model.for_side(side)
        for day in validation:
            sizes, low, high = estimate(of_side, day.taq, day.rows)
            miss = replace(day, side=side).labels - sizes
            room = np.where(miss > 0, high - sizes, sizes - low)
            # The ends are rounded to whole units, which gives them half a unit more.
            beyond_rounding = np.maximum(np.abs(miss) - day.taq.units.size_unit / 2, 0)
            needed.append(beyond_rounding / np.maximum(room, day.taq.units.size_unit / 100))
            by_day += [sizes] if side == model.setup.side else []
    model.weights[_STRETCH] = np.array([np.quantile(np.concatenate(needed), COVERAGE)])
    return by_day

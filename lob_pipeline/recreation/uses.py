"""Scores of what depth is used for: its total, the cost of sweeping it, its imbalance, and its intervals."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from lob_pipeline.market.schema import LOT
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Model
from lob_pipeline.recreation.uncertainty import COVERAGE, Estimate, estimate, has_intervals

TIMES = ("trade", "clock")
_SWEPT_QUEUES = 3  # a sweep's size, in mean deep queues of the training part
_INTERVAL_SCORES = ("pinball_shares", "coverage", "coverage_narrow", "coverage_middle", "coverage_wide")


class Depth(NamedTuple):
    """One side at some moments."""

    best: np.ndarray
    actual: np.ndarray  # [moment, level 2 to 5], like the rest
    sizes: np.ndarray
    low: np.ndarray  # the ends of the interval as they are written; NaN for a model without one
    high: np.ndarray


def depths(model: Model, day: Examples) -> dict[str, Depth]:
    """For each of `TIMES`. Between trades, a model of trade times keeps what it said at the last one."""
    on_the_clock = day.rows_on_the_clock()
    moments = {"trade": day.rows, "clock": on_the_clock[on_the_clock >= day.rows[0]]}
    rows = np.union1d(*moments.values()) if model.any_row else day.rows
    if has_intervals(model):
        found = estimate(model, day.taq, rows)
        found = found._replace(low=day.taq.units.rounded_sizes(found.low), high=day.taq.units.rounded_sizes(found.high))
    else:
        sizes = model.sizes(day.taq, rows)
        found = Estimate(sizes, sizes * np.nan, sizes * np.nan)
    best = day.taq.quotes(day.side)[1]
    by_times = {}
    for times, at in moments.items():
        latest = np.searchsorted(rows, at, "right") - 1
        by_times[times] = Depth(best[at], day.depth[day.side][at], *(each[latest] for each in found))
    return by_times


def joined(days: Collection[dict[str, Depth]]) -> dict[str, Depth]:
    """What `depths` gave for several days, as one. A part that is over within seconds has no clock times."""
    whole = {times: Depth(*map(np.concatenate, zip(*(day[times] for day in days), strict=True))) for times in TIMES}
    return {times: depth for times, depth in whole.items() if len(depth.best)}


def sweep_cost(best: np.ndarray, deep: np.ndarray, size: float) -> np.ndarray:
    """Mean ticks beyond the best price paid by a market order. What five levels cannot fill takes the sixth price."""
    available = np.column_stack([best, deep]).cumsum(axis=1)
    return np.maximum(size - available, 0).sum(axis=1) / size


def imbalance(ask: np.ndarray, bid: np.ndarray) -> np.ndarray:
    """Of levels 2 to 5, from -1 (only asks) to 1; 0 if both sides are empty."""
    asks = ask.sum(axis=1)
    bids = bid.sum(axis=1)
    return np.divide(bids - asks, bids + asks, out=np.zeros(len(asks)), where=bids + asks > 0)


def pinball(quantiles: np.ndarray, actual: np.ndarray, share: float) -> float:
    return float(((actual - quantiles) * (share - (actual < quantiles))).mean())


def _interval_scores(depth: Depth) -> dict[str, float | None]:
    if np.isnan(depth.low).any():
        return dict.fromkeys(_INTERVAL_SCORES)
    tail = (1 - COVERAGE) / 2
    loss = (pinball(depth.low, depth.actual, tail) + pinball(depth.high, depth.actual, 1 - tail)) / 2
    inside = ((depth.low <= depth.actual) & (depth.actual <= depth.high)).ravel()
    thirds = np.array_split(inside[np.argsort((depth.high - depth.low).ravel(), kind="stable")], 3)
    return dict(zip(_INTERVAL_SCORES, (loss, *(float(each.mean()) for each in (inside, *thirds))), strict=True))


def side_scores(model: Model, depth: Depth) -> dict[str, float | None]:
    misses = depth.sizes - depth.actual
    size = _SWEPT_QUEUES * model.scale.mean * LOT
    costs = [sweep_cost(depth.best, deep, size) for deep in (depth.sizes, depth.actual)] if size else None
    return {
        "samples": len(misses),
        "mae_shares": float(np.abs(misses).mean()),
        "cumulative_mae_shares": float(np.abs(misses.sum(axis=1)).mean()),
        "sweep_shares": size,
        "sweep_ticks": float(costs[1].mean()) if costs else None,
        "sweep_mae_ticks": float(np.abs(costs[0] - costs[1]).mean()) if costs else None,
        **_interval_scores(depth),
    }


def imbalance_scores(ask: Depth, bid: Depth) -> dict[str, float | None]:
    predicted = imbalance(ask.sizes, bid.sizes)
    actual = imbalance(ask.actual, bid.actual)
    varies = np.ptp(predicted) > 1e-9 and np.ptp(actual) > 1e-9
    return {
        "imbalance_mae": float(np.abs(predicted - actual).mean()),
        "imbalance_correlation": float(np.corrcoef(predicted, actual)[0, 1]) if varies else None,
    }

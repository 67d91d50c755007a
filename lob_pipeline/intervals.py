"""Intervals for sums of strongly correlated samples, from the totals of blocks that are nearly independent."""

from typing import NamedTuple

import numpy as np

FEWEST_BLOCKS = 10
TOO_LITTLE = "too little data"
_RESAMPLES = 2000
_MOST_WIDENING = 3  # resamples of nearly equal totals have almost no spread, and so an unbounded t


class Interval(NamedTuple):
    """95%, for a total. Both ends are None with too few blocks."""

    low: float | None
    high: float | None

    def verdict(self, if_positive: str, if_negative: str) -> str:
        if self.low is None or self.high is None:
            return TOO_LITTLE
        return if_positive if self.low > 0 else if_negative if self.high < 0 else "no clear difference"


def block_totals(values: np.ndarray, days: np.ndarray, block: int) -> np.ndarray:
    """Totals by day if there are enough days, else over stretches of at least `block` samples within a day."""
    by_day = [values[days == day] for day in np.unique(days)]
    if len(by_day) < FEWEST_BLOCKS:
        by_day = [part for day in by_day for part in np.array_split(day, max(len(day) // block, 1))]
    return np.array([part.sum() for part in by_day])


def interval_of_total(values: np.ndarray, days: np.ndarray, block: int) -> Interval:
    """Student's interval on the block totals, with each end moved out to the bootstrap-t's where that is further.

    With few blocks, Student's alone is too narrow on the long side of skewed totals, and the bootstrap-t alone is too
    narrow for heavy tails.
    """
    from scipy.special import stdtrit  # slow to load, and most commands need no interval

    totals = block_totals(values, days, block)
    count = len(totals)
    if count < FEWEST_BLOCKS:
        return Interval(None, None)
    total = totals.sum()
    error = _standard_error(totals)
    resampled = np.random.default_rng(0).choice(totals, (_RESAMPLES, count))
    t = (resampled.sum(axis=1) - total) / np.maximum(_standard_error(resampled), 1e-9 * error or 1)
    student = stdtrit(count - 1, 0.975)
    below, above = np.clip([np.quantile(t, 0.975), -np.quantile(t, 0.025)], student, _MOST_WIDENING * student)
    return Interval(float(total - below * error), float(total + above * error))


def _standard_error(totals: np.ndarray) -> np.ndarray:
    """Of the sum along the last axis."""
    return totals.std(axis=-1, ddof=1) * np.sqrt(totals.shape[-1])

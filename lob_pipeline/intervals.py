"""Bootstrap intervals for sums of strongly correlated samples, which are resampled in blocks."""

from typing import NamedTuple

import numpy as np

FEWEST_BLOCKS = 10
TOO_LITTLE = "too little data"
_RESAMPLES = 5000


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
    totals = block_totals(values, days, block)
    if len(totals) < FEWEST_BLOCKS:
        return Interval(None, None)
    resampled = np.random.default_rng(0).choice(totals, (_RESAMPLES, len(totals))).sum(axis=1)
    return Interval(*np.quantile(resampled, [0.025, 0.975]).tolist())

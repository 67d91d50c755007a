"""When the quoting agent decides, and what it sees of the market then. Each value depends on the past alone."""

import numpy as np

from lob_pipeline.compiled import kernel
from lob_pipeline.market.schema import TICK_LEVELS
from lob_pipeline.trading.exchange.market import BUY, SELL
from lob_pipeline.trading.strategies.days import Day

_USUAL_OVER = 5000  # timestamps, over which a level's usual size is taken
_RECENT = (10, 100, 1000)  # timestamps, over which flows fade


@kernel
def _decisions(
    is_usable: np.ndarray, mid: np.ndarray, imbalance: np.ndarray, trigger: float, patience: int
) -> np.ndarray:
    chosen = np.zeros(len(mid), np.bool_)
    last = -1
    for now in range(len(mid) - 1):
        is_due = last < 0 or now - last >= patience
        if is_usable[now] and (is_due or mid[now] != mid[last] or abs(imbalance[now] - imbalance[last]) >= trigger):
            chosen[now] = True
            last = now
    return chosen


def decision_moments(day: Day, trigger: float, patience: int) -> np.ndarray:
    """When the mid has moved, imbalance has changed by `trigger`, or `patience` timestamps have passed."""
    bid_size, ask_size = (day.sizes(side)[:, 0] for side in (BUY, SELL))
    imbalance = (bid_size - ask_size) / (bid_size + ask_size)
    is_usable = np.ascontiguousarray(day.feed.moments["is_usable"])
    return np.flatnonzero(_decisions(is_usable, day.mid, imbalance, float(trigger), patience))


def _fading_sum(values: np.ndarray, over: int) -> np.ndarray:
    import scipy.signal

    return scipy.signal.lfilter([1], [1, 1 / over - 1], values, axis=0)


def side_features(day: Day, side: int, moments: np.ndarray) -> np.ndarray:
    """[moment, feature], as seen from one side of the book. They have no units, so they need no statistics.

    They are each level's size against its usual size, the lean of the best sizes, the spread, and over three
    horizons the flow into this side's best queue, the trades against it, and the mid's move away from it.
    """
    unit = day.feed.units.size_unit
    own, other = (day.sizes(each) / unit for each in (side, -side))
    logs = np.log1p(own)
    weights = _fading_sum(np.ones((len(own), 1)), _USUAL_OVER)
    usual = _fading_sum((logs + np.log1p(other)) / 2, _USUAL_OVER) / weights
    levels = np.zeros((len(moments), TICK_LEVELS))
    levels[:, : own.shape[1]] = (logs - usual)[moments]

    size = own[:, 0]
    price = side * day.prices(side)[:, 0]
    size_before = np.append(size[0], size[:-1])
    rise = np.diff(price, prepend=price[0])
    flow = size * (rise >= 0) - size_before * (rise <= 0)
    tick = day.tick
    move = side * np.diff(day.mid, prepend=day.mid[0]) / tick
    depth = np.exp(usual[:, 0])
    series = np.column_stack([flow / depth, day.traded(-side) / unit / depth, move])
    recent = [np.arcsinh(_fading_sum(series, over)[moments]) for over in _RECENT]
    lean = (size - other[:, 0]) / (size + other[:, 0])
    spread = 2 * (side * day.mid - price) / tick
    return np.column_stack([levels, 2 * lean[moments], np.log(np.maximum(spread[moments], 1)), *recent])

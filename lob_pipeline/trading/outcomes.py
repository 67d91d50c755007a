"""One day's result in a trader's terms, whichever rules it was played by."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from lob_pipeline.market.clock import MILLISECOND, MINUTE, SECOND

Columns = dict[str, np.ndarray]
MARKOUTS_NS = {
    "markout_1ms": MILLISECOND,
    "markout_10ms": 10 * MILLISECOND,
    "markout_100ms": 100 * MILLISECOND,
    "markout_1s": SECOND,
    "markout_10s": 10 * SECOND,
    "markout_1min": MINUTE,
}


@dataclass(frozen=True)
class Outcome:
    """The rows that one play of one day gives to the views. A table that it has no rows for is empty."""

    daily_pnl: dict[str, Any]
    intraday_pnl: Columns
    trades: Columns
    orders: Columns
    fills: Columns

    def rows(self, labels: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """For each table that it has rows for, with `labels` as further columns."""
        labels = labels | {"queue_model": self.daily_pnl.get("queue_model")}
        return {table: labels | rows for table, rows in vars(self).items() if rows}


OUTCOME_TABLES = tuple(field.name for field in fields(Outcome))


class Fill(NamedTuple):
    """As an environment's `info` reports it."""

    time_ns: int
    side: int
    price: float
    size: float
    is_maker: bool


@dataclass(frozen=True)
class Mids:
    """The mid price through the day, in the currency."""

    time_ns: np.ndarray
    price: np.ndarray

    def at(self, time_ns: np.ndarray) -> np.ndarray:
        """NaN after the last quote."""
        price = self.price[np.searchsorted(self.time_ns, time_ns, "right") - 1]
        return np.where(time_ns <= self.time_ns[-1], price, np.nan)


@dataclass(frozen=True)
class Fills:
    """A day's fills in order of time, in the instrument's currency and sizes. They leave no position open."""

    time_ns: np.ndarray
    side: np.ndarray
    price: np.ndarray
    size: np.ndarray
    is_maker: np.ndarray
    mid: np.ndarray  # just before the fill
    fee_cash: np.ndarray
    multiplier: float

    def columns(self, mids: Mids) -> Columns:
        markouts = {
            name: self.side * (mids.at(self.time_ns + later_ns) - self.price) * self.multiplier
            for name, later_ns in MARKOUTS_NS.items()
        }
        return {name: values for name, values in vars(self).items() if name != "multiplier"} | markouts

    def profit_so_far(self, time_ns: np.ndarray, mid: np.ndarray) -> np.ndarray:
        """In cash after fees, with the position valued at `mid`."""
        done = np.searchsorted(self.time_ns, time_ns, "right")
        bought = self.side * self.size
        cash = np.append(0, np.cumsum(-bought * self.price * self.multiplier - self.fee_cash))
        return cash[done] + np.append(0, np.cumsum(bought))[done] * mid * self.multiplier

    def totals(self, mids: Mids) -> dict[str, Any]:
        """The day's columns of `daily_pnl` that follow from its fills."""
        bought = self.side * self.size * self.multiplier
        last_fill_ns = self.time_ns.max(initial=mids.time_ns[-1])
        marked = self.profit_so_far(np.append(mids.time_ns, last_fill_ns), np.append(mids.price, mids.price[-1]))
        profit = np.append(0, marked)
        columns = self.columns(mids)
        return {
            "fills": len(self.size),
            "volume": float(self.size.sum()),
            "maker_volume": float(self.size[self.is_maker].sum()),
            "spread_cash": float(bought @ (self.mid - self.price)),
            "move_cash": float(bought @ (mids.price[0] - self.mid)),
            "fee_cash": float(self.fee_cash.sum()),
            "high_cash": float(profit.max()),
            "low_cash": float(profit.min()),
            "drawdown_cash": float((np.maximum.accumulate(profit) - profit).max()),
            **{name: weighted_mean(columns[name], self.size) for name in MARKOUTS_NS},
        }


def weighted_mean(values: Any, weights: Any) -> float | None:
    """Of the values that are known, or None if none is."""
    values = np.asarray(values, float)
    weights = np.asarray(weights, float)
    is_known = ~np.isnan(values) & (weights > 0)
    return float(np.average(values[is_known], weights=weights[is_known])) if is_known.any() else None

"""Trades and quotes: all that a recreation model may see of a day."""

import functools
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lob_pipeline.market.grid import PriceGrid
from lob_pipeline.market.schema import PRICE_UNITS, Event, book_columns

TAQ_TICK_COLUMNS = ["top_changed", "time_ns", "run", "type", "size", "price", "direction", *book_columns(1)]
_IN_DOLLARS = ("tick_size", "ask_price", "bid_price", "trade_price")


@dataclass(frozen=True)
class Trades:
    """The visible executions of each timestamp, as one trade."""

    row: np.ndarray  # of the last execution
    price: np.ndarray
    size: np.ndarray
    direction: np.ndarray


@dataclass(frozen=True)
class Taq:
    """One row for each change of the best quotes or visible execution. Prices are in 1/10,000 dollar."""

    tick_size: int
    time_ns: np.ndarray
    run: np.ndarray  # the number of halts so far; named as in the views
    ask_price: np.ndarray
    ask_size: np.ndarray
    bid_price: np.ndarray
    bid_size: np.ndarray
    trade_price: np.ndarray  # the three trade columns are 0 on a row without an execution
    trade_size: np.ndarray
    trade_direction: np.ndarray  # +1 when the bid was hit

    def __len__(self) -> int:
        return len(self.time_ns)

    def columns(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    def select(self, rows: slice | np.ndarray) -> "Taq":
        return replace(self, **{name: values[rows] for name, values in self.columns().items()})  # type: ignore[arg-type]

    def to_table(self) -> pa.Table:
        """With prices in dollars."""
        columns = self.columns() | {"tick_size": np.full(len(self), self.tick_size)}
        return pa.table(
            {name: values / PRICE_UNITS if name in _IN_DOLLARS else values for name, values in columns.items()}
        )

    @classmethod
    def from_table(cls, table: Any) -> "Taq":
        """The reverse of `to_table`, from Arrow or pandas."""
        columns = {field.name: np.asarray(table[field.name]) for field in fields(cls)}
        columns |= {name: np.rint(columns[name] * PRICE_UNITS).astype(np.int64) for name in _IN_DOLLARS}
        return cls(int(columns.pop("tick_size")[0]), **columns)

    def quotes(self, side: str) -> tuple[np.ndarray, np.ndarray]:
        """A side's best price in ticks, signed so that deeper is higher, and its size."""
        if side == "ask":
            return self.in_ticks(self.ask_price), self.ask_size
        return -self.in_ticks(self.bid_price), self.bid_size

    def in_ticks(self, price: np.ndarray) -> np.ndarray:
        """Prices as positions on the day's grid, so that neighbouring prices differ by 1."""
        return self.grid.position(price)

    @functools.cached_property
    def grid(self) -> PriceGrid:
        return PriceGrid.of(self.tick_size, self.ask_price, self.bid_price)

    @functools.cached_property
    def trades(self) -> Trades:
        rows = np.flatnonzero(self.trade_size)
        size = self.trade_size[rows]
        starts = np.flatnonzero(np.diff(self.time_ns[rows], prepend=-1))
        total, value, signed = (
            np.add.reduceat(size * weight, starts) for weight in (1, self.trade_price[rows], self.trade_direction[rows])
        )
        step = self.grid.step_at(value // total)
        mean_price = (2 * value + total * step) // (2 * total * step) * step
        last = rows[np.append(starts[1:], len(rows))[: len(starts)] - 1]
        return Trades(last, mean_price, total, np.where(signed >= 0, 1, -1))

    @functools.cached_property
    def snapshots(self) -> "Taq":
        """One row for each trade time: the quotes after its last execution, and the trade."""
        trades = self.trades
        return replace(
            self.select(trades.row),
            trade_price=trades.price,
            trade_size=trades.size,
            trade_direction=trades.direction,
        )


def is_taq_row(rows: pa.Table) -> np.ndarray:
    return rows["top_changed"].to_numpy() | (rows["type"].to_numpy() == Event.EXECUTION)


def taq_from_ticks(rows: pa.Table, tick_size: int) -> Taq:
    """`rows` are cleaned rows for which `is_taq_row` holds."""
    time_ns, halts_so_far, event, size, price, direction, ask, ask_size, bid, bid_size = (
        rows[name].to_numpy() for name in TAQ_TICK_COLUMNS[1:]
    )
    executed = event == Event.EXECUTION
    trade = price * executed, size * executed, direction * executed
    return Taq(tick_size, time_ns, halts_so_far, ask, ask_size, bid, bid_size, *trade)

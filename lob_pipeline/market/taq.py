"""Trades and quotes: all that a recreation model may see of a day."""

import functools
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lob_pipeline.market.grid import PriceGrid
from lob_pipeline.market.schema import Event, book_columns
from lob_pipeline.market.units import US_STOCK, Units

TAQ_TICK_COLUMNS = ["top_changed", "time_ns", "run", "type", "size", "price", "direction", *book_columns(1)]
_PRICES = ("tick_size", "ask_price", "bid_price", "trade_price")
_UNITS_FOR_MODELS = ("price_decimals", "size_decimals", "size_unit", "is_us_stock")


@dataclass(frozen=True)
class Trades:
    """The visible executions of each timestamp, as one trade."""

    row: np.ndarray  # of the last execution
    price: np.ndarray
    size: np.ndarray
    direction: np.ndarray


@dataclass(frozen=True)
class Taq:
    """One row for each change of the best quotes or visible execution. Prices are as stored: see `units`."""

    tick_size: int
    time_ns: np.ndarray
    run: np.ndarray  # the number of halts and breaks so far; named as in the views
    ask_price: np.ndarray
    ask_size: np.ndarray
    bid_price: np.ndarray
    bid_size: np.ndarray
    trade_price: np.ndarray  # the three trade columns are 0 on a row without an execution
    trade_size: np.ndarray
    trade_direction: np.ndarray  # +1 when the bid was hit
    units: Units = US_STOCK

    def __len__(self) -> int:
        return len(self.time_ns)

    def columns(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:-1]}

    def select(self, rows: slice | np.ndarray) -> Taq:
        return replace(self, **{name: values[rows] for name, values in self.columns().items()})  # type: ignore[arg-type]

    def to_table(self) -> pa.Table:
        """With prices in the currency, and a column for each unit that is not a US stock's."""
        columns = self.columns() | {"tick_size": np.full(len(self), self.tick_size)}
        columns |= {name: self.units.price(columns[name]) for name in _PRICES}
        for name in _UNITS_FOR_MODELS:
            if (value := getattr(self.units, name)) != getattr(US_STOCK, name):
                columns[name] = np.full(len(self), value)
        return pa.table(columns)

    @classmethod
    def from_table(cls, table: Any) -> Taq:
        """The reverse of `to_table`, from Arrow or pandas."""
        given = table.column_names if isinstance(table, pa.Table) else table.columns
        units = Units(**{name: np.asarray(table[name])[0].item() for name in _UNITS_FOR_MODELS if name in given})
        columns = {field.name: np.asarray(table[field.name]) for field in fields(cls)[:-1]}
        columns |= {name: np.rint(columns[name] * units.price_scale).astype(np.int64) for name in _PRICES}
        return cls(int(columns.pop("tick_size")[0]), **columns, units=units)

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
        return PriceGrid.of(self.tick_size, self.ask_price, self.bid_price, self.units)

    @functools.cached_property
    def trades(self) -> Trades:
        rows = np.flatnonzero(self.trade_size)
        size = self.units.whole_sizes(self.trade_size[rows])
        price = self.trade_price[rows]
        time_ns = self.time_ns[rows]
        starts = np.flatnonzero(np.diff(time_ns, prepend=time_ns[:1] - 1))
        total = np.add.reduceat(size, starts)
        signed = np.add.reduceat(size * self.trade_direction[rows], starts)
        if 4 * int(total.max(initial=0)) * int(np.abs(price).max(initial=0)) > np.iinfo(np.int64).max:
            size = size.astype(object)  # with many decimals, a trade's value needs Python's unbounded integers
        value = np.add.reduceat(size * price, starts)
        step = self.grid.step_at(value // total).astype(size.dtype)
        mean_price = ((2 * value + total * step) // (2 * total * step) * step).astype(np.int64)
        last = rows[np.append(starts[1:], len(rows))[: len(starts)] - 1]
        return Trades(last, mean_price, self.units.sizes(total), np.where(signed >= 0, 1, -1))

    @functools.cached_property
    def snapshots(self) -> Taq:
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


def taq_from_ticks(rows: pa.Table, tick_size: int, units: Units = US_STOCK) -> Taq:
    """`rows` are cleaned rows for which `is_taq_row` holds."""
    time_ns, halts_so_far, event, size, price, direction, ask, ask_size, bid, bid_size = (
        rows[name].to_numpy() for name in TAQ_TICK_COLUMNS[1:]
    )
    executed = event == Event.EXECUTION
    trade = price * executed, size * executed, direction * executed
    return Taq(tick_size, time_ns, halts_so_far, ask, ask_size, bid, bid_size, *trade, units)

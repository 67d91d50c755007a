"""A stretch of a recorded day, laid out for the exchange: one *moment* for each timestamp.

Nobody can act between rows that share a timestamp, so only the book after the last of them is kept.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from lob_pipeline.market.grid import PriceGrid
from lob_pipeline.market.schema import TICK_LEVELS, DayFormat, Event, book_columns
from lob_pipeline.market.units import US_STOCK, Units
from lob_pipeline.trading.times import ends_burst

FEED_COLUMNS = ["row", *book_columns(TICK_LEVELS)]  # of the cleaned rows
ASK, BID = range(2)  # along the side axis of `Feed.book`
PRICE, SIZE = range(2)  # along its last axis
NOT_SEEN = -1

MOMENT = np.dtype(
    [
        ("time_ns", np.int64),
        ("lowest_ask", np.int64),  # over all the rows of this timestamp
        ("highest_bid", np.int64),
        ("trades_end", np.int32),  # one past its last entry in `Feed.trades`
        ("cancels_end", np.int32),
        ("is_usable", np.bool_),  # False in a halt or break, or if the book is one-sided, crossed, locked or a stub
    ],
    align=True,
)
# A visible execution or a cancel, which takes size off a resting order.
REMOVAL = np.dtype(
    [
        ("price", np.int64),
        ("size", np.int64),
        ("added", np.int32),  # the moment at which that order joined its queue; negative if earlier, or not seen
        ("side", np.int32),  # of that order: +1 for a bid
    ]
)


@dataclass(frozen=True)
class Feed:
    """Prices are as stored (see `Units`), and sizes are whole numbers of their last decimal place."""

    moments: np.ndarray
    book: np.ndarray  # [level, moment, side, price or size]; an empty level has a size of 0
    trades: np.ndarray
    cancels: np.ndarray  # empty without order ids
    pauses_ns: np.ndarray  # when each halt or break began
    has_order_ids: bool
    true_levels: int  # deeper ones are estimates
    tick_size: int
    units: Units = US_STOCK

    def __len__(self) -> int:
        return len(self.moments)

    @property
    def time_ns(self) -> np.ndarray:
        return self.moments["time_ns"]

    @property
    def size_scale(self) -> int:
        """A size of 1, as it is held."""
        return 10**self.units.size_decimals

    @property
    def mid(self) -> np.ndarray:
        return (self.book[0, :, ASK, PRICE] + self.book[0, :, BID, PRICE]) / 2

    @property
    def grid(self) -> PriceGrid:
        return PriceGrid.of(self.tick_size, self.book[0, :, ASK, PRICE], self.book[0, :, BID, PRICE], self.units)

    def moment_at(self, time_ns: np.ndarray) -> np.ndarray:
        """The moment in force at each time, or -1 before the first."""
        return np.searchsorted(self.time_ns, time_ns, "right") - 1

    def cut(self, start: int, stop: int) -> Feed:
        """Those moments, as a copy that does not keep the whole day in memory."""
        moments = self.moments[start:stop].copy()
        removals = {}
        for name in ("trades", "cancels"):
            ends = self.moments[f"{name}_end"]
            first = ends[start - 1] if start else 0
            removals[name] = getattr(self, name)[first : moments[f"{name}_end"][-1]].copy()
            removals[name]["added"] -= start
            moments[f"{name}_end"] -= first
        book = self.book[:, start:stop].copy()
        return replace(self, moments=moments, book=book, trades=removals["trades"], cancels=removals["cancels"])

    def without_order_ids(self) -> Feed:
        return replace(self, has_order_ids=False)

    def level_one(self) -> Feed:
        """As trades and quotes would show it."""
        return replace(self, book=self.book[:1], true_levels=1, has_order_ids=False)

    def with_estimated_depth(self, sizes: np.ndarray) -> Feed:
        """Level 1, with `sizes` [moment, side, level] at the prices 1, 2, ... steps behind it."""
        levels = 1 + sizes.shape[2]
        book = np.repeat(self.book[:1], levels, axis=0)
        for side, name in ((ASK, "ask"), (BID, "bid")):
            book[:, :, side, PRICE] = self.grid.ladder(self.book[0, :, side, PRICE], name, levels)
        # A size of 0 would mean that nothing rests any deeper.
        book[1:, :, :, SIZE] = np.maximum(np.rint(sizes * self.size_scale), 1).transpose(2, 0, 1)
        return replace(self.level_one(), book=book)


def make_feed(messages: pa.Table, rows: pa.Table, tick_size: int, pauses_ns: np.ndarray, units: Units) -> Feed:
    """From a day's imported events, and consecutive cleaned rows of it.

    The events of rows that cleaning dropped in between still count: an execution that empties a side fills orders.
    """
    source = DayFormat.from_metadata(messages.schema.metadata)
    kept = rows["row"].to_numpy()
    first = int(kept[0])
    stretch = slice(first, int(kept[-1]) + 1)
    event = messages["type"].to_numpy()
    add_rows = _add_rows(event, messages["order_id"].to_numpy())
    has_order_ids = _has_order_ids(event, add_rows)
    time_ns = messages["time_ns"].to_numpy()[stretch]
    last_rows = np.flatnonzero(ends_burst(time_ns))
    shown = np.searchsorted(kept - first, np.arange(len(time_ns)), "right") - 1  # the cleaned row in force

    def removals(is_wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at = np.flatnonzero(is_wanted[stretch])
        found = np.empty(len(at), REMOVAL)
        for field, column, more_decimals in (
            ("price", "price", units.price_decimals - source.price_decimals),
            ("size", "size", units.size_decimals - source.size_decimals),
            ("side", "direction", 0),
        ):
            found[field] = messages[column].to_numpy()[stretch][at] * 10**more_decimals
        added = add_rows[stretch][at] - first
        found["added"] = np.where(added < 0, NOT_SEEN, np.searchsorted(last_rows, added))
        return found, np.searchsorted(at, last_rows, "right")

    moments = np.zeros(len(last_rows), MOMENT)
    moments["time_ns"] = time_ns[last_rows]
    moments["is_usable"] = kept[shown[last_rows]] - first == last_rows
    first_rows = np.append(0, last_rows[:-1] + 1)
    moments["lowest_ask"] = np.minimum.reduceat(rows["ask_price_1"].to_numpy()[shown], first_rows)
    moments["highest_bid"] = np.maximum.reduceat(rows["bid_price_1"].to_numpy()[shown], first_rows)
    trades, moments["trades_end"] = removals(event == Event.EXECUTION)
    cancels, moments["cancels_end"] = removals(((event == Event.CANCEL) | (event == Event.DELETE)) & has_order_ids)
    book = _book(rows, shown[last_rows], units)
    return Feed(moments, book, trades, cancels, pauses_ns, has_order_ids, len(book), tick_size, units)


def _book(rows: pa.Table, at: np.ndarray, units: Units) -> np.ndarray:
    names = [name for name in FEED_COLUMNS[1:] if name in rows.column_names and not rows[name].null_count]
    book = np.empty((len(names) // 4, len(at), 4), np.int64)
    for index, name in enumerate(names):
        values = rows[name].to_numpy()[at]
        book[index // 4, :, index % 4] = units.whole_sizes(values) if "size" in name else values
    return book.reshape(len(book), len(at), 2, 2)


def _add_rows(event: np.ndarray, order_id: np.ndarray) -> np.ndarray:
    """For each row, the latest row up to it that added its order, or NOT_SEEN."""
    add_rows = np.full(len(event), NOT_SEEN)
    if not order_id.any():
        return add_rows
    by_id = np.argsort(order_id, kind="stable")
    is_add = (event[by_id] == Event.ADD) & (order_id[by_id] != 0)
    latest_add = np.maximum.accumulate(np.where(is_add, np.arange(len(by_id)), 0))
    is_own = is_add[latest_add] & (order_id[by_id[latest_add]] == order_id[by_id])
    add_rows[by_id[is_own]] = by_id[latest_add[is_own]]
    return add_rows


def _has_order_ids(event: np.ndarray, add_rows: np.ndarray) -> bool:
    """A file made from snapshots may number its rows as if they were orders, but its removals then match no add."""
    is_removal = np.isin(event, (Event.CANCEL, Event.DELETE, Event.EXECUTION))
    return bool((add_rows[is_removal] != NOT_SEEN).any())

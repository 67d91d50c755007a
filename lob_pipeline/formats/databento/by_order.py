"""Neutral rows from the order-by-order schema, MBO."""

from collections.abc import Iterator

import numpy as np

from lob_pipeline.formats.databento.order_book import OrderBook
from lob_pipeline.formats.databento.records import NO_PRICE, PRICE_DECIMALS
from lob_pipeline.formats.databento.replay import STATE, Drop, Output, most_rows, replay
from lob_pipeline.formats.databento.streams import Stretch
from lob_pipeline.formats.memory import empty_integers
from lob_pipeline.formats.rows import Rows
from lob_pipeline.market.schema import FEWEST_PRICE_DECIMALS, MESSAGE_COLUMNS, TICK_LEVELS, book_columns

_COARSE_UNIT = 10 ** (PRICE_DECIMALS - FEWEST_PRICE_DECIMALS)
_BOOK_COLUMNS = book_columns(TICK_LEVELS)
_CACHE_LINE = 8  # in int64s


class ByOrder:
    """Rebuilds one book."""

    def __init__(self) -> None:
        self._book = OrderBook.empty()
        self._state = np.zeros(1, STATE)
        self._price_decimals = FEWEST_PRICE_DECIMALS

    def rows(self, stretch: Stretch) -> Iterator[Rows]:
        records = stretch.records
        prices = self._prices(records["price"])
        length = most_rows(records)
        out = Output(
            self._state,
            events=_new_columns(len(MESSAGE_COLUMNS), length),
            levels=_new_columns(len(_BOOK_COLUMNS), length),
            drops=np.zeros(len(records), np.uint8),
        )
        state = self._state[0]
        for name in ("records", "event_start", "rows", "rows_with_book", "was_partial"):
            state[name] = 0
        state["is_top_only"] = stretch.is_top_only
        while not replay(self._book, records, stretch.time_ns, prices, stretch.ends_event, out):
            self._book = self._book.doubled()

        if count := int(state["rows"]):
            columns = dict(zip(MESSAGE_COLUMNS, out.events[:, :count], strict=True))
            levels = 1 if stretch.is_top_only else TICK_LEVELS
            columns |= dict(zip(book_columns(levels), out.levels[:, :count], strict=False))
            time_ns = columns.pop("time_ns")
            yield Rows("", time_ns, columns, self._price_decimals, is_partial_book=bool(state["was_partial"]))
        if out.drops.any():
            for drop in Drop:
                if len(time_ns := stretch.time_ns[out.drops == drop]):
                    yield Rows("", time_ns, dropped=drop.name.lower())

    def _prices(self, billionths: np.ndarray) -> np.ndarray:
        """The book keeps four decimals, as days are usually stored, until some price needs more.

        That is one division for each record, where scaling the rows afterwards would take twenty.
        """
        billionths = np.ascontiguousarray(billionths)
        if self._price_decimals == PRICE_DECIMALS:
            return billionths
        coarse = billionths // _COARSE_UNIT
        is_missing = billionths == NO_PRICE
        if ((coarse * _COARSE_UNIT == billionths) | is_missing).all():
            coarse[is_missing] = NO_PRICE
            return coarse
        self._book.scale_prices(_COARSE_UNIT)
        self._price_decimals = PRICE_DECIMALS
        return billionths


def _new_columns(count: int, length: int) -> np.ndarray:
    # With an odd number of cache lines to a column, a row's cells do not all compete for one set of the cache.
    length = (length // _CACHE_LINE + 1 | 1) * _CACHE_LINE
    return empty_integers(count * length).reshape(count, length)

"""Sorts a file's records into books, names their symbols and venues, and gathers the rows that each yields."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from lob_pipeline.formats.databento.by_price import ByPrice
from lob_pipeline.formats.databento.publishers import venue_of
from lob_pipeline.formats.databento.records import Block, joined
from lob_pipeline.formats.databento.streams import Stream, Stretch, by_book, by_day, has_time
from lob_pipeline.formats.rows import Rows, Unplaced
from lob_pipeline.market.faults import DataError

_RECORDS_A_BOOK = 4096
_MOST_WAITING_BYTES = 32 << 20


class _Book:
    """One instrument of one publisher."""

    def __init__(self, schema: str, symbol: str, publisher: int) -> None:
        from lob_pipeline.formats.databento.by_order import ByOrder  # Numba is slow to load, and few commands need it

        self.symbol = symbol
        self._venue = venue_of(publisher)
        self._stream = Stream()
        self._builder = ByOrder() if schema == "mbo" else ByPrice(schema)

    def extend(self, records: np.ndarray) -> Iterator[Rows]:
        return self._rows(self._stream.extend(records))

    def finish(self) -> Iterator[Rows]:
        return self._rows(self._stream.finish())

    def _rows(self, stretch: Stretch | None) -> Iterator[Rows]:
        if stretch is not None:
            for rows in self._builder.rows(stretch):
                yield replace(rows, symbol=self.symbol, venue=self._venue)


class _Market:
    """All the books of a file."""

    def __init__(self) -> None:
        self.has_symbols = False
        self.has_unnamed = False
        self._books: dict[tuple[int, int], _Book] = {}
        self._day = 0
        self._waiting: list[Block] = []

    def extend(self, block: Block) -> Iterator[Rows | Unplaced]:
        """Each batch of a book's rows has a fixed cost, so with many books, blocks wait until there are enough."""
        self._waiting.append(block)
        records = sum(len(each.records) for each in self._waiting)
        if records >= min(_RECORDS_A_BOOK * len(self._books), _MOST_WAITING_BYTES // block.records.itemsize):
            yield from self._sort_waiting()

    def finish(self) -> Iterator[Rows | Unplaced]:
        if self._waiting:
            yield from self._sort_waiting()
        yield from self._finish_books()

    def _sort_waiting(self) -> Iterator[Rows | Unplaced]:
        block = self._waiting[-1]
        records = block.records if len(self._waiting) == 1 else joined([each.records for each in self._waiting])
        self._waiting = []
        if not (is_timed := has_time(records)).all():
            yield Unplaced("no_time", int(np.count_nonzero(~is_timed)))
            records = records[is_timed]
        for day, of_day in by_day(records):
            if day != self._day:
                yield from self._start_day(block, day)
            for publisher, instrument, of_book in by_book(of_day):
                if symbol := block.symbol_of(instrument, day):
                    self.has_symbols = True
                    yield from self._book(block.schema, symbol, publisher, instrument).extend(of_book)
                else:
                    self.has_unnamed = True
                    yield Unplaced("unknown_symbol", len(of_book))

    def _book(self, schema: str, symbol: str, publisher: int, instrument: int) -> _Book:
        """An id that now stands for another symbol starts a new book."""
        book = self._books.get((publisher, instrument))
        if book is None or book.symbol != symbol:
            book = _Book(schema, symbol, publisher)
            self._books[publisher, instrument] = book
        return book

    def _finish_books(self) -> Iterator[Rows]:
        for book in self._books.values():
            yield from book.finish()

    def _start_day(self, block: Block, day: int) -> Iterator[Rows]:
        """Forgets the books of ids that have lapsed."""
        yield from self._finish_books()
        self._day = day
        self._books = {
            (publisher, instrument): book
            for (publisher, instrument), book in self._books.items()
            if block.symbol_of(instrument, day)
        }


def neutral_rows(blocks: Iterable[Block | Unplaced]) -> Iterator[Rows | Unplaced]:
    market = _Market()
    for block in blocks:
        if isinstance(block, Unplaced):
            yield block
        else:
            yield from market.extend(block)
    yield from market.finish()
    if market.has_unnamed and not market.has_symbols:
        raise DataError(
            "it does not say which symbols its instrument ids stand for. "
            "Request the symbols by name, or as a batch download, which includes that mapping."
        )

"""Makes one day of its pieces: the best book that they hold, with its trades, from one venue."""

import collections
import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lob_pipeline.formats.days import conventions
from lob_pipeline.formats.days.blocks import TOP_COLUMNS, Block, finest
from lob_pipeline.formats.days.files import Stored, read_format, write_day
from lob_pipeline.formats.days.pieces import CHOOSE_VENUE, Piece, counts_in_words, mixed_venues
from lob_pipeline.formats.days.splicing import Splice
from lob_pipeline.formats.days.trades import interleaved, signed, standing_quotes, with_directions
from lob_pipeline.formats.rows import SEQUENCE, Content
from lob_pipeline.market.clock import MINUTE
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.market.schema import CONSOLIDATED, DayFormat, Event

AFTER_QUOTES = "after_last_quote"
_QUOTES_MAY_END_NS = MINUTE  # before the last trade. After a longer time, the last quote is taken to be out of date
_TRADE_COLUMNS = ["type", "size", "price", "direction"]


def names_of(pieces: Iterable[Piece]) -> str:
    return " and ".join(dict.fromkeys(map(str, pieces)))


class Join:
    """Raises a `DataError` if the pieces, whose files are in `folder`, give no day or a doubtful one."""

    def __init__(self, folder: Path, pieces: Sequence[Piece], date: dt.date, instrument: Instrument) -> None:
        self._folder = folder
        self._date = date
        self._instrument = instrument
        books = _best_books(pieces)
        trades = [piece for piece in pieces if piece.content == "trades" and books[0].content == "quotes"]
        with_rows = [piece for piece in trades if piece.stored]
        self._venue = _one_venue(books, with_rows)
        self._book = Splice(folder, books)
        self._trades = Splice(folder, with_rows) if with_rows else None
        self._decimals = finest(splice.decimals for splice in (self._book, self._trades) if splice)
        self.used = [*self._book.pieces, *(self._trades.pieces if self._trades else trades)]
        self._dropped = sum((collections.Counter(dict(piece.dropped)) for piece in self.used), collections.Counter())

    def write(self, scratch: Path) -> Stored:
        """The day's files go into `scratch`, unless they are those of its only piece."""
        first = self.used[0]
        blocks: Iterable[Block] = (block.without(SEQUENCE) for block in self._book.blocks(self._decimals))
        is_unsigned = any(piece.has_unsigned_trades for piece in self._book.pieces)
        if self._trades:
            blocks = interleaved(blocks, *self._placed_trades(self._trades))
        elif first.is_table or is_unsigned:
            blocks = with_directions(blocks, self._own_directions())
        if first.stored and len(self.used) == 1 and not is_unsigned and not self._book.has_sequence:
            return first.stored
        return write_day(scratch, blocks, self._format())

    def _format(self) -> DayFormat:
        formats = [read_format(self._folder, piece.digests[0]) for piece in self._book.pieces]
        return DayFormat(
            paired=all(each.paired for each in formats) and not self._trades,
            is_partial_book=any(each.is_partial_book for each in formats),
            venue=self._venue,
            dropped=dict(+self._dropped),
        )

    def _own_directions(self) -> np.ndarray:
        rows = self._checked_top(_TRADE_COLUMNS)
        is_trade = rows["type"] == Event.EXECUTION
        trades = rows.select(is_trade)
        self._check_trades(trades, rows, self._book.pieces)
        direction = rows["direction"].copy()
        direction[is_trade] = signed(trades, rows)
        return direction

    def _placed_trades(self, splice: Splice) -> tuple[Block, np.ndarray]:
        """The trades that have a quote, and the row of each one's quote."""
        quotes = self._checked_top([SEQUENCE])
        trades = splice.whole(self._decimals)
        self._check_zone(trades, splice.pieces)
        standing = standing_quotes(trades, quotes)
        is_early = standing < 0
        end_ns = quotes["time_ns"][-1]
        is_late = (trades["time_ns"] > end_ns) & (trades["time_ns"][-1] > end_ns + _QUOTES_MAY_END_NS)
        is_kept = ~is_early & ~is_late
        if not is_kept.any():
            raise DataError(
                f"{names_of(self.used)}: no trade lies within the hours of the quotes. "
                "Check that both have the same day and time zone."
            )
        self._dropped.update({"before_first_quote": int(is_early.sum()), AFTER_QUOTES: int(is_late.sum())})
        trades = trades.select(is_kept)
        self._check_trades(trades, quotes, splice.pieces)
        return replace(trades, columns=trades.columns | {"direction": signed(trades, quotes)}), standing[is_kept]

    def _checked_top(self, further: Sequence[str]) -> Block:
        rows = self._book.whole(self._decimals, ["time_ns", *TOP_COLUMNS, *further])
        self._check_zone(rows, self._book.pieces)
        if any(map(_is_of_unknown_origin, self._book.pieces)):
            conventions.check_quotes(rows, self._instrument, names_of(self._book.pieces))
        return rows

    def _check_zone(self, rows: Block, pieces: Sequence[Piece]) -> None:
        if any(piece.is_local and _is_of_unknown_origin(piece) for piece in pieces):
            conventions.check_zone(rows["time_ns"], self._date, self._instrument, names_of(pieces))

    def _check_trades(self, trades: Block, quotes: Block, pieces: Sequence[Piece]) -> None:
        # A snapshot's trade may sum up all since the last snapshot, so only separate trades must fit their quote.
        if self._trades and any(piece.is_table for piece in self.used):
            conventions.check_trades_fit(trades, quotes, names_of(self.used))
        if any(map(_is_of_unknown_origin, pieces)):
            conventions.check_trade_conventions(trades, quotes, self._instrument, names_of(pieces))


def _is_of_unknown_origin(piece: Piece) -> bool:
    return piece.is_table and not piece.is_vendors


def _best_books(pieces: Sequence[Piece]) -> list[Piece]:
    """Of the kinds of book: one that has trades, then one that is not partial, then the deepest."""
    kinds = collections.defaultdict(list)
    for piece in pieces:
        if piece.stored and piece.stored.levels:
            kinds[piece.stored.levels, piece.content].append(piece)
    if not kinds:
        raise _no_book(pieces)
    has_trades = any(piece.stored and piece.content == "trades" for piece in pieces)

    def merit(kind: tuple[int, Content]) -> tuple[bool, bool, int, bool]:
        levels, content = kind
        is_whole = not all(piece.is_partial_book for piece in kinds[kind])
        return has_trades or content == "book", is_whole, levels, content == "book"

    return kinds[max(kinds, key=merit)]


def _no_book(pieces: Sequence[Piece]) -> DataError:
    emptied = next((piece for piece in pieces if piece.content != "trades"), None)
    if emptied is None:
        return DataError(f"{names_of(pieces)}: it has this day's trades, but no file has its quotes. Add that file.")
    if emptied.venues:
        return DataError(f"{emptied}: it has only the venues {', '.join(emptied.venues)}. {CHOOSE_VENUE}")
    return DataError(f"{emptied}: all its rows are left out ({counts_in_words(emptied.dropped)}). Check the file.")


def _one_venue(books: Sequence[Piece], trades: Sequence[Piece]) -> str | None:
    quoted = {venue for piece in books for venue in piece.venues}
    traded = {venue for piece in trades for venue in piece.venues if quoted != {CONSOLIDATED}}
    if len({venue.upper() for venue in quoted | traded}) > 1:
        raise DataError(f"{names_of([*books, *trades])}: the day {mixed_venues(tuple(sorted(quoted | traded)))}")
    return min(quoted or traded, default=None)

"""Sends each row of a file to the piece of its symbol and trading date."""

import collections
import datetime as dt
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from lob_pipeline.errors import LobError
from lob_pipeline.formats.days.blocks import Block, Decimals
from lob_pipeline.formats.days.pieces import Piece, PieceWriter, counts_in_words
from lob_pipeline.formats.days.rules import ImportRules
from lob_pipeline.formats.rows import Content, Labels, Rows, Unplaced
from lob_pipeline.market.clock import DAY, midnight_ns
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.instruments import LONGEST_CLOSURE_DAYS, Instrument
from lob_pipeline.market.schema import Event
from lob_pipeline.market.symbols import checked_symbol

_STREAMING_PIECES = 4  # each holds open files, threads and a few blocks
_YEARS = np.array(["1980", "2100"], "M8[ns]").view(np.int64)  # a time outside them is a placeholder or in a wrong unit
_MARKET_CLOSED = "market_closed"

Selection = slice | np.ndarray
PieceKey = tuple[str, dt.date, Content]  # the symbol comes first


class Router:
    def __init__(self, scratch: Path, rules: ImportRules, most_rows: int) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.unplaced: collections.Counter[str] = collections.Counter()
        self._rules = rules
        self._most_rows = most_rows
        self._writers: dict[PieceKey, PieceWriter] = {}
        self._latest_dates: dict[tuple[str, Content], dt.date] = {}  # where each symbol's last rows went
        self._unwanted: set[str] = set()
        self._first_refusal = ""

    def __enter__(self) -> Router:
        return self

    def __exit__(self, *_: object) -> None:
        for writer in self._writers.values():
            writer.close()

    @property
    def passed_over(self) -> list[str]:
        return sorted(self._unwanted)

    def add(self, rows: Rows | Unplaced) -> None:
        if not self.folder.exists():
            raise CancelledError  # an interrupted import removes its scratch folder, which stops its readers
        if isinstance(rows, Unplaced):
            self.unplaced[rows.reason] += rows.rows
            return
        if not len(rows):
            return
        block = Block({"time_ns": rows.time_ns, **rows.columns}, Decimals(rows.price_decimals, rows.size_decimals))
        symbol_codes, symbols = _encoded(rows.symbol)
        venue_codes, venues = _encoded(rows.venue)
        for code, selection in _groups(symbol_codes * len(venues) + venue_codes):
            symbol_code, venue_code = divmod(code, len(venues))
            self._add(symbols[symbol_code], venues[venue_code], block, selection, rows)

    def finish(self) -> list[tuple[str, dt.date, Piece]]:
        """Each piece, with its symbol and date."""
        if self.unplaced.keys() - {_MARKET_CLOSED} and not self._writers and not self._unwanted:
            left_out = f"all its rows are left out ({counts_in_words(self.unplaced.items())}). Check the file."
            raise DataError(self._first_refusal or left_out)
        pieces = []
        for symbol, date, content in list(self._writers):
            piece = self._writers.pop((symbol, date, content)).finish()
            pieces.append((symbol, date, replace(piece, rules=self._rules.key([symbol], [piece.own_layout]))))
        return pieces

    def _add(self, label: str, venue: str, block: Block, selection: Selection, rows: Rows) -> None:
        try:
            symbol = checked_symbol(label)
        except LobError as error:
            self._refuse(
                "invalid_symbol",
                len(rows.time_ns[selection]),
                f"{error}\nCorrect the symbol, or give another in a layout.",
            )
            return
        if self._rules.only_symbols and symbol not in self._rules.only_symbols:
            self._unwanted.add(symbol)
            return
        block = block.select(selection)
        if not (is_sound := (block["time_ns"] >= _YEARS[0]) & (block["time_ns"] < _YEARS[1])).all():
            shown = block["time_ns"][~is_sound][0].view("M8[ns]")
            self._refuse("invalid_time", int((~is_sound).sum()), f"its times, such as {shown}, are in a wrong unit.")
            block = block.select(is_sound)
        instrument = self._rules.instrument(symbol)
        for date, day in _by_date(block, instrument, rows.is_local):
            # A feed sends snapshots and takes orders on weekends too. Only trades then point to a wrong calendar.
            if not rows.table and not instrument.is_trading_day(date) and not _has_trades(day):
                self.unplaced[_MARKET_CLOSED] += len(day)
                continue
            key = (symbol, date, rows.content)
            if key not in self._writers:
                streams = len(self._writers) < _STREAMING_PIECES
                (folder := self.folder / symbol).mkdir(exist_ok=True)
                self._writers[key] = PieceWriter(folder, rows, instrument.settings.venue, self._most_rows, streams)
            if not rows.dropped:
                if self._writers[key].last_ns is None:
                    self._take_over_a_holidays_evening(key, int(day["time_ns"][0]))
                self._latest_dates[symbol, rows.content] = date
            # A file of one UTC day can start after the close of the day before, whose book it cannot spoil.
            is_partial_book = rows.is_partial_book and not _is_after_close(day, instrument, date)
            self._writers[key].add(day, venue, replace(rows, is_partial_book=is_partial_book))

    def _take_over_a_holidays_evening(self, key: PieceKey, first_ns: int) -> None:
        """`first_ns` is the time of the first row of the piece `key`."""
        symbol, date, content = key
        instrument = self._rules.instrument(symbol)
        earlier_date = self._latest_dates.get((symbol, content), date)
        earlier = self._writers[symbol, earlier_date, content]
        if earlier.last_ns is None or not instrument.shows_a_holiday(earlier.last_ns, first_ns):
            return
        shift_ns = midnight_ns(earlier_date, instrument.timezone) - midnight_ns(date, instrument.timezone)
        if -LONGEST_CLOSURE_DAYS * DAY < earlier.last_ns + shift_ns < first_ns:
            self._writers[key].take_over(earlier, shift_ns)
            del self._writers[symbol, earlier_date, content]

    def _refuse(self, reason: str, count: int, message: str) -> None:
        self.unplaced[reason] += count
        self._first_refusal = self._first_refusal or message


def _has_trades(day: Block) -> bool:
    return "type" in day.columns and bool(np.isin(day["type"], (Event.EXECUTION, Event.HIDDEN_EXECUTION)).any())


def _is_after_close(day: Block, instrument: Instrument, date: dt.date) -> bool:
    sessions = instrument.sessions_on(date)
    return bool(sessions) and day["time_ns"].min() >= sessions[-1][1]


def _encoded(labels: Labels) -> tuple[np.ndarray, list[str]]:
    """A code for each row, or one for all, and the text of each code."""
    if isinstance(labels, str):
        return np.zeros(1, np.int64), [labels]
    encoded = labels if pa.types.is_dictionary(labels.type) else labels.dictionary_encode()
    texts = [*(text or "" for text in encoded.dictionary.to_pylist()), ""]
    return encoded.indices.cast(pa.int64()).fill_null(len(texts) - 1).to_numpy(), texts


def _groups(codes: np.ndarray) -> Iterator[tuple[int, Selection]]:
    """The rows of each code, in their own order. Consecutive rows come as a slice, which copies nothing."""
    if (codes == codes[0]).all():
        yield int(codes[0]), slice(None)
        return
    order = np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        yield int(codes[rows[0]]), slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows


def _by_date(block: Block, instrument: Instrument, is_local: bool) -> Iterator[tuple[dt.date, Block]]:
    """With times from the midnight of each trading date."""
    if not len(block):
        return
    instants = block["time_ns"]
    ends = np.array([instants.min(), instants.max()])
    dates, time_ns = instrument.locate(ends, is_local=is_local)
    midnights = ends - time_ns
    if dates[0] == dates[1] and midnights[0] == midnights[1]:
        dates = dates[:1]
        time_ns = instants - midnights[0]
    else:
        dates, time_ns = instrument.locate(instants, is_local=is_local)
    timed = Block(block.columns | {"time_ns": time_ns}, block.decimals)
    for day, selection in _groups(dates.view(np.int64)):
        yield np.datetime64(day, "D").item(), timed.select(selection)

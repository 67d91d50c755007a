"""Which pieces make up a day that came from tables or a feed, and the pair of files that they are joined into."""

import datetime as dt
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lob_pipeline.formats.days.files import read_blocks
from lob_pipeline.formats.days.joining import Join, names_of
from lob_pipeline.formats.days.pieces import Piece
from lob_pipeline.formats.days.splicing import Disagreement
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.copies import is_stored, keep_copies
from lob_pipeline.store.imports.pairing import Conflict
from lob_pipeline.store.imports.records import DayRecord, File, Pair
from lob_pipeline.store.imports.vetting import cut_short


class Assembler:
    def __init__(self, folder: DataFolder, symbol: str, date: dt.date, instrument: Instrument, scratch: Path) -> None:
        self._folder = folder
        self._symbol = symbol
        self._date = date
        self._instrument = instrument
        self._scratch = scratch
        self._copies = folder.imported / symbol

    def usable(self, record: DayRecord, overrule: bool) -> tuple[list[Piece], list[DataError]]:
        """Each source's latest pieces, or in place of broken ones, those that the day was made of before."""
        sound = []
        faults = []
        for piece in record.pieces:
            if fault := self._fault(piece, record.parts, overrule):
                faults.append(fault)
            else:
                sound.append(piece)
        superseded = {piece.source for piece in sound} - {piece.source for piece in record.pieces if piece not in sound}
        delivered = {(piece.source, piece.content) for piece in sound}
        earlier = [part for part in record.parts if part.source not in superseded]
        sound += [part for part in earlier if (part.source, part.content) not in delivered]
        return sorted(sound, key=lambda piece: (piece.source, piece.content)), faults

    def join(self, pieces: Sequence[Piece], record: DayRecord) -> Pair:
        """Raises a `DataError` if they give no day."""
        held = record.held
        if held and _contents(pieces) == _contents(record.parts) and is_stored(self._folder, self._symbol, *held):
            return held
        if lost := [piece for piece in pieces if not is_stored(self._folder, self._symbol, piece)]:
            raise DataError(f"The import of {lost[0]} is missing or damaged. Copy that file in again.")
        try:
            join = Join(self._copies, pieces, self._date, self._instrument)
            with tempfile.TemporaryDirectory(dir=self._scratch) as scratch:
                day = join.write(Path(scratch))
                keep_copies(self._folder, self._symbol, Path(scratch), day.digests)
        except Disagreement as error:
            raise Conflict(error.pieces[:1], error.pieces[1:]) from None
        except MemoryError:  # as a fault of this day, it lets the others go on, and the next run tries again
            raise DataError(
                f"{names_of(pieces)}: {self._date} does not fit in memory. Free some, or thin it."
            ) from None
        first, *others = dict.fromkeys(piece.source for piece in join.used)
        events = File(first, f"with {', '.join(others)}" if others else "", "message", day.events, day.rows)
        events = replace(events, archived=any(piece.archived for piece in join.used), is_joined=True)
        return Pair(events, replace(events, kind="orderbook", digest=day.book, levels=day.levels))

    def _fault(self, piece: Piece, parts: Sequence[Piece], overrule: bool) -> DataError | None:
        if piece.error:
            return DataError(f"{piece}: {piece.error}", Fault(piece.fault or Fault.UNREADABLE))
        for part in parts:
            is_same_delivery = (part.source, part.content, part.rules) == (piece.source, piece.content, piece.rules)
            if is_same_delivery and not overrule and part.stored and self._is_start_of(piece, part):
                return cut_short(piece, piece.stored.rows if piece.stored else 0, part.stored.rows)
        return None

    def _is_start_of(self, piece: Piece, whole: Piece) -> bool:
        if not piece.stored or not whole.stored:
            return not piece.stored
        if piece.stored.rows >= whole.stored.rows or not is_stored(self._folder, self._symbol, piece, whole):
            return False
        start, times = (
            np.concatenate([block["time_ns"] for block in read_blocks(self._copies, stored, ["time_ns"])])
            for stored in (piece.stored, whole.stored)
        )
        # The last row may have been cut within its time.
        return np.array_equal(start[:-1], times[: len(start) - 1])


def _contents(pieces: Sequence[Piece]) -> list[object]:
    return [(piece.source, piece.stored, piece.dropped) for piece in pieces]

"""Decides what a day is made of, whenever its files change. A broken delivery never displaces a sound one."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lob_pipeline.formats.days.pieces import Piece
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.assembling import Assembler
from lob_pipeline.store.imports.copies import is_stored
from lob_pipeline.store.imports.pairing import Conflict, choose_pair, pair_up
from lob_pipeline.store.imports.records import DayRecord, Delivered, File, Pair
from lob_pipeline.store.imports.vetting import check_rows_agree, cut_short, is_start_of


class Resolver:
    """Changes one day's record in place."""

    def __init__(
        self, folder: DataFolder, symbol: str, date: dt.date, record: DayRecord, instrument: Instrument, scratch: Path
    ) -> None:
        self._folder = folder
        self._symbol = symbol
        self._date = date
        self._record = record
        self._instrument = instrument
        self._assembler = Assembler(folder, symbol, date, instrument, scratch)
        self._known = record.digests
        self.forgotten: set[str] = set()  # sources that must be read again if they come back

    def deliver(self, source: str, files: Sequence[File], pieces: Sequence[Piece]) -> None:
        """New content at the same path corrects the day."""
        record = self._record
        copies = {piece.stored for piece in pieces if piece.stored}

        def marked[Delivered: (File, Piece)](file: Delivered) -> Delivered:
            return replace(file, archived=self._is_gone(file))

        def is_renamed(piece: Piece) -> bool:
            return piece.stored in copies and self._is_gone(piece)

        others = [marked(file) for file in record.files if file.source != source]
        record.files = sorted([*others, *files], key=lambda file: (file.source, file.member))
        record.held = record.held and Pair(marked(record.held.message), marked(record.held.book))
        kept = [marked(piece) for piece in record.pieces if piece.source != source and not is_renamed(piece)]
        record.pieces = sorted([*kept, *pieces], key=str)
        record.parts = [marked(part) for part in record.parts if not is_renamed(part)]

    def postpone(self) -> None:
        """Joining is left until every source is read, since a day's other pieces may be among them."""
        record = self._record
        record.is_pending = True
        if not record.held:
            record.error = f"The import of {record.delivered[0]} is not finished. Run `lob ingest`."
        self._note_replaced()

    def withdraw(self, files: Sequence[Delivered]) -> None:
        record = self._record
        sources = {file.source for file in files}
        digests = {digest for file in files for digest in file.digests}
        if any(file.source in sources and digests & {*file.digests} for file in (*(record.held or ()), *record.parts)):
            record.held = None
        record.files = [file for file in record.files if file.source not in sources]
        record.pieces = [piece for piece in record.pieces if piece.source not in sources]
        record.parts = [part for part in record.parts if part.source not in sources]
        self.forgotten |= {file.source for file in files if isinstance(file, File) or self._is_gone(file)}

    def resolve(self, overrule: bool = False) -> None:
        """With `overrule`, a delivery wins over an import whose files are gone, and may be shorter than it."""
        record = self._record
        record.error = record.fault = record.refused = None
        record.is_pending = False
        try:
            if not record.is_empty:
                record.held = self._choose(overrule)
        except DataError as error:
            if withdrawn := self._withdrawn(error, overrule):
                self.withdraw(withdrawn)
                self.resolve(overrule)
                return
            record.error = str(error)
            record.fault = error.fault
        self._note_replaced()

    def _note_replaced(self) -> None:
        record = self._record
        record.replaced = sorted((self._known | {*record.replaced}) - record.digests)

    def _choose(self, overrule: bool) -> Pair:
        record = self._record
        held = record.held
        if not held and not self._instrument.has_traded(self._date):
            raise self._not_a_trading_day()
        pairs, faults = self._sound_pairs(overrule)
        pieces, broken = self._assembler.usable(record, overrule)
        faults += broken
        joined = self._join(pieces, faults)
        candidates = [*pairs, *filter(None, [joined])]
        if held and self._is_stored(held) and not any(_succeeds(pair, held) for pair in candidates):
            candidates.append(held)
        if not candidates:
            if held and (not faults or record.parts):
                return held  # its copy is lost, which is reported as damage; its results still stand
            raise faults[0]
        chosen = choose_pair(candidates, self._parquet)
        if chosen is joined:
            record.parts = pieces
        elif not chosen.book.is_joined:
            record.parts = []
        record.held = chosen
        if self._forget_abandoned([*(file for pair in pairs for file in pair), *(pieces if joined else ())]):
            return self._choose(overrule)
        record.refused = str(faults[0]) if faults else None
        return chosen

    def _not_a_trading_day(self) -> DataError:
        remedy = "Correct the name" if self._record.files else "Check its times"
        calendar = self._instrument.calendar
        exchange = {"XNAS": "a Nasdaq", None: "yet a"}.get(calendar, f"an {calendar}")
        return DataError(
            f"{self._record.delivered[0]}: {self._date} is not {exchange} trading day. {remedy}, or set the symbol's "
            "market.calendar or market.sessions.",
            Fault.NOT_A_TRADING_DAY,
        )

    def _join(self, pieces: Sequence[Piece], faults: list[DataError]) -> Pair | None:
        """Adds to `faults` if they give no day."""
        try:
            return self._assembler.join(pieces, self._record) if pieces else None
        except Conflict:
            raise
        except DataError as fault:
            faults.append(fault)
            return None

    def _forget_abandoned(self, usable: Sequence[Delivered]) -> bool:
        """Unusable files that the user has removed. Returns whether there were any."""
        record = self._record
        in_use = [piece.stored for piece in record.parts if piece.stored]
        parts = [piece for piece in record.pieces if piece.stored in in_use]
        abandoned = [file for file in record.delivered if file not in (*usable, *parts) and self._is_gone(file)]
        record.files = [file for file in record.files if file not in abandoned]
        record.pieces = [piece for piece in record.pieces if piece not in abandoned]
        self.forgotten |= {file.source for file in abandoned}
        return bool(abandoned)

    def _sound_pairs(self, overrule: bool) -> tuple[list[Pair], list[DataError]]:
        held = self._record.held
        pairs, faults = pair_up(self._record.files)
        sound = []
        for pair in filter(self._is_stored, pairs):
            try:
                if not held or pair.content == held.content or self._may_follow(held, pair, overrule):
                    sound.append(pair)
            except DataError as fault:
                faults.append(fault)
        if pairs and not sound and not faults and not held:
            faults.append(DataError(f"The import of {pairs[0].book} is missing or damaged. Copy its files in again."))
        return sound, faults

    def _may_follow(self, held: Pair, pair: Pair, overrule: bool) -> bool:
        """Raises if the pair is broken. A shorter copy from another source is only passed over."""
        if not self._is_stored(held):
            return True
        check_rows_agree(pair, self._date, self._parquet)
        if overrule or not is_start_of(pair, held, self._parquet):
            return True
        if _share_a_source(pair, held):
            raise cut_short(pair.book, pair.book.rows, held.book.rows)
        return False

    def _withdrawn(self, error: DataError, overrule: bool) -> Sequence[Delivered]:
        """The files that the user has taken away in answer to the error."""
        if not isinstance(error, Conflict):
            files = self._record.delivered
            return files if all(map(self._is_gone, files)) else []

        def is_removed(side: Sequence[Delivered]) -> bool:
            return any(self._is_gone(file) and (overrule or not file.archived) for file in side)

        removed = list(filter(is_removed, error.sides))
        return removed[0] if len(removed) == 1 else []

    def _is_gone(self, file: Delivered) -> bool:
        return not (self._folder.root / file.source).exists()

    def _is_stored(self, pair: Pair) -> bool:
        return is_stored(self._folder, self._symbol, *pair)

    def _parquet(self, file: File) -> Path:
        return self._folder.imported_file(self._symbol, file.digest)


def _share_a_source(first: Pair, second: Pair) -> bool:
    return not {file.source for file in first}.isdisjoint(file.source for file in second)


def _succeeds(pair: Pair, held: Pair) -> bool:
    """Whether it is a later form of the same delivery, and not a rival."""
    return _share_a_source(pair, held) or (pair.book.is_joined and held.book.is_joined)

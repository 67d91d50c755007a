"""Decides what a day is made of, whenever its files change. A broken delivery never displaces a sound one."""

import datetime as dt
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lob_pipeline.market import calendar
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.pairing import Conflict, choose_pair, pair_up
from lob_pipeline.store.imports.records import DayRecord, File, Pair
from lob_pipeline.store.imports.vetting import check_rows_agree, is_start_of


class Resolver:
    """Changes one day's record in place."""

    def __init__(self, folder: DataFolder, symbol: str, date: dt.date, record: DayRecord) -> None:
        self._folder = folder
        self._symbol = symbol
        self._date = date
        self._record = record
        self._known = {file.digest for file in record.stored}
        self.forgotten: set[str] = set()  # sources that must be read again if they come back

    def deliver(self, source: str, files: Sequence[File]) -> None:
        """New content at the same path corrects the day."""
        record = self._record

        def marked(file: File) -> File:
            return replace(file, archived=self._is_gone(file))

        others = [marked(file) for file in record.files if file.source != source]
        record.files = sorted([*others, *files], key=lambda file: (file.source, file.member))
        record.held = record.held and Pair(*map(marked, record.held))

    def withdraw(self, files: Sequence[File]) -> None:
        sources = {file.source for file in files}
        self._record.files = [file for file in self._record.files if file.source not in sources]
        digests = {file.digest for file in files}
        if any(file.source in sources and file.digest in digests for file in self._record.held or ()):
            self._record.held = None
        self.forgotten |= sources

    def resolve(self, overrule: bool = False) -> None:
        """With `overrule`, a delivery wins over an import whose files are gone, and may be shorter than it."""
        record = self._record
        record.error = record.fault = record.refused = None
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
        needed = {file.digest for file in record.stored}
        record.replaced = sorted(filter(None, (self._known | {*record.replaced}) - needed))

    def _choose(self, overrule: bool) -> Pair:
        record = self._record
        if not calendar.has_traded(self._date):
            raise DataError(
                f"{record.files[0]}: {self._date} is not a Nasdaq trading day that LOBSTER covers. Correct the name.",
                Fault.NOT_A_TRADING_DAY,
            )
        pairs, faults = self._sound_pairs(overrule)
        candidates = list(pairs)
        held = record.held
        if held and self._is_stored(held) and not any(_share_a_source(pair, held) for pair in pairs):
            candidates.append(held)
        if not candidates:
            if record.held and not faults:
                return record.held  # its copy is lost, which is reported as damage; its results still stand
            raise faults[0]
        chosen = choose_pair(candidates, self._parquet)
        paired = {file for pair in pairs for file in pair}
        if abandoned := [file for file in record.files if file not in paired and self._is_gone(file)]:
            record.files = [file for file in record.files if file not in abandoned]
            self.forgotten |= {file.source for file in abandoned}
            record.held = chosen
            faults = self._sound_pairs(overrule)[1]
        record.refused = str(faults[0]) if faults else None
        return chosen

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
            raise DataError(
                f"{pair.book} has only the first {pair.book.rows:,} of the {held.book.rows:,} rows that were imported "
                "before, so it is cut short. Download it again; or, if it is meant, run `lob ingest --replace`."
            )
        return False

    def _withdrawn(self, error: DataError, overrule: bool) -> Sequence[File]:
        """The files that the user has taken away in answer to the error."""
        if not isinstance(error, Conflict):
            files = self._record.files
            return files if all(map(self._is_gone, files)) else []

        def is_removed(pair: Pair) -> bool:
            return any(self._is_gone(file) and (overrule or not file.archived) for file in pair)

        removed = list(filter(is_removed, error.pairs))
        return removed[0] if len(removed) == 1 else []

    def _is_gone(self, file: File) -> bool:
        return not (self._folder.root / file.source).exists()

    def _is_stored(self, pair: Pair) -> bool:
        return all(is_stored(self._folder, self._symbol, file) for file in pair)

    def _parquet(self, file: File) -> Path:
        return self._folder.imported_file(self._symbol, file.digest)


def _share_a_source(first: Pair, second: Pair) -> bool:
    return not {file.source for file in first}.isdisjoint(file.source for file in second)


def is_stored(folder: DataFolder, symbol: str, file: File) -> bool:
    """Whether its Parquet copy is there, up to the mark that ends every Parquet file."""
    try:
        with folder.imported_file(symbol, file.digest).open("rb") as copy:
            copy.seek(max(copy.seek(0, os.SEEK_END) - 4, 0))
            return copy.read() == b"PAR1"
    except FileNotFoundError:
        return False

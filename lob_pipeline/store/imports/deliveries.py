"""Enters what a source held into the records of its days."""

import collections
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from lob_pipeline.errors import LobError, Unavailable
from lob_pipeline.formats.days.pieces import Piece
from lob_pipeline.formats.days.rules import ImportRules
from lob_pipeline.formats.lobster.sources import Converted
from lob_pipeline.formats.sources import Delivery, rules_key
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.copies import is_stored, keep_copies, keep_copy
from lob_pipeline.store.imports.forgetting import ForgottenDays
from lob_pipeline.store.imports.ledger import Day, Fingerprint, Ledger, Source
from lob_pipeline.store.imports.records import DayRecord, Delivered, File
from lob_pipeline.store.imports.resolving import Resolver


class Deliveries:
    """Use it while the ledger is open for writing, and call `resolve_days` at the end."""

    def __init__(self, folder: DataFolder, ledger: Ledger, rules: ImportRules, scratch: Path) -> None:
        self._folder = folder
        self._ledger = ledger
        self._rules = rules
        self._scratch = scratch
        self._forgotten = ForgottenDays(folder)

    def record(self, name: str, fingerprint: Fingerprint, conversion: Future[Delivery]) -> Delivery | None:
        """Returns None if it could not be read. Days that the source held before and no longer holds are kept."""
        error = None
        try:
            delivery = conversion.result()
        except Unavailable:
            raise
        except LobError as fault:
            delivery = Delivery()
            error = f"{name}: {fault}"
        files: dict[Day, list[File]] = collections.defaultdict(list)
        passed_over = self._still_forgotten(delivery)
        for each in delivery.files:
            if (each.name.symbol, each.name.date) not in passed_over:
                files[each.name.symbol, each.name.date].append(self._store(name, each))
        pieces: dict[Day, list[Piece]] = collections.defaultdict(list)
        for symbol, date, piece in delivery.pieces:
            if (symbol, date) in passed_over:
                continue
            keep_copies(self._folder, symbol, delivery.folder / symbol, piece.digests)
            pieces[symbol, date].append(replace(piece, source=name, stamp=fingerprint[:2]))
        days = [*files, *pieces]
        for day in days:
            record = self._ledger.record(day)
            resolver = self._resolver(day, record)
            resolver.deliver(name, files.get(day, ()), pieces.get(day, ()))
            if day in pieces:
                resolver.postpone()
            else:
                resolver.resolve()
            self._save(day, record, resolver)
        self._forget_earlier_names(fingerprint, files)
        days += passed_over
        rules = rules_key(Path(name), self._rules, (symbol for symbol, _ in days))
        self._ledger.note_source(Source(name, fingerprint, error, days, delivery.skipped, rules))
        return None if error else delivery

    def resolve_days(self, overrule: bool) -> None:
        """Those with new pieces or a lost copy, and those with a fault, whose files the user may have removed."""
        sources = {each.name: (each.fingerprint[:2], {*each.days}) for each in self._ledger.sources() if not each.error}

        def has_moved(piece: Piece, day: Day) -> bool:
            """The same content was read again, and new rules have put its rows on other days."""
            stamp, days = sources.get(piece.source, (None, ()))
            return stamp == piece.stamp and day not in days

        for symbol in self._ledger.symbols():
            for date, record in self._ledger.records(symbol).items():
                moved = [piece for piece in (*record.pieces, *record.parts) if has_moved(piece, (symbol, date))]
                is_lost = record.parts and not is_stored(self._folder, symbol, *record.held or ())
                if record.error or record.refused or record.is_pending or moved or is_lost:
                    self._change((symbol, date), record, moved, overrule)

    def _still_forgotten(self, delivery: Delivery) -> set[Day]:
        """The delivery's days that were forgotten, and that it holds nothing new of."""
        digests: dict[Day, list[str]] = collections.defaultdict(list)
        for each in delivery.files:
            digests[each.name.symbol, each.name.date] += [each.content.digest] if each.content else []
        for symbol, date, piece in delivery.pieces:
            digests[symbol, date] += piece.digests
        return {day for day, held in digests.items() if self._forgotten.holds(day, held)}

    def _store(self, source: str, converted: Converted) -> File:
        kind = converted.name.kind
        if not converted.content:
            return File(source, converted.member, kind, None, error=converted.error, fault=converted.fault)
        content = converted.content
        keep_copy(self._folder, converted.name.symbol, converted.parquet, content.digest)
        return File(source, converted.member, kind, content.digest, content.rows, content.levels)

    def _forget_earlier_names(self, fingerprint: Fingerprint, by_day: dict[Day, list[File]]) -> None:
        """A file that was renamed, as to mend its date, must not stay on as a second day."""
        day_of = {(file.digest, file.member): day for day, files in by_day.items() for file in files if file.digest}
        for earlier in self._ledger.sources(like=fingerprint):
            if (self._folder.root / earlier.name).exists():
                continue
            for day in earlier.days:
                record = self._ledger.record(day)
                own = (file for file in record.files if file.source == earlier.name)
                if renamed := [file for file in own if day_of.get((str(file.digest), file.member), day) != day]:
                    self._change(day, record, renamed)

    def _change(self, day: Day, record: DayRecord, withdrawn: Sequence[Delivered], overrule: bool = False) -> None:
        resolver = self._resolver(day, record)
        resolver.withdraw(withdrawn)
        resolver.resolve(overrule)
        self._save(day, record, resolver)

    def _resolver(self, day: Day, record: DayRecord) -> Resolver:
        return Resolver(self._folder, *day, record, self._rules.instrument(day[0]), self._scratch)

    def _save(self, day: Day, record: DayRecord, resolver: Resolver) -> None:
        self._ledger.save(day, record)
        for source in resolver.forgotten:
            self._ledger.forget_source(source)

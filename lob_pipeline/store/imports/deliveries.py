"""Enters what a source held into the records of its days."""

from collections.abc import Sequence
from concurrent.futures import Future

from lob_pipeline.errors import LobError, Unavailable
from lob_pipeline.formats.lobster.sources import Converted, Delivery
from lob_pipeline.store.folder import DataFolder, flush_to_disk
from lob_pipeline.store.imports.ledger import Day, Fingerprint, Ledger, Source
from lob_pipeline.store.imports.records import DayRecord, File
from lob_pipeline.store.imports.resolving import Resolver


class Deliveries:
    """Use it while the ledger is open for writing."""

    def __init__(self, folder: DataFolder, ledger: Ledger) -> None:
        self._folder = folder
        self._ledger = ledger

    def record(self, name: str, fingerprint: Fingerprint, conversion: Future[Delivery]) -> None:
        """Days that the source held before and no longer holds are kept."""
        error = None
        try:
            delivery = conversion.result()
        except Unavailable:
            raise
        except LobError as fault:
            delivery = Delivery([], [])
            error = f"{name}: {fault}"
        by_day: dict[Day, list[File]] = {}
        for each in delivery.files:
            by_day.setdefault((each.name.symbol, each.name.date), []).append(self._store(name, each))
        for day, files in by_day.items():
            self._change(day, self._ledger.record(day), delivered=files)
        self._forget_earlier_names(fingerprint, by_day)
        self._ledger.note_source(Source(name, fingerprint, error, list(by_day), delivery.skipped))

    def revisit_faults(self, overrule: bool) -> None:
        """The user may have removed the files at fault, which no delivery tells of."""
        for symbol in self._ledger.symbols():
            for date, record in self._ledger.records(symbol).items():
                if record.error or record.refused:
                    self._change((symbol, date), record, overrule=overrule)

    def _store(self, source: str, converted: Converted) -> File:
        kind = converted.name.kind
        if not converted.content:
            return File(source, converted.member, kind, None, error=converted.error, fault=converted.fault)
        content = converted.content
        target = self._folder.imported_file(converted.name.symbol, content.digest)
        target.parent.mkdir(exist_ok=True)
        flush_to_disk(converted.parquet)
        converted.parquet.replace(target)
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
                    self._change(day, record, withdrawn=renamed)

    def _change(
        self,
        day: Day,
        record: DayRecord,
        delivered: Sequence[File] = (),
        withdrawn: Sequence[File] = (),
        overrule: bool = False,
    ) -> None:
        resolver = Resolver(self._folder, *day, record)
        if delivered:
            resolver.deliver(delivered[0].source, delivered)
        if withdrawn:
            resolver.withdraw(withdrawn)
        resolver.resolve(overrule)
        self._ledger.save(day, record)
        for source in resolver.forgotten:
            self._ledger.forget_source(source)

"""Imports each source once into uncleaned Parquet."""

import contextlib
import datetime as dt
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.formats.lobster.names import parse_name
from lob_pipeline.formats.lobster.sources import Delivery, convert_source, find_sources
from lob_pipeline.market.calendar import SECOND
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.deliveries import Deliveries
from lob_pipeline.store.imports.ledger import Day, Fingerprint, Ledger
from lob_pipeline.store.imports.records import DayRecord, ImportedDay
from lob_pipeline.store.imports.resolving import is_stored


@dataclass
class ImportReport:
    imported: int = 0
    unchanged: int = 0
    days: set[tuple[str, dt.date]] = field(default_factory=set)  # in the sources looked at, new or not
    errors: list[str] = field(default_factory=list)  # of sources as a whole
    refused: list[str] = field(default_factory=list)  # broken deliveries of days that have a sound one
    waiting: list[Path] = field(default_factory=list)  # still being written
    misnamed: list[Path] = field(default_factory=list)


def _fingerprint(path: Path) -> Fingerprint | None:
    with contextlib.suppress(FileNotFoundError):
        stat = path.stat()
        return Fingerprint(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return None


def _day_of(source: Path) -> object:
    name = parse_name(source.name)
    return (name.symbol, name.date) if name else source


def chosen_symbols(typed: Iterable[str], known: Sequence[str]) -> list[str]:
    symbols = list(dict.fromkeys(symbol.upper() for symbol in typed))
    if unknown := [symbol for symbol in symbols if symbol not in known]:
        raise LobError(f"There is no data for {unknown[0]}. {suggestion(unknown[0], known)}")
    return symbols


class Imports:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._ledger = Ledger(folder)

    def symbols(self) -> list[str]:
        return self._ledger.symbols()

    def days(self, symbol: str) -> dict[dt.date, ImportedDay]:
        return {date: record.day for date, record in self._ledger.records(symbol).items()}

    def source_errors(self) -> dict[str, str]:
        """Why each source that could not be read as a whole, and is still there, failed."""
        return {each.name: each.error for each in self._ledger.sources() if each.error and self._exists(each.name)}

    def damage(self) -> list[str]:
        """What is lost of the ledger and the Parquet copies, and what will mend it."""
        lines = [f"{fault}. The next run rebuilds it." for fault in self._ledger.damage()]
        for symbol in self.symbols():
            for date, record in self._ledger.records(symbol).items():
                lines += self._lost_copies((symbol, date), record)
        return lines

    def _lost_copies(self, day: Day, record: DayRecord) -> Iterator[str]:
        symbol, date = day
        for file in record.held or ():
            if not is_stored(self._folder, symbol, file):
                remedy = "The next run imports it again." if self._exists(file.source) else "Copy that file in again."
                yield f"{symbol} {date}: the import of {file} is missing or cut short. {remedy}"

    def changed(self, sources: Iterable[Path], quiet_seconds: float = 0) -> tuple[dict[Path, Fingerprint], list[Path]]:
        """The sources that are new or differ from their import: those that are ready, and those that must wait.

        One that changed within `quiet_seconds` may still be growing, and the other files of its day wait with it.
        """
        known = {(source.name, *source.fingerprint) for source in self._ledger.sources()}
        prints = ((source, _fingerprint(source)) for source in sources)
        changed = {source: now for source, now in prints if now and (self._name(source), *now) not in known}
        since_ns = time.time_ns() - quiet_seconds * SECOND
        busy = {_day_of(source) for source, now in changed.items() if quiet_seconds and now.changed_ns > since_ns}
        waiting = [source for source in changed if busy and _day_of(source) in busy]
        return {source: changed[source] for source in changed.keys() - waiting}, waiting

    def run(
        self,
        paths: Iterable[Path],
        quiet_seconds: float = 0,
        replace: bool = False,
        retry: bool = False,
        progress: Callable[[int, int], None] | None = None,
        convert: Callable[[Path, Path], Delivery] = convert_source,
        at_once: int = 2,
    ) -> ImportReport:
        """Import what is new under `paths`, and again whatever has lost its copy.

        With `replace`, it overrules imports whose files are gone. With `retry`, unreadable sources are read again.
        """
        sources, misnamed = find_sources(paths)
        with self._folder.scratch("import") as scratch, self._ledger.writing(), contextlib.ExitStack() as stack:
            # On an interruption nothing waits for the readers, which stop when the scratch folder goes.
            stack.callback((readers := ThreadPoolExecutor(at_once)).shutdown, wait=False, cancel_futures=True)
            lost = self._sources_of_lost_copies()
            for name in [*lost, *(self.source_errors() if retry else ())]:
                self._ledger.forget_source(name)
            ready, waiting = self.changed({*sources, *(self._folder.root / name for name in lost)}, quiet_seconds)
            report = ImportReport(unchanged=len({*sources} - {*ready, *waiting}), waiting=waiting, misnamed=misnamed)
            largest_first = sorted(ready, key=ready.__getitem__, reverse=True)
            conversions = {readers.submit(convert, source, scratch): source for source in largest_first}
            deliveries = Deliveries(self._folder, self._ledger)
            for done, conversion in enumerate(as_completed(conversions), 1):
                source = conversions[conversion]
                if _fingerprint(source) != ready[source]:
                    report.waiting.append(source)
                else:
                    deliveries.record(self._name(source), ready[source], conversion)
                    report.imported += 1
                if progress:
                    progress(done, len(conversions))
            deliveries.revisit_faults(replace)
            self._describe({self._name(source) for source in sources}, report)
        return report

    def _sources_of_lost_copies(self) -> set[str]:
        return {
            file.source
            for symbol in self.symbols()
            for record in self._ledger.records(symbol).values()
            for file in record.files
            if file.digest and not is_stored(self._folder, symbol, file) and self._exists(file.source)
        }

    def _describe(self, names: set[str], report: ImportReport) -> None:
        for source in self._ledger.sources():
            if source.name in names:
                report.errors += filter(None, [source.error])
                report.days.update(source.days)
                report.misnamed += [Path(source.name, member) for member in source.skipped]
        for symbol in sorted({symbol for symbol, _ in report.days}):
            for date, record in self._ledger.records(symbol).items():
                if record.refused and (symbol, date) in report.days:
                    report.refused.append(f"{record.refused} The day keeps the import of {record.day.origin}.")

    def _exists(self, source: str) -> bool:
        return (self._folder.root / source).exists()

    def _name(self, source: Path) -> str:
        """Sources inside the data folder are named relative to it, so that the folder can move."""
        return str(source).removeprefix(f"{self._folder.root}{os.sep}")

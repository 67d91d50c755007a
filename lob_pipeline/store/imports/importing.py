"""Imports each source once into uncleaned Parquet."""

import contextlib
import datetime as dt
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import astuple, dataclass, field
from pathlib import Path

from lob_pipeline.configuration import digest
from lob_pipeline.errors import LobError, Unavailable, suggestion
from lob_pipeline.formats.lobster.names import parse_name
from lob_pipeline.formats.lobster.sources import Delivery, convert_source, find_sources
from lob_pipeline.market.calendar import SECOND
from lob_pipeline.store.folder import DataFolder, flush_to_disk
from lob_pipeline.store.imports.ledger import Fingerprint, ImportedDay, open_ledger, parquet_of
from lob_pipeline.store.imports.pairing import File


@dataclass
class ImportReport:
    imported: int = 0
    unchanged: int = 0
    days: set[tuple[str, dt.date]] = field(default_factory=set)  # in the sources looked at, new or not
    errors: list[str] = field(default_factory=list)  # of sources as a whole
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

    def _select(self, query: str, *parameters: str) -> list[tuple]:
        with open_ledger(self._folder) as ledger:
            return ledger.execute(query, parameters).fetchall()

    def symbols(self) -> list[str]:
        return [symbol for (symbol,) in self._select("SELECT DISTINCT symbol FROM days ORDER BY 1")]

    def days(self, symbol: str) -> dict[dt.date, ImportedDay]:
        query = "SELECT date, origin, message, orderbook, error FROM days WHERE symbol = ? ORDER BY date"
        return {dt.date.fromisoformat(date): ImportedDay(*rest) for date, *rest in self._select(query, symbol)}

    def fingerprint(self) -> str:
        """A digest of the content of every day."""
        return digest(self._select("SELECT symbol, date, message, orderbook FROM days ORDER BY 1, 2"))

    def parquet_files(self) -> set[Path]:
        return {parquet_of(self._folder, *row) for row in self._select("SELECT symbol, digest FROM files")}

    def source_errors(self) -> dict[str, str]:
        """Why each source that could not be read as a whole, and is still there, failed."""
        with open_ledger(self._folder) as ledger:
            failed = ledger.execute("SELECT source, error FROM sources WHERE error IS NOT NULL")
            return {source: error for source, error in failed if ledger.exists(source)}

    def forget_source_errors(self) -> None:
        self._select("DELETE FROM sources WHERE error IS NOT NULL")

    def changed(self, sources: Iterable[Path], quiet_seconds: float = 0) -> tuple[dict[Path, Fingerprint], list[Path]]:
        """The sources that are new or differ from their import: those that are ready, and those that must wait.

        One that changed within `quiet_seconds` may still be growing, and the other files of its day wait with it.
        """
        known = set(self._select("SELECT source, size, modified_ns, changed_ns FROM sources"))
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
        progress: Callable[[int, int], None] | None = None,
        convert: Callable[[Path, Path], Delivery] = convert_source,
        at_once: int = 2,
    ) -> ImportReport:
        """Import what is new under `paths`. With `replace`, it overrules imports whose files are gone."""
        sources, misnamed = find_sources(paths)
        with self._folder.scratch("import") as scratch, contextlib.ExitStack() as stack:
            # On an interruption nothing waits for the readers, which stop when the scratch folder goes.
            stack.callback((readers := ThreadPoolExecutor(at_once)).shutdown, wait=False, cancel_futures=True)
            ready, waiting = self.changed(sources, quiet_seconds)
            report = ImportReport(
                unchanged=len(sources) - len(ready) - len(waiting), waiting=waiting, misnamed=misnamed
            )
            largest_first = sorted(ready, key=ready.__getitem__, reverse=True)
            jobs = {readers.submit(convert, source, scratch): source for source in largest_first}
            for done, job in enumerate(as_completed(jobs), 1):
                source = jobs[job]
                if _fingerprint(source) != ready[source]:
                    report.waiting.append(source)
                else:
                    self._record(self._name(source), ready[source], job)
                    report.imported += 1
                if progress:
                    progress(done, len(jobs))
            self._finish({self._name(source) for source in sources}, report, replace)
        return report

    def _record(self, source: str, fingerprint: Fingerprint, conversion: Future[Delivery]) -> None:
        try:
            converted, error = conversion.result().files, None
        except Unavailable:
            raise
        except LobError as fault:
            converted, error = [], f"{source}: {fault}"
        files = []
        for each in converted:
            if each.content:
                target = parquet_of(self._folder, each.name.symbol, each.content.digest)
                target.parent.mkdir(exist_ok=True)
                flush_to_disk(each.parquet)
                each.parquet.replace(target)
            content_digest, rows, levels = astuple(each.content) if each.content else (None, 0, 0)
            file = File(source, each.member, each.name.kind, content_digest, rows, levels, each.error)
            files.append(((each.name.symbol, str(each.name.date)), file))
        with open_ledger(self._folder) as ledger:
            ledger.record(source, fingerprint, files, error)

    def _finish(self, sources: set[str], report: ImportReport, replace: bool) -> None:
        report.errors = [error for source, error in self.source_errors().items() if source in sources]
        with open_ledger(self._folder) as ledger:
            for day in ledger.execute("SELECT symbol, date FROM days WHERE error IS NOT NULL").fetchall():
                ledger.resolve(day, replace)
            for symbol, date, source, member, error, day_error in ledger.execute(
                "SELECT symbol, date, source, member, files.error, days.error FROM files JOIN days USING (symbol, date)"
            ):
                if source in sources:
                    report.days.add((symbol, dt.date.fromisoformat(date)))
                    if error and not day_error:
                        report.errors.append(
                            f"{f'{source} {member}'.strip()}: {error} Another copy of the day is used."
                        )

    def _name(self, source: Path) -> str:
        """Sources inside the data folder are named relative to it, so that the folder can move."""
        return str(source).removeprefix(f"{self._folder.root}{os.sep}")

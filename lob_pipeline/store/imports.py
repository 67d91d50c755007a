"""Imports each source once into uncleaned Parquet, and keeps the ledger of which files make up each day."""

import contextlib
import datetime as dt
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import NamedTuple

from lob_pipeline.configuration import digest
from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.market import calendar
from lob_pipeline.market.names import parse_name
from lob_pipeline.market.sources import Converted, convert_source, find_sources
from lob_pipeline.store.folder import DataFolder, flush_to_disk
from lob_pipeline.store.pairing import Conflict, File, choose_pair

_SCHEMA = """
CREATE TABLE IF NOT EXISTS sources (source TEXT PRIMARY KEY, fingerprint TEXT, error TEXT);
CREATE TABLE IF NOT EXISTS files (
    symbol TEXT, date TEXT, source TEXT, member TEXT, kind TEXT, digest TEXT, rows INT, levels INT, error TEXT,
    PRIMARY KEY (symbol, date, source, member));
CREATE INDEX IF NOT EXISTS files_by_source ON files (source);
CREATE TABLE IF NOT EXISTS days (
    symbol TEXT, date TEXT, origin TEXT, message TEXT, orderbook TEXT, error TEXT, PRIMARY KEY (symbol, date));
"""
_FORGET = "DELETE FROM files WHERE symbol = ? AND date = ? AND source = ?"


class ImportedDay(NamedTuple):
    """The digests of a day's two files, or why it has none."""

    origin: str
    message: str | None
    orderbook: str | None
    error: str | None


@dataclass
class ImportReport:
    imported: int = 0
    unchanged: int = 0
    days: set[tuple[str, dt.date]] = field(default_factory=set)  # in the sources looked at, new or not
    errors: list[str] = field(default_factory=list)  # of sources as a whole
    waiting: list[Path] = field(default_factory=list)  # still being written
    misnamed: list[Path] = field(default_factory=list)


class Fingerprint(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int  # a copy may keep the other time of its original, but not this one

    def __str__(self) -> str:
        return ":".join(map(str, self))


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
    for symbol in set(symbols) - set(known):
        raise LobError(f"There is no data for {symbol}. {suggestion(symbol, known)}")
    return symbols


class Imports:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder

    def parquet(self, symbol: str, digest: str | None) -> Path:
        return self._folder.imported / symbol / f"{digest}.parquet"

    def symbols(self) -> list[str]:
        with self._ledger() as ledger:
            return [symbol for (symbol,) in ledger.execute("SELECT DISTINCT symbol FROM days ORDER BY 1")]

    def days(self, symbol: str) -> dict[dt.date, ImportedDay]:
        query = "SELECT date, origin, message, orderbook, error FROM days WHERE symbol = ? ORDER BY date"
        with self._ledger() as ledger:
            return {dt.date.fromisoformat(date): ImportedDay(*rest) for date, *rest in ledger.execute(query, [symbol])}

    def fingerprint(self) -> str:
        """A digest of the content of every day."""
        with self._ledger() as ledger:
            return digest(ledger.execute("SELECT symbol, date, message, orderbook FROM days ORDER BY 1, 2").fetchall())

    def parquet_files(self) -> set[Path]:
        with self._ledger() as ledger:
            return {self.parquet(*row) for row in ledger.execute("SELECT symbol, digest FROM files")}

    def source_errors(self) -> dict[Path, str]:
        """Why each source that could not be read as a whole, and is still there, failed."""
        with self._ledger() as ledger:
            failed = ledger.execute("SELECT source, error FROM sources WHERE error IS NOT NULL").fetchall()
        return {self._folder.root / name: error for name, error in failed if (self._folder.root / name).exists()}

    def changed(self, sources: Iterable[Path], quiet_seconds: float = 0) -> tuple[dict[Path, Fingerprint], list[Path]]:
        """The sources that are new or differ from their import: those that are ready, and those that must wait.

        One that changed within `quiet_seconds` may still be growing, and the other files of its day wait with it.
        """
        with self._ledger() as ledger:
            known = dict(ledger.execute("SELECT source, fingerprint FROM sources"))
        prints = ((source, _fingerprint(source)) for source in sources)
        changed = {source: now for source, now in prints if now and known.get(self._name(source)) != str(now)}
        since_ns = time.time_ns() - quiet_seconds * calendar.SECOND
        busy = {_day_of(source) for source, now in changed.items() if quiet_seconds and now.changed_ns > since_ns}
        waiting = [source for source in changed if busy and _day_of(source) in busy]
        return {source: changed[source] for source in changed.keys() - waiting}, waiting

    def run(
        self,
        paths: Iterable[Path],
        quiet_seconds: float = 0,
        progress: Callable[[int, int], None] | None = None,
        convert: Callable[[Path, Path], list[Converted]] = convert_source,
        at_once: int = 2,
    ) -> ImportReport:
        """Import what is new under `paths`."""
        sources, misnamed = find_sources(paths)
        with self._folder.scratch("import") as scratch, ThreadPoolExecutor(at_once) as readers:
            ready, waiting = self.changed(sources, quiet_seconds)
            report = ImportReport(0, len(sources) - len(ready) - len(waiting), waiting=waiting, misnamed=misnamed)
            largest_first = sorted(ready, key=ready.__getitem__, reverse=True)
            jobs = {readers.submit(convert, source, scratch): source for source in largest_first}
            try:
                for done, job in enumerate(as_completed(jobs), 1):
                    source = jobs[job]
                    if _fingerprint(source) != ready[source]:
                        report.waiting.append(source)
                    else:
                        self._record(source, str(ready[source]), job.result)
                        report.imported += 1
                    if progress:
                        progress(done, len(jobs))
            finally:
                readers.shutdown(cancel_futures=True)
            self._finish(sources, report)
        return report

    def _record(self, source: Path, fingerprint: str, converted: Callable[[], list[Converted]]) -> None:
        name = self._name(source)
        try:
            files, error = converted(), None
        except LobError as fault:
            files, error = [], f"{name}: {fault}"
        days = {(file.name.symbol, str(file.name.date)) for file in files}
        with self._ledger() as ledger:
            ledger.execute("REPLACE INTO sources VALUES (?, ?, ?)", [name, fingerprint, error])
            # New content at the same path corrects those days. Days that it no longer holds are kept.
            ledger.executemany(_FORGET, [(*day, name) for day in days])
            for file in files:
                content = astuple(file.content) if file.content else (None, 0, 0)
                if file.content:
                    target = self.parquet(file.name.symbol, file.content.digest)
                    target.parent.mkdir(exist_ok=True)
                    flush_to_disk(file.parquet)
                    file.parquet.replace(target)
                row = (
                    file.name.symbol,
                    str(file.name.date),
                    name,
                    file.member,
                    file.name.kind,
                    *content,
                    file.error,
                )
                ledger.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            for day in days:
                self._resolve(ledger, *day)

    def _finish(self, sources: list[Path], report: ImportReport) -> None:
        names = {self._name(source) for source in sources}
        report.errors = [error for source, error in self.source_errors().items() if self._name(source) in names]
        with self._ledger() as ledger:
            for day in ledger.execute("SELECT symbol, date FROM days WHERE error IS NOT NULL").fetchall():
                self._resolve(ledger, *day)
            for symbol, date, source, member, error, day_error in ledger.execute(
                "SELECT symbol, date, source, member, files.error, days.error FROM files JOIN days USING (symbol, date)"
            ):
                if source in names:
                    report.days.add((symbol, dt.date.fromisoformat(date)))
                    if error and not day_error:
                        report.errors.append(
                            f"{source} {member}".strip() + f": {error} Another copy of the day is used."
                        )

    def _resolve(self, ledger: sqlite3.Connection, symbol: str, date: str) -> None:
        query = "SELECT source, member, kind, digest, rows, levels, error FROM files WHERE symbol = ? AND date = ?"
        files = [File(*row) for row in ledger.execute(f"{query} ORDER BY source, member", [symbol, date])]
        try:
            if not calendar.has_traded(dt.date.fromisoformat(date)):
                raise LobError(f"{files[0]}: {date} is not a Nasdaq trading day that LOBSTER covers. Correct the name.")
            pair = choose_pair(files, lambda file: self.parquet(symbol, file.digest))
            day = ImportedDay(str(pair.book), pair.message.digest, pair.book.digest, None)
        except LobError as error:
            rivals = error.pairs if isinstance(error, Conflict) else ()
            gone = [pair for pair in rivals if not self._exists(pair.book) or not self._exists(pair.message)]
            if len(gone) == 1:  # the user has settled the conflict by removing a pair
                ledger.executemany(_FORGET, [(symbol, date, file.source) for file in (gone[0].message, gone[0].book)])
                return self._resolve(ledger, symbol, date)
            day = ImportedDay(str(files[0]), None, None, str(error))
        ledger.execute("REPLACE INTO days VALUES (?, ?, ?, ?, ?, ?)", [symbol, date, *day])
        return None

    def _exists(self, file: File) -> bool:
        return (self._folder.root / file.source).exists()

    def _name(self, source: Path) -> str:
        """Sources inside the data folder are named relative to it, so that the folder can move."""
        return str(source).removeprefix(f"{self._folder.root}{os.sep}")

    @contextlib.contextmanager
    def _ledger(self) -> Iterator[sqlite3.Connection]:
        self._folder.imported.mkdir(exist_ok=True)
        with contextlib.closing(sqlite3.connect(self._folder.imported / "ledger.sqlite", timeout=600)) as ledger:
            ledger.executescript(_SCHEMA)
            with ledger:
                yield ledger

"""The record of what has been imported, and of which files make up each day."""

import contextlib
import datetime as dt
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lob_pipeline.errors import LobError
from lob_pipeline.market import calendar
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.pairing import Conflict, File, Pair, choose_pair

_SCHEMA = """
CREATE TABLE IF NOT EXISTS sources (
    source TEXT PRIMARY KEY, size INT, modified_ns INT, changed_ns INT, error TEXT);
CREATE TABLE IF NOT EXISTS files (
    symbol TEXT, date TEXT, source TEXT, member TEXT, kind TEXT, digest TEXT, rows INT, levels INT, error TEXT,
    archived INT, PRIMARY KEY (symbol, date, source, member));
CREATE INDEX IF NOT EXISTS files_by_source ON files (source);
CREATE INDEX IF NOT EXISTS files_by_digest ON files (digest);
CREATE TABLE IF NOT EXISTS days (
    symbol TEXT, date TEXT, origin TEXT, message TEXT, orderbook TEXT, error TEXT, PRIMARY KEY (symbol, date));
"""
Day = tuple[str, str]  # symbol and date


class Fingerprint(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int  # a copy or a rename may keep the other time, but not this one


class ImportedDay(NamedTuple):
    """The digests of a day's two files, or why it has none."""

    origin: str
    message: str | None
    orderbook: str | None
    error: str | None
    fault: str | None = None


def parquet_of(folder: DataFolder, symbol: str, digest: str | None) -> Path:
    return folder.imported / symbol / f"{digest}.parquet"


@contextlib.contextmanager
def open_ledger(folder: DataFolder) -> Iterator["Ledger"]:
    """One transaction."""
    folder.imported.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(folder.imported / "ledger.sqlite", timeout=600)) as connection:
        connection.executescript(_SCHEMA)
        with connection:
            yield Ledger(folder, connection)


class Ledger:
    def __init__(self, folder: DataFolder, connection: sqlite3.Connection) -> None:
        self._folder, self.execute = folder, connection.execute

    def exists(self, source: str) -> bool:
        return (self._folder.root / source).exists()

    def record(
        self, source: str, fingerprint: Fingerprint, files: Sequence[tuple[Day, File]], error: str | None
    ) -> None:
        """New content at the same path corrects its days. Days that it no longer holds are kept."""
        self.execute("REPLACE INTO sources VALUES (?, ?, ?, ?, ?)", [source, *fingerprint, error])
        days = {day for day, _ in files}
        for day in days:
            self._forget(day, source)
            for (other,) in self.execute("SELECT source FROM files WHERE (symbol, date) = (?, ?)", day).fetchall():
                archive = "UPDATE files SET archived = ? WHERE (symbol, date, source) = (?, ?, ?)"
                self.execute(archive, [not self.exists(other), *day, other])
        for day, file in files:
            days |= self._forget_earlier_name(file, fingerprint)
            self.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [*day, *file])
        for day in days:
            self.resolve(day)

    def _forget_earlier_name(self, file: File, fingerprint: Fingerprint) -> set[Day]:
        """A file that was renamed, as to mend its date, must not stay on as a second day."""
        same = """SELECT symbol, date, source FROM files JOIN sources USING (source)
            WHERE (digest, member, size, modified_ns) = (?, ?, ?, ?)"""
        found = self.execute(same, [file.digest, file.member, fingerprint.size, fingerprint.modified_ns]).fetchall()
        renamed = {((symbol, date), source) for symbol, date, source in found if not self.exists(source)}
        for day, source in renamed:
            self._forget(day, source)
        return {day for day, _ in renamed}

    def resolve(self, day: Day, replace: bool = False) -> None:
        """Decide which files make up the day. With `replace`, those that were archived give way in a conflict."""
        columns = ", ".join(File._fields)
        query = f"SELECT {columns} FROM files WHERE (symbol, date) = (?, ?) ORDER BY source, member"
        files = [File(*row) for row in self.execute(query, day)]
        if not files:
            self.execute("DELETE FROM days WHERE (symbol, date) = (?, ?)", day)
            return
        try:
            outcome = self._choose(day, files)
        except LobError as error:
            if withdrawn := self._withdrawn(files, error, replace):
                for file in withdrawn:
                    self._forget(day, file.source)
                    self.execute("DELETE FROM sources WHERE source = ?", [file.source])
                self.resolve(day, replace)
                return
            outcome = ImportedDay(str(files[0]), None, None, str(error))
        self.execute("REPLACE INTO days VALUES (?, ?, ?, ?, ?, ?)", [*day, *outcome[:4]])

    def _choose(self, day: Day, files: Sequence[File]) -> ImportedDay:
        symbol, date = day
        if not calendar.has_traded(dt.date.fromisoformat(date)):
            raise LobError(f"{files[0]}: {date} is not a Nasdaq trading day that LOBSTER covers. Correct the name.")
        pair = choose_pair(files, lambda file: parquet_of(self._folder, symbol, file.digest))
        return ImportedDay(str(pair.book), pair.message.digest, pair.book.digest, None)

    def _withdrawn(self, files: Sequence[File], error: LobError, replace: bool) -> Sequence[File]:
        """The files that the user has taken away in answer to the error."""
        if not isinstance(error, Conflict):
            return [] if any(self.exists(file.source) for file in files) else files

        def is_removed(pair: Pair) -> bool:
            return any(not self.exists(file.source) and (replace or not file.archived) for file in pair)

        removed = list(filter(is_removed, error.pairs))
        return removed[0] if len(removed) == 1 else []

    def _forget(self, day: Day, source: str) -> None:
        self.execute("DELETE FROM files WHERE (symbol, date, source) = (?, ?, ?)", [*day, source])

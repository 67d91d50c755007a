"""Where the records of imports are kept.

Each day's record is a JSON file beside its Parquet copies, and again a row of `ledger.sqlite`, so that either can be
rebuilt from the other. Only the ledger knows which sources have been read; without it, they are read again.
"""

import contextlib
import datetime as dt
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.imports.records import DayRecord
from lob_pipeline.store.sqlite_files import is_sound, read_only

_SCHEMA = """
CREATE TABLE IF NOT EXISTS day_records (symbol TEXT, date TEXT, record TEXT, PRIMARY KEY (symbol, date));
CREATE TABLE IF NOT EXISTS sources_read (
    name TEXT PRIMARY KEY, size INT, modified_ns INT, changed_ns INT, error TEXT, days TEXT, skipped TEXT, rules TEXT);
CREATE INDEX IF NOT EXISTS sources_read_by_size ON sources_read (size, modified_ns);
"""
Day = tuple[str, dt.date]  # symbol and date


class Fingerprint(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int  # a copy or a rename may keep the other time, but not this one


class Source(NamedTuple):
    """A file or archive, as it was when it was read."""

    name: str
    fingerprint: Fingerprint
    error: str | None  # why it could not be read as a whole
    days: list[Day]
    skipped: list[str]  # members that were not read, because of their names
    rules: str = ""  # the `ImportRules.key` that it was read under; empty for LOBSTER files


class Ledger:
    """Reading never writes. To write, hold the folder's import lock and use `writing`."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self.path = folder.imported / "ledger.sqlite"
        self._connection: sqlite3.Connection | None = None

    def symbols(self) -> list[str]:
        listed = {symbol for (symbol,) in self._select("SELECT DISTINCT symbol FROM day_records")}
        return sorted(listed | {path.name for path in self._folder.imported.glob("*/") if any(path.glob("*.json"))})

    def records(self, symbol: str) -> dict[dt.date, DayRecord]:
        return dict(sorted((self._copies(symbol) | self._originals(symbol)).items()))

    def record(self, day: Day) -> DayRecord:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return DayRecord.from_json(self._record_file(day).read_bytes())
        return DayRecord()  # `writing` has restored any that the ledger holds

    def sources(self, like: Fingerprint | None = None) -> list[Source]:
        """All, or those with the size and modification time of `like`."""
        condition = "WHERE size = ? AND modified_ns = ?" if like else ""
        rows = self._select(f"SELECT * FROM sources_read {condition}", *(like or ())[:2])
        return [
            Source(
                name,
                Fingerprint(*fingerprint),
                error,
                [(symbol, dt.date.fromisoformat(date)) for symbol, date in json.loads(days)],
                json.loads(skipped),
                rules,
            )
            for name, *fingerprint, error, days, skipped, rules in rows
        ]

    def damage(self) -> list[str]:
        symbols = self.symbols()
        if symbols and not is_sound(self.path):
            return [f"{self._shown(self.path)} is missing or damaged"]
        lost = ((symbol, date) for symbol in symbols for date in self._copies(symbol).keys() - self._originals(symbol))
        return [f"{self._shown(self._record_file(day))} is missing or damaged" for day in sorted(lost)]

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Rebuilds whatever is missing of the ledger or the records first."""
        self._folder.imported.mkdir(exist_ok=True)
        if not is_sound(self.path):
            self.path.unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect(self.path, timeout=600)) as connection:
            connection.executescript(_SCHEMA)
            self._connection = connection
            try:
                for symbol in self.symbols():
                    copies, originals = self._copies(symbol), self._originals(symbol)
                    for date, record in (copies | originals).items():
                        if copies.get(date) != originals.get(date):
                            self.save((symbol, date), record)
                yield
                connection.commit()
            finally:
                self._connection = None

    def save(self, day: Day, record: DayRecord) -> None:
        symbol, date = day
        if record.is_empty:
            self._execute("DELETE FROM day_records WHERE (symbol, date) = (?, ?)", symbol, str(date))
            self._commit()
            self._record_file(day).unlink(missing_ok=True)
            return
        self.write_record(day, record)
        self._execute("REPLACE INTO day_records VALUES (?, ?, ?)", symbol, str(date), record.to_json())

    def write_record(self, day: Day, record: DayRecord) -> None:
        if self.record(day) != record:
            write_atomically(self._record_file(day), record.to_json())

    def note_source(self, source: Source) -> None:
        """Call it once the source's days are saved. If a kill comes between, the source is only read again."""
        lists = (json.dumps(each, default=str) for each in (source.days, source.skipped))
        query = "REPLACE INTO sources_read VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._execute(query, source.name, *source.fingerprint, source.error, *lists, source.rules)
        self._commit()

    def forget_source(self, name: str) -> None:
        self._execute("DELETE FROM sources_read WHERE name = ?", name)

    def _copies(self, symbol: str) -> dict[dt.date, DayRecord]:
        rows = self._select("SELECT date, record FROM day_records WHERE symbol = ?", symbol)
        return {dt.date.fromisoformat(date): DayRecord.from_json(record) for date, record in rows}

    def _originals(self, symbol: str) -> dict[dt.date, DayRecord]:
        records = {}
        for path in (self._folder.imported / symbol).glob("*.json"):
            with contextlib.suppress(FileNotFoundError, ValueError):
                records[dt.date.fromisoformat(path.stem)] = DayRecord.from_json(path.read_bytes())
        return records

    def _record_file(self, day: Day) -> Path:
        return self._folder.imported / day[0] / f"{day[1]}.json"

    def _shown(self, path: Path) -> Path:
        return path.relative_to(self._folder.imported.parent)

    def _select(self, query: str, *parameters: object) -> list[tuple]:
        """A ledger that cannot be read counts as empty."""
        if self._connection:
            return self._connection.execute(query, parameters).fetchall()
        with contextlib.suppress(sqlite3.DatabaseError), read_only(self.path) as connection:
            return connection.execute(query, parameters).fetchall()
        return []

    def _execute(self, query: str, *parameters: object) -> None:
        assert self._connection, "use `writing`"
        self._connection.execute(query, parameters)

    def _commit(self) -> None:
        assert self._connection, "use `writing`"
        self._connection.commit()

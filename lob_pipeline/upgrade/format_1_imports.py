"""Format 1 kept what it knew of imports in the ledger alone. This gives each day a record of its own."""

import datetime as dt
import glob
import itertools
import sqlite3
from collections.abc import Iterator, Mapping, Set

import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.configuration import Configuration, digest, keyed_values
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.ledger import Day, Fingerprint, Ledger, Source
from lob_pipeline.store.imports.records import DayRecord, File, Pair
from lob_pipeline.store.manifest import MANIFEST
from lob_pipeline.store.sqlite_files import read_only
from lob_pipeline.upgrade.format_1_days import fault_in


def upgrade_imports(folder: DataFolder, changed_days: Mapping[str, Set[dt.date]]) -> None:
    """`changed_days` are those, by symbol, whose results must be made again."""
    ledger = Ledger(folder)
    try:
        records, sources = _read_old_ledger(ledger)
    except sqlite3.DatabaseError:  # lost, or replaced already by an upgrade that was interrupted
        records, sources = dict(_recover(folder)), []
    with folder.lock("import"):
        for (symbol, date), record in records.items():
            record.revision = int(date in changed_days.get(symbol, ()))
            if ledger.record((symbol, date)).is_empty:
                ledger.write_record((symbol, date), record)
        if sources:
            ledger.path.unlink()
        with ledger.writing():
            for source in sources:
                ledger.note_source(source)


def _read_old_ledger(ledger: Ledger) -> tuple[dict[Day, DayRecord], list[Source]]:
    records: dict[Day, DayRecord] = {}
    days_of: dict[str, set[Day]] = {}
    with read_only(ledger.path) as old:
        for symbol, date, *row, error, archived in old.execute("SELECT * FROM files ORDER BY source, member"):
            day = symbol, dt.date.fromisoformat(date)
            file = File(*row, error=error, fault=fault_in(error), archived=bool(archived))  # type: ignore[misc]
            records.setdefault(day, DayRecord()).files.append(file)
            days_of.setdefault(file.source, set()).add(day)
        for symbol, date, _, message, book, error in old.execute("SELECT * FROM days"):
            record = records[symbol, dt.date.fromisoformat(date)]
            by_digest = {file.digest: file for file in reversed(record.files)}
            record.held = None if error else Pair(by_digest[message], by_digest[book])
            record.error = error
            record.fault = fault_in(error)
        sources = [
            Source(name, Fingerprint(*fingerprint), error, sorted(days_of.get(name, ())), [])
            for name, *fingerprint, error in old.execute("SELECT * FROM sources")
        ]
    return records, sources


def _recover(folder: DataFolder) -> Iterator[tuple[Day, DayRecord]]:
    """With no ledger, a day's files are the pair that gives the key of its cleaned result."""
    configuration = Configuration.load(folder.settings_file)
    for path in sorted(folder.imported.glob("*/")):
        symbol = path.name
        settings = configuration.settings(symbol).market.model_dump(mode="json")
        settings_key = digest(keyed_values({f"market.{name}": value for name, value in settings.items()}))
        pairs = list(_pairs(folder, symbol))
        for manifest in folder.results.glob(f"ticks/symbol={glob.escape(symbol)}/*/settings_id=default/all/{MANIFEST}"):
            date = dt.date.fromisoformat(manifest.parents[2].name.removeprefix("date="))
            stored = manifest.read_text()
            for pair in pairs:
                facts = {"message": pair.message.digest, "orderbook": pair.book.digest, "error": None}
                if digest(["ticks", 1, symbol, date, {}, settings_key, facts, {}]) in stored:
                    yield (symbol, date), DayRecord(held=pair)


def _pairs(folder: DataFolder, symbol: str) -> Iterator[Pair]:
    """Each message file with each book of as many rows. Their sources are unknown, and count as archived."""
    by_rows: dict[int, dict[str, list[File]]] = {}
    for path in (folder.imported / symbol).glob("*.parquet"):
        try:
            stored = pq.read_metadata(path)
        except pa.ArrowInvalid:
            continue
        kind = "message" if "time_ns" in stored.schema.names else "orderbook"
        levels = 0 if kind == "message" else stored.num_columns // 4
        file = File(f"an earlier {kind} file", "", kind, path.stem, stored.num_rows, levels, archived=True)
        by_rows.setdefault(stored.num_rows, {"message": [], "orderbook": []})[kind].append(file)
    for files in by_rows.values():
        yield from itertools.starmap(Pair, itertools.product(files["message"], files["orderbook"]))

"""A day as one neutral CSV table, to cleaned rows and snapshots in Parquet, against a pandas script."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import ingestion
from benchmarks.days import Day, ingest
from benchmarks.measuring import Measure, measure
from lob_pipeline.market.schema import EMPTY_PRICE, Event, book_columns
from lob_pipeline.market.units import US_STOCK
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.store.views.catalog import refresh_catalog

_REPEATS = 2


def _write_table(day: Day) -> Path:
    (symbol,) = (imports := Imports(day.folder)).symbols()
    ((date, imported),) = imports.days(symbol).items()
    events, book = (pq.read_table(day.folder.imported_file(symbol, each)) for each in imported[1:3])
    rows = pa.table([*events.columns, *book.columns], names=[*events.column_names, *book.column_names])
    prices = "COLUMNS('^(ask|bid)_price_(.*)')"
    columns = f"""make_timestamp_ns(epoch_ns(DATE '{date}') + time_ns) AS time, '{symbol}' AS symbol,
        CASE WHEN abs({prices}) < {EMPTY_PRICE} THEN {prices} / {US_STOCK.price_scale} END AS '\\1_price_\\2',
        COLUMNS('_size_'),
        price / {US_STOCK.price_scale} AS trade_price, size * (type = {Event.EXECUTION:d})::INT AS trade_size,
        direction AS trade_direction"""
    path = day.folder.root / "table.csv"
    duckdb.from_arrow(rows).project(columns).write_csv(str(path))
    return path


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, engine="pyarrow")
    rows = {
        "time_ns": (table.time - table.time.dt.normalize()).dt.as_unit("ns").astype("int64"),
        "type": np.where(table.trade_size > 0, Event.EXECUTION, Event.BOOK_UPDATE),
        "size": table.trade_size,
        "price": (table.trade_price * US_STOCK.price_scale).round().astype("int64") * (table.trade_size > 0),
        "direction": table.trade_direction * (table.trade_size > 0),
    }
    for name in book_columns(10):
        empty = EMPTY_PRICE if name.startswith("ask") else -EMPTY_PRICE
        is_price = "price" in name
        rows[name] = (
            (table[name] * US_STOCK.price_scale).round().fillna(empty).astype("int64") if is_price else table[name]
        )
    return pd.DataFrame(rows)


def pandas_script(path: Path) -> Callable:
    """With pandas's fastest parser. It assumes one sound symbol-day, checks nothing, and keeps no uncleaned copy."""

    def run() -> tuple[int, list[Path]]:
        folder = Path(tempfile.mkdtemp(dir=path.parent))
        paths = [folder / "ticks.parquet", folder / "snapshots.parquet"]
        rows = _read(path)
        cleaned = ingestion._clean(rows)
        cleaned.to_parquet(paths[0], index=False)
        ingestion._snapshots(cleaned).to_parquet(paths[1], index=False)
        return len(rows), paths

    return run


def ours(path: Path, rows: int) -> Callable:
    """What is paid once for a data folder is set-up."""
    folders = [DataFolder.open(tempfile.mkdtemp(dir=path.parent)) for _ in range(_REPEATS)]
    for folder in folders:
        refresh_catalog(folder)

    def run() -> tuple[int, Day]:
        folder = folders.pop()
        ingest(folder, path)
        return rows, Day(path.name, folder)

    return run


def race(day: Day) -> tuple[Measure, Measure]:
    path = _write_table(day)
    script = measure(pandas_script, path, repeats=_REPEATS, all_cores=True)
    ingested = measure(ours, path, day.result("ticks").info["rows"], repeats=_REPEATS, all_cores=True)
    ingestion.check_same_rows(script.outcome, ingested.outcome)
    path.unlink()
    return script, ingested

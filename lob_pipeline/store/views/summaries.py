"""A copy of each symbol's rows of each small table, in one file, so that a query need not open every result.

Before a result moves, its stage is marked as behind for that symbol. A summary that is behind is brought up to date by
the next `refresh_summaries`, and until then `current_rows` works out the difference.
"""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import duckdb

from lob_pipeline.configuration import digest
from lob_pipeline.store.folder import DataFolder, flush_to_disk
from lob_pipeline.store.results import PLACEHOLDER, Result, Results, Slot, listed
from lob_pipeline.store.views.columns import Column, Table
from lob_pipeline.store.views.selecting import (
    exactly,
    list_literal,
    literal,
    select_nothing,
    select_rows,
    view_columns,
)
from lob_pipeline.store.views.tables import TABLES

# Each result also has one row whose `_row` is null, so that one without rows is known to be in the summary.
_ORIGIN = (Column("_slot", "VARCHAR", ""), Column("_key", "VARCHAR", ""), Column("_row", "BIGINT", ""))
_PARQUET_END = b"PAR1"
_SUMMARIES_NAME = re.compile(r"(\w+)-[0-9a-f]{8}")
_SUMMARIZED = [table for table in TABLES.values() if not table.is_large]
_STAGES = sorted({table.stage for table in _SUMMARIZED})


@functools.cache
def _definition(table: Table) -> str:
    return digest([[column._replace(text="") for column in view_columns(table)], table.where])[:8]


def summaries_of(folder: DataFolder, table: Table) -> Path:
    """Named after the view's columns too, so that summaries with other columns count as lost, and are made again."""
    return folder.summaries / f"{table.name}-{_definition(table)}"


def discard_outdated_summaries(folder: DataFolder) -> None:
    current = {summaries_of(folder, table).name for table in _SUMMARIZED}
    for name in {*listed(folder.summaries)} - current:
        if (ours := _SUMMARIES_NAME.fullmatch(name)) and ours[1] in TABLES:  # anything else is the user's
            folder.discard(folder.summaries / name)


def summary_file(folder: DataFolder, table: Table, symbol: str) -> Path:
    return summaries_of(folder, table) / f"{symbol}.parquet"


def select_empty_summary(table: Table) -> str:
    return select_nothing([*view_columns(table), *_ORIGIN], shown=True)


def select_summaries(folder: DataFolder, table: Table) -> str:
    """It ends in a WHERE clause. The symbol comes from the file's name, so that a filter on it opens one file."""
    columns = [f'"{column.name}"' for column in view_columns(table)[1:]]
    files = literal(f"{exactly(summaries_of(folder, table))}/*.parquet")
    return (
        f"SELECT split_part(filename, '/', -1)[:-9] AS symbol, {', '.join(columns)}\n"
        f"FROM read_parquet({files}, hive_partitioning = false, filename = true)\nWHERE _row IS NOT NULL"
    )


def symbols_behind(folder: DataFolder, table: Table) -> set[str]:
    """Those whose results have moved since their summary was written, and those that have lost it."""
    stored = {name.removeprefix("symbol=") for name in listed(folder.results / table.stage)}
    summarized = {name.removesuffix(".parquet") for name in listed(summaries_of(folder, table))}
    return {*listed(folder.behind / table.stage), *(stored - summarized)} - {PLACEHOLDER}


def damaged_summaries(folder: DataFolder, symbol: str) -> Iterator[Path]:
    for table in _SUMMARIZED:
        path = summary_file(folder, table, symbol)
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(_PARQUET_END), 0))
            if file.read() != _PARQUET_END:
                yield path


def current_rows(connection: duckdb.DuckDBPyConnection, folder: DataFolder, table: Table, symbol: str) -> str:
    """A query of what the symbol's summary should hold now, in the columns of the view."""
    query = _changed_summary(connection, folder, table, symbol, _results_of(folder, symbol, table.stage))
    whole = query or _stored(folder, table, symbol)
    return f"SELECT * EXCLUDE ({', '.join(column.name for column in _ORIGIN)}) FROM ({whole}) WHERE _row IS NOT NULL"


def refresh_summaries(folder: DataFolder, check: Iterable[str] = ()) -> None:
    """Write those that are behind. Those of the symbols in `check` are compared with their results in any case."""
    due = {(symbol, table.stage) for table in _SUMMARIZED for symbol in symbols_behind(folder, table)}
    due |= {(symbol, stage) for symbol in check for stage in _STAGES}
    if not due or not folder.is_writable:
        return
    with duckdb.connect(config={"threads": 1, "enable_external_file_cache": False}) as connection:
        for symbol, stage in sorted(due):
            with Results(folder).lock(symbol):
                _refresh(connection, folder, symbol, stage)
                (folder.behind / stage / symbol).unlink(missing_ok=True)


def _refresh(connection: duckdb.DuckDBPyConnection, folder: DataFolder, symbol: str, stage: str) -> None:
    """A change may be of a result that was deleted by hand, which the symbol's status note has missed too."""
    results = _results_of(folder, symbol, stage)
    for table in (table for table in _SUMMARIZED if table.stage == stage):
        path = summary_file(folder, table, symbol)
        if not (folder.results / stage / f"symbol={symbol}").exists():
            if path.exists():
                folder.status_note(symbol).unlink(missing_ok=True)
                path.unlink()
        elif query := _changed_summary(connection, folder, table, symbol, results):
            folder.status_note(symbol).unlink(missing_ok=True)
            write_parquet(connection, query, path)


def write_parquet(connection: duckdb.DuckDBPyConnection, query: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.stem}.part")
    connection.execute(f"COPY ({query}) TO {literal(unfinished)} (FORMAT parquet, USE_TMP_FILE false)")
    flush_to_disk(unfinished)
    unfinished.replace(path)


def _results_of(folder: DataFolder, symbol: str, stage: str) -> dict[Slot, Result | None]:
    """None stands for one whose manifest is damaged."""
    results = Results(folder)
    return {slot: results.read(slot) for slot in results.slots_of_symbol(symbol, stage)}


def _stored(folder: DataFolder, table: Table, symbol: str) -> str:
    return f"FROM read_parquet({literal(exactly(summary_file(folder, table, symbol)))}, hive_partitioning = false)"


def _changed_summary(
    connection: duckdb.DuckDBPyConnection,
    folder: DataFolder,
    table: Table,
    symbol: str,
    results: dict[Slot, Result | None],
) -> str | None:
    """A query of the summary with these results, or None if the stored one is right.

    A damaged result keeps the rows that it gave when it was whole, so no sum changes until it is repaired.
    """
    stored = _stored(folder, table, symbol)
    held = None
    if summary_file(folder, table, symbol).exists():
        with contextlib.suppress(duckdb.Error):
            held = dict(connection.execute(f"SELECT DISTINCT _slot, _key {stored}").fetchall())
    file = f"{table.name}.parquet"
    gone = set(held or ())
    new = []
    for slot, result in results.items():
        if not result or (held and held.get(str(slot)) == result.key):
            gone.discard(str(slot))
        elif file in result.files and not result.damage_in(str(result.path)):
            new.append(result)
    if held is not None and not gone and not new:
        return None
    parts = [select_empty_summary(table)]
    if held:
        parts.append(f"{stored} WHERE _slot NOT IN (SELECT unnest({list_literal(gone)}::VARCHAR[]))")
    if new:
        slots = list_literal(result.slot for result in new)
        keys = list_literal(result.key for result in new)
        origin = [
            f"{slots}[file_index::INT + 1] AS _slot",
            f"{keys}[file_index::INT + 1] AS _key",
            "file_row_number AS _row",
        ]
        parts.append(select_rows(folder, table, (exactly(result.path / file) for result in new), origin))
        parts.append(f"SELECT unnest({slots}) AS _slot, unnest({keys}) AS _key")
    return " UNION ALL BY NAME ".join(f"({part})" for part in parts) + " ORDER BY _slot, _row"

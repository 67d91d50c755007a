"""Queries of the views that can only read, and leave the data folder as it is."""

import contextlib
import itertools
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import duckdb

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views import variants_view
from lob_pipeline.store.views.catalog import comments_sql, create_view, has_files, select_view
from lob_pipeline.store.views.columns import Table
from lob_pipeline.store.views.selecting import list_literal, select_nothing, view_columns
from lob_pipeline.store.views.summaries import current_rows, symbols_behind
from lob_pipeline.store.views.tables import TABLES

if TYPE_CHECKING:
    import pandas as pd


_ATTEMPTS_AMID_MOVES = 50
_JUST_NOW_SECONDS = 1

# Besides a SELECT: a PIVOT, which DuckDB turns into several statements, and an EXPLAIN, which may run what it explains.
_ALSO_READING = re.compile(r"\s*(explain\s+(analyze\s+)?)?(select|from|with|pivot)\b", re.IGNORECASE)
_TOKEN = re.compile(rb"\w+|.", re.DOTALL)
_COPY_IN_WITH = re.compile(rb"\b(as|materialized)( \()+ copy\b", re.IGNORECASE)


def query[T](
    folder: DataFolder, sql: str, read: Callable[[duckdb.DuckDBPyConnection], T], parameters: object = None
) -> T:
    """`read` fetches the rows. A query that meets a result as it is being replaced starts again."""
    attempts = itertools.count(1)
    while True:
        try:
            return _attempt(folder, sql, read, parameters)
        except duckdb.Error as error:
            # DuckDB raises its base class for a Parquet file that has changed while it was read.
            is_of_a_file = _names_the_store(folder, error) or type(error) is duckdb.Error
            if not is_of_a_file or next(attempts) >= (_ATTEMPTS_AMID_MOVES if _has_just_changed(folder) else 2):
                raise _explained(folder, error) from None


def query_rows(folder: DataFolder, sql: str, parameters: object = None) -> list[dict]:
    def as_dicts(result: duckdb.DuckDBPyConnection) -> list[dict]:
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    return query(folder, sql, as_dicts, parameters)


def query_frame(folder: DataFolder, sql: str, parameters: object = None) -> pd.DataFrame:
    return query(folder, sql, lambda result: result.df(), parameters)


def _attempt[T](folder: DataFolder, sql: str, read: Callable[[duckdb.DuckDBPyConnection], T], parameters: object) -> T:
    """It runs on a private connection, which works even while lob.duckdb is locked."""
    # A SELECT can call functions that change settings, such as `enable_logging`, which then writes files.
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "lock_configuration": True})
    try:
        statements = connection.extract_statements(sql)
        if not statements or not all(map(_only_reads, statements)):
            raise LobError(f"Only queries that read are allowed here. To write, open {folder.catalog} in DuckDB.")
        _create_views(connection, folder, sql)
        return read(connection.execute(sql, parameters))
    finally:
        connection.interrupt()  # after Ctrl-C, closing would wait for the query to end
        connection.close()


def _only_reads(statement: duckdb.Statement) -> bool:
    """A SELECT can still write a file, with a COPY in its WITH clause."""
    sql = statement.query
    encoded = sql.encode()  # a token's place is in bytes
    starts = (start for start, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment)
    tokens = b" ".join(found[0] for start in starts if (found := _TOKEN.match(encoded, start)))
    is_query = statement.type == duckdb.StatementType.SELECT or bool(_ALSO_READING.match(sql))
    return is_query and not _COPY_IN_WITH.search(tokens)


def _create_views(connection: duckdb.DuckDBPyConnection, folder: DataFolder, sql: str) -> None:
    """Each view lists its files when it is made, so only those that the query names are made."""
    words = set(re.findall(r"\w+", sql.lower()))
    listing = any(word in ("show", "information_schema") or word.startswith("duckdb_") for word in words)
    for table in TABLES.values():
        if listing or table.name in words:
            connection.execute(create_view(table.name, _select_current(connection, folder, table)))
        if listing:
            connection.execute(comments_sql(table.name, table.grain, view_columns(table)))
    if listing or variants_view.NAME in words:
        connection.execute(create_view(variants_view.NAME, variants_view.select(folder)))
        connection.execute(comments_sql(variants_view.NAME, variants_view.GRAIN, variants_view.COLUMNS))


def _select_current(connection: duckdb.DuckDBPyConnection, folder: DataFolder, table: Table) -> str:
    """Unlike the catalog's view, it has the results that have moved since their summaries were written."""
    behind = [] if table.is_large else sorted(symbols_behind(folder, table))
    stored = select_view(folder, table) if has_files(folder, table) else select_nothing(view_columns(table), shown=True)
    if not behind:
        return stored
    parts = [f"FROM ({stored}) WHERE NOT list_contains({list_literal(behind)}, symbol)"]
    parts += [current_rows(connection, folder, table, symbol) for symbol in behind]
    return " UNION ALL ".join(f"({part})" for part in parts)


def _has_just_changed(folder: DataFolder) -> bool:
    """Each move of a result touches a marker, and each new summary removes one."""
    with contextlib.suppress(FileNotFoundError):
        paths = (*folder.behind.glob("*"), *folder.behind.glob("*/*"))
        return any(time.time() - path.stat().st_mtime < _JUST_NOW_SECONDS for path in paths)
    return True


def _names_the_store(folder: DataFolder, error: duckdb.Error) -> bool:
    return any(f"{place}/" in str(error) for place in (folder.results, folder.summaries))


def _explained(folder: DataFolder, error: duckdb.Error) -> LobError:
    if missing := re.search(r"Table with name (\S+) does not exist", str(error)):
        return LobError(f"There is no view {missing[1]}. {suggestion(missing[1], [*TABLES, variants_view.NAME])}")
    remedy = "\nIf a result is damaged, `lob status` names it and `lob run` repairs it."
    return LobError(f"The query failed. {error}{remedy if _names_the_store(folder, error) else ''}")

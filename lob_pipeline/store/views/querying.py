"""Queries of the views that can only read, and leave the data folder as it is."""

import contextlib
import re
from collections.abc import Iterator

import duckdb

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.catalog import comments_sql, empty_view_sql, view_sql
from lob_pipeline.store.views.columns import Table
from lob_pipeline.store.views.tables import TABLES

# Besides a SELECT: a PIVOT, which DuckDB turns into several statements, and an EXPLAIN, which may run what it explains.
_ALSO_READING = re.compile(r"\s*(explain\s+(analyze\s+)?)?(select|from|with|pivot)\b", re.IGNORECASE)


def _create_view(connection: duckdb.DuckDBPyConnection, folder: DataFolder, table: Table) -> None:
    try:
        connection.execute(view_sql(folder, table))
    except duckdb.IOException as error:
        if "No files found" not in str(error):
            raise
        connection.execute(empty_view_sql(table))


@contextlib.contextmanager
def query(folder: DataFolder, sql: str, parameters: object = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """It runs on a private connection, which works even while lob.duckdb is locked."""
    # A SELECT can call functions that change settings, such as `enable_logging`, which then writes files.
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "lock_configuration": True})
    try:
        statements = connection.extract_statements(sql)
        if not statements or not all(
            each.type == duckdb.StatementType.SELECT or _ALSO_READING.match(each.query) for each in statements
        ):
            raise LobError(f"Only queries that read are allowed here. To write, open {folder.catalog} in DuckDB.")
        # Each view lists its files when it is made, so make only those that the query names.
        words = set(re.findall(r"\w+", sql.lower()))
        listing = any(word in ("show", "information_schema") or word.startswith("duckdb_") for word in words)
        for table in TABLES.values():
            if listing or table.name in words:
                _create_view(connection, folder, table)
            if listing:
                connection.execute(comments_sql(table))
        yield connection.execute(sql, parameters)
    except duckdb.Error as error:
        if missing := re.search(r"Table with name (\S+) does not exist", str(error)):
            raise LobError(f"There is no view {missing[1]}. {suggestion(missing[1], TABLES)}") from None
        in_store = f"{folder.results}/" in str(error)
        remedy = "\nIf a result is damaged, `lob status` names it and `lob run` repairs it." if in_store else ""
        raise LobError(f"The query failed. {error}{remedy}") from None
    finally:
        connection.interrupt()  # after Ctrl-C, closing would wait for the query to end
        connection.close()


def query_rows(folder: DataFolder, sql: str, parameters: object = None) -> list[dict]:
    with query(folder, sql, parameters) as result:
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

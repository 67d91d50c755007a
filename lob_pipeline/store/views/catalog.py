"""DuckDB views over the published Parquet files. The catalog holds no data, so no reader blocks a writer."""

import contextlib
import glob
import re
from collections.abc import Iterator

import duckdb

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.moving import follow_move
from lob_pipeline.store.views.columns import Column, Table
from lob_pipeline.store.views.tables import TABLES

# CREATE VIEW fails on a glob that matches nothing, so each table has one file with no rows.
_PLACEHOLDER = "symbol=_/date=1970-01-01/settings_id=_/empty"
_HIVE_TYPES = "{'symbol': VARCHAR, 'date': DATE, 'settings_id': VARCHAR}"
# Besides a SELECT: a PIVOT, which DuckDB turns into several statements, and an EXPLAIN, which may run what it explains.
_ALSO_READING = re.compile(r"\s*(explain\s+(analyze\s+)?)?(select|from|with|pivot)\b", re.IGNORECASE)


def _literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def view_columns(table: Table) -> list[Column]:
    names = {column.name for column in table.columns}
    date = [] if names & {"day", "fold_date"} else [Column("date", "DATE", "The trading day")]
    own = [column._replace(name="date", shown="day") if column.name == "day" else column for column in table.columns]
    settings = Column("settings_id", "VARCHAR", "The preset (`default` for market data), with a hash for a variant")
    return [Column("symbol", "VARCHAR", "The stock"), *date, *own, settings]


def _unmoved(folder: DataFolder) -> str:
    """A condition that stops a copied catalog from reading the original's files."""
    remedy = "This data folder was moved or copied. Close this connection and run `lob status --data FOLDER` once."
    return (
        f"(SELECT CASE WHEN count(*) > 0 THEN true ELSE error({_literal(remedy)}) END "
        f"FROM duckdb_databases() WHERE path = {_literal(folder.catalog)})"
    )


def _view_sql(folder: DataFolder, table: Table, guard: str = "true") -> str:
    files = f"{glob.escape(str(folder.results))}/{table.stage}/*/*/*/*/{table.file or table.name}.parquet"
    columns = view_columns(table)
    shown = ", ".join(f'{c.shown} AS "{c.name}"' if c.shown else f'"{c.name}"' for c in columns)
    query = (
        f"SELECT {shown}\nFROM read_parquet({_literal(files)}, hive_partitioning = true, "
        f"hive_types = {_HIVE_TYPES})\nWHERE {guard} AND ({table.where})"
    )
    if table.once_per:
        each = ", ".join(("symbol", "settings_id", "day", *table.once_per))
        # With max() for rank(), DuckDB makes a self-join, and lists every symbol's files several times over.
        query += f"\nQUALIFY rank() OVER (PARTITION BY {each} ORDER BY fold_date DESC) = 1"
    return f"CREATE OR REPLACE VIEW {table.name} AS\n{query};"


def _comments_sql(table: Table) -> str:
    comments = [f"COMMENT ON VIEW {table.name} IS {_literal(f'One row per {table.grain}.')};"]
    comments += [f'COMMENT ON COLUMN {table.name}."{c.name}" IS {_literal(c.text)};' for c in view_columns(table)]
    return "\n".join(comments)


def _write_placeholders(folder: DataFolder) -> None:
    with duckdb.connect() as connection:
        for table in TABLES.values():
            path = folder.results / table.stage / _PLACEHOLDER / f"{table.file or table.name}.parquet"
            path.parent.mkdir(parents=True, exist_ok=True)
            columns = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
            unfinished = path.with_suffix(".part")
            connection.execute(f"COPY (SELECT {columns} LIMIT 0) TO {_literal(unfinished)} (FORMAT parquet)")
            unfinished.replace(path)


def refresh_catalog(folder: DataFolder) -> None:
    """Bring lob.duckdb and views.sql up to date. They change only with the definitions or the folder's path."""
    script, guarded = (
        "".join(f"{_view_sql(folder, table, guard)}\n{_comments_sql(table)}\n\n" for table in TABLES.values())
        for guard in ("true", _unmoved(folder))
    )
    script_file = folder.root / "views.sql"

    def is_current() -> bool:
        return folder.catalog.exists() and script_file.exists() and script_file.read_text("utf-8") == script

    if is_current():
        return
    with folder.scratch("catalog") as scratch:
        if is_current():
            return
        follow_move(folder)
        _write_placeholders(folder)
        # An existing catalog is updated in place, because a user may keep tables of their own in it.
        target = folder.catalog if folder.catalog.exists() else scratch / folder.catalog.name
        try:
            with duckdb.connect(target) as connection:
                connection.execute(f"BEGIN; {guarded} COMMIT;")
        except (duckdb.IOException, duckdb.ConnectionException):
            if target != folder.catalog:
                raise
            return  # someone has it open; a later command will try again
        target.replace(folder.catalog)
        write_atomically(script_file, script)


@contextlib.contextmanager
def query(folder: DataFolder, sql: str, parameters: object = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """Run a read-only query on a private connection, which works even while lob.duckdb is locked."""
    refresh_catalog(folder)
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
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
                connection.execute(_view_sql(folder, table) + (_comments_sql(table) if listing else ""))
        yield connection.execute(sql, parameters)
    except duckdb.Error as error:
        if missing := re.search(r"Table with name (\S+) does not exist", str(error)):
            raise LobError(f"There is no view {missing[1]}. {suggestion(missing[1], TABLES)}") from None
        raise LobError(f"The query failed. {error}") from None
    finally:
        connection.interrupt()  # after Ctrl-C, closing would wait for the query to end
        connection.close()


def query_rows(folder: DataFolder, sql: str, parameters: object = None) -> list[dict]:
    with query(folder, sql, parameters) as result:
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

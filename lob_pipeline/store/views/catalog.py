"""DuckDB views over the published Parquet files. The catalog holds no data, so no reader blocks a writer."""

import glob
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import duckdb

from lob_pipeline.market.units import US_STOCK
from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.moving import follow_move
from lob_pipeline.store.results import PLACEHOLDER
from lob_pipeline.store.views.columns import PRICE_SCALE, Column, Table
from lob_pipeline.store.views.size_type import size_type
from lob_pipeline.store.views.tables import TABLES

# CREATE VIEW fails on a glob that matches nothing, so each table has one file with no rows.
_PLACEHOLDER = f"symbol={PLACEHOLDER}/date=1970-01-01/settings_id={PLACEHOLDER}/empty"
# DuckDB's own reading of `key=value` folders would take them from the data folder's path too.
_FROM_PATH = {
    "symbol": "split_part(filename, '/', -5)[8:]",
    "date": "split_part(filename, '/', -4)[6:]::DATE",
    "settings_id": "split_part(filename, '/', -3)[13:]",
}


def _literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def view_columns(table: Table) -> list[Column]:
    names = {column.name for column in table.columns}
    date = [] if names & {"day", "fold_date"} else [Column("date", "DATE", "The trading day")]
    own = [column._replace(name="date", shown="day") if column.name == "day" else column for column in table.columns]
    settings = Column("settings_id", "VARCHAR", "The preset (`default` for market data), with a hash for a variant")
    return [Column("symbol", "VARCHAR", "The instrument"), *date, *own, settings]


def _unmoved(folder: DataFolder) -> str:
    """A condition that stops a copied catalog from reading the original's files."""
    remedy = "This data folder was moved or copied. Close this connection and run `lob status --data FOLDER` once."
    return (
        f"(SELECT CASE WHEN count(*) > 0 THEN true ELSE error({_literal(remedy)}) END "
        f"FROM duckdb_databases() WHERE path = {_literal(folder.catalog)})"
    )


def _schema_option(folder: DataFolder, table: Table) -> str:
    """Files differ in the type of their sizes and in their columns, so the first file cannot stand for all."""
    if not any(column.is_size or column.is_price or column.is_optional for column in table.columns):
        return ""
    sizes = size_type(folder)

    def entry(column: Column) -> str:
        name = _literal(column.name)
        kind = _literal(sizes if column.is_size else column.type)
        default = _literal(US_STOCK.price_scale) if column == PRICE_SCALE else "NULL"
        return f"{name}: {{name: {name}, type: {kind}, default_value: {default}}}"

    return f", schema = MAP {{{', '.join(map(entry, table.stored_columns))}}}"


def view_sql(folder: DataFolder, table: Table, guard: str = "true") -> str:
    stage = f"{glob.escape(str(folder.results))}/{table.stage}"
    # DuckDB takes the columns from the first file, so no damaged result can stop the view from being made.
    places = [_PLACEHOLDER] * _placeholder(folder, table).exists() + ["*/*/*/*"]
    files = ", ".join(_literal(f"{stage}/{place}/{table.name}.parquet") for place in places)
    columns = ((column.shown or _FROM_PATH.get(column.name), f'"{column.name}"') for column in view_columns(table))
    shown = ", ".join(f"{expression} AS {name}" if expression else name for expression, name in columns)
    options = "hive_partitioning = false, filename = true" + _schema_option(folder, table)
    return (
        f"CREATE OR REPLACE VIEW {table.name} AS\nSELECT {shown}\n"
        f"FROM read_parquet([{files}], {options})\n"
        f"WHERE {guard} AND ({table.where});"
    )


def empty_view_sql(table: Table) -> str:
    return f"CREATE OR REPLACE VIEW {table.name} AS {_no_rows(view_columns(table), shown=True)};"


def _no_rows(columns: Iterable[Column], shown: bool = False) -> str:
    def type_of(column: Column) -> str:
        return "DOUBLE" if shown and column.is_price else column.type

    return "SELECT " + ", ".join(f'NULL::{type_of(column)} AS "{column.name}"' for column in columns) + " LIMIT 0"


def comments_sql(table: Table) -> str:
    comments = [f"COMMENT ON VIEW {table.name} IS {_literal(f'One row per {table.grain}.')};"]
    comments += [f'COMMENT ON COLUMN {table.name}."{c.name}" IS {_literal(c.text)};' for c in view_columns(table)]
    return "\n".join(comments)


def _placeholder(folder: DataFolder, table: Table) -> Path:
    return folder.results / table.stage / _PLACEHOLDER / f"{table.name}.parquet"


def write_placeholders(folder: DataFolder) -> None:
    with duckdb.connect() as connection:
        for table in TABLES.values():
            path = _placeholder(folder, table)
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(".part")
            connection.execute(f"COPY ({_no_rows(table.columns)}) TO {_literal(unfinished)} (FORMAT parquet)")
            unfinished.replace(path)


def _script(folder: DataFolder, guard: str = "true") -> str:
    return "".join(f"{view_sql(folder, table, guard)}\n{comments_sql(table)}\n\n" for table in TABLES.values())


def refresh_catalog(folder: DataFolder) -> None:
    """Bring lob.duckdb and views.sql up to date. They change only with the definitions or the folder's path."""
    script_file = folder.root / "views.sql"

    def is_current() -> bool:
        files = (folder.catalog, script_file, *(_placeholder(folder, table) for table in TABLES.values()))
        return all(map(_has_content, files)) and script_file.read_text("utf-8") == _script(folder)

    if not folder.is_writable or is_current():
        return
    with folder.scratch("catalog") as scratch:
        if is_current():
            return
        follow_move(folder)
        write_placeholders(folder)
        guarded = f"BEGIN; {_script(folder, _unmoved(folder))} COMMIT;"
        # An existing catalog is updated in place, because a user may keep tables of their own in it.
        # DuckDB cannot write to a database whose path has a "?", so a new one is made elsewhere.
        if _has_content(folder.catalog) and "?" not in str(folder.catalog):
            try:
                _execute(folder.catalog, guarded)
            except (duckdb.IOException, duckdb.ConnectionException):
                return  # someone has it open; a later command will try again
        else:
            with tempfile.TemporaryDirectory() as elsewhere:
                draft = Path(elsewhere, folder.catalog.name)
                if _has_content(folder.catalog):
                    shutil.copyfile(folder.catalog, draft)
                _execute(draft, guarded)
                shutil.copyfile(draft, scratch / draft.name).replace(folder.catalog)
        write_atomically(script_file, _script(folder))


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _execute(database: Path, script: str) -> None:
    with duckdb.connect(database) as connection:
        connection.execute(script)

"""DuckDB views over the published Parquet files. The catalog holds no data, so no reader blocks a writer."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import duckdb

from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.moving import follow_move
from lob_pipeline.store.results import PLACEHOLDER
from lob_pipeline.store.views import variants_view
from lob_pipeline.store.views.columns import Column, Table
from lob_pipeline.store.views.selecting import exactly, literal, select_nothing, select_rows, view_columns
from lob_pipeline.store.views.summaries import (
    discard_outdated_summaries,
    refresh_summaries,
    select_empty_summary,
    select_summaries,
    summaries_of,
    summary_file,
    write_parquet,
)
from lob_pipeline.store.views.tables import TABLES

# CREATE VIEW fails on a glob that matches nothing, so each table has one file with no rows.
_PLACEHOLDER = f"symbol={PLACEHOLDER}/date=1970-01-01/settings_id={PLACEHOLDER}/empty"


def _unmoved(folder: DataFolder) -> str:
    """A condition that stops a copied catalog from reading the original's files."""
    remedy = "This data folder was moved or copied. Close this connection and run `lob status --data FOLDER` once."
    return (
        f"(SELECT CASE WHEN count(*) > 0 THEN true ELSE error({literal(remedy)}) END "
        f"FROM duckdb_databases() WHERE path = {literal(folder.catalog)})"
    )


def select_view(folder: DataFolder, table: Table) -> str:
    """It ends in a WHERE clause."""
    if not table.is_large:
        return select_summaries(folder, table)
    # DuckDB takes the columns from the first file, so no damaged result can stop the view from being made.
    places = [_PLACEHOLDER] * _placeholder(folder, table).exists() + ["*/*/*/*"]
    stage = exactly(folder.results / table.stage)
    return select_rows(folder, table, (f"{stage}/{place}/{table.name}.parquet" for place in places))


def has_files(folder: DataFolder, table: Table) -> bool:
    """A folder that is read-only may lack its placeholders."""
    if not table.is_large:
        return any(summaries_of(folder, table).glob("*.parquet"))
    return _placeholder(folder, table).exists() or any(
        folder.results.glob(f"{table.stage}/*/*/*/*/{table.name}.parquet")
    )


def create_view(name: str, select: str) -> str:
    return f"CREATE OR REPLACE VIEW {name} AS\n{select};"


def comments_sql(name: str, grain: str, columns: Iterable[Column]) -> str:
    comments = [f"COMMENT ON VIEW {name} IS {literal(f'One row per {grain}.')};"]
    comments += [f'COMMENT ON COLUMN {name}."{column.name}" IS {literal(column.text)};' for column in columns]
    return "\n".join(comments)


def _placeholder(folder: DataFolder, table: Table) -> Path:
    if not table.is_large:
        return summary_file(folder, table, PLACEHOLDER)
    return folder.results / table.stage / _PLACEHOLDER / f"{table.name}.parquet"


def write_placeholders(folder: DataFolder) -> None:
    with duckdb.connect() as connection:
        for table in TABLES.values():
            no_rows = select_nothing(table.columns) if table.is_large else select_empty_summary(table)
            write_parquet(connection, no_rows, _placeholder(folder, table))


def _script(folder: DataFolder, guard: str = "true") -> str:
    views = [(table.name, table.grain, view_columns(table), select_view(folder, table)) for table in TABLES.values()]
    views.append((variants_view.NAME, variants_view.GRAIN, variants_view.COLUMNS, variants_view.select(folder)))
    return "".join(
        f"{create_view(name, f'{select} AND {guard}')}\n{comments_sql(name, grain, columns)}\n\n"
        for name, grain, columns, select in views
    )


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
        discard_outdated_summaries(folder)
        write_placeholders(folder)
        refresh_summaries(folder)
        guarded = f"BEGIN; {_script(folder, _unmoved(folder))} COMMIT;"
        # An existing catalog is updated in place, because a user may keep tables of their own in it.
        # DuckDB cannot write to a database whose path has a "?", so a new one is made elsewhere.
        if _has_content(folder.catalog) and "?" not in str(folder.catalog):
            try:
                _execute(folder.catalog, guarded)
            except duckdb.IOException, duckdb.ConnectionException:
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

"""The SQL that turns results' Parquet files into the rows of a view."""

import glob
from collections.abc import Iterable
from pathlib import Path

from lob_pipeline.formats.tables import cells
from lob_pipeline.market.units import US_STOCK
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.columns import PRICE_SCALE, Column, Table
from lob_pipeline.store.views.size_type import size_type

# DuckDB's own reading of `key=value` folders would take them from the data folder's path too.
_FROM_PATH = {
    "symbol": "split_part(filename, '/', -5)[8:]",
    "date": "split_part(filename, '/', -4)[6:]::DATE",
    "settings_id": "split_part(filename, '/', -3)[13:]",
}


def literal(text: object) -> str:
    return cells.text(str(text))


def list_literal(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def exactly(path: Path | str) -> str:
    """DuckDB takes every path for a pattern."""
    return glob.escape(str(path))


def view_columns(table: Table) -> list[Column]:
    names = {column.name for column in table.columns}
    date = [] if names & {"day", "fold_date"} else [Column("date", "DATE", "The trading day")]
    own = [column._replace(name="date", shown="day") if column.name == "day" else column for column in table.columns]
    settings = Column("settings_id", "VARCHAR", "The preset (`default` for market data), with a hash for a variant")
    return [Column("symbol", "VARCHAR", "The instrument"), *date, *own, settings]


def select_rows(folder: DataFolder, table: Table, patterns: Iterable[str], further: Iterable[str] = ()) -> str:
    """The view's columns, then the `further` ones, from the files that match. It ends in a WHERE clause."""
    columns = ((column.shown or _FROM_PATH.get(column.name), f'"{column.name}"') for column in view_columns(table))
    shown = [f"{expression} AS {name}" if expression else name for expression, name in columns]
    options = "hive_partitioning = false, filename = true" + _schema_option(folder, table)
    return (
        f"SELECT {', '.join([*shown, *further])}\n"
        f"FROM read_parquet({list_literal(patterns)}, {options})\n"
        f"WHERE ({table.where})"
    )


def _schema_option(folder: DataFolder, table: Table) -> str:
    """Files differ in the type of their sizes and in their columns, so the first file cannot stand for all."""
    if not any(column.is_size or column.is_price or column.is_optional for column in table.columns):
        return ""
    sizes = size_type(folder)

    def entry(column: Column) -> str:
        name = literal(column.name)
        kind = literal(sizes if column.is_size else column.type)
        default = literal(US_STOCK.price_scale) if column == PRICE_SCALE else "NULL"
        return f"{name}: {{name: {name}, type: {kind}, default_value: {default}}}"

    return f", schema = MAP {{{', '.join(map(entry, table.stored_columns))}}}"


def select_nothing(columns: Iterable[Column], shown: bool = False) -> str:
    """With `shown`, prices have the view's type and not the stored one."""

    def type_of(column: Column) -> str:
        return "DOUBLE" if shown and column.is_price else column.type

    return "SELECT " + ", ".join(f'NULL::{type_of(column)} AS "{column.name}"' for column in columns) + " LIMIT 0"

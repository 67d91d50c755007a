"""Which layouts fit a file. A layout fits if DuckDB can run it there and it yields one of our tables."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from lob_pipeline.formats.days.rules import read_layouts
from lob_pipeline.formats.rows import TableOrigin
from lob_pipeline.formats.tables import cells
from lob_pipeline.formats.tables.shape import Misfit, Shape, shape_of
from lob_pipeline.formats.tables.source import Source, first_line
from lob_pipeline.market.faults import DataError

_MOST_LISTED = 60
_START = """SELECT
    {time} AS time,  -- a timestamp, local unless it has a zone; or from_epoch_ns(...)
    {symbol} AS symbol,
    ... AS ask_price_1, ... AS ask_size_1, ... AS bid_price_1, ... AS bid_size_1,  -- and deeper levels, if any
    ... AS trade_price, ... AS trade_size  -- if its rows have trades
FROM source"""


@dataclass(frozen=True)
class Layout:
    sql: str
    shape: Shape
    origin: TableOrigin

    @property
    def changes_nothing(self) -> bool:
        """Whether the file has our columns already."""
        return self.origin == TableOrigin()


@functools.cache
def shipped_layouts() -> dict[str, str]:
    return read_layouts(Path(__file__).with_name("layouts"))


def choose_layouts(source: Source, own: Mapping[str, str], is_trades: bool) -> list[Layout]:
    """The user's own come first, then the file as it is, then the shipped ones.

    One file may fit two layouts, of which one yields its quotes and the other its trades.
    """
    misfits: dict[str, str] = {}
    if own:
        source.infer_types()
        if layouts := own_layouts(source, own, misfits):
            return layouts
        source.show_as_saved()
    try:
        return [Layout("FROM source", shape_of(source.columns, is_trades), TableOrigin())]
    except Misfit as misfit:
        as_it_is = str(misfit)
    if layouts := list(_fitting(source, shipped_layouts(), {}, is_vendors=True)):
        return layouts
    raise DataError(_unknown(source.columns, as_it_is, misfits))


def own_layouts(source: Source, own: Mapping[str, str], misfits: dict[str, str]) -> list[Layout]:
    queries = {name: _only_query(source, name, sql) for name, sql in own.items()}
    layouts = list(_fitting(source, queries, misfits, is_vendors=False))
    if len(layouts) > 1 and sorted(layout.shape.content for layout in layouts) != ["quotes", "trades"]:
        names = " and ".join(f"formats/{layout.origin.own_layout}.sql" for layout in layouts)
        raise DataError(f"{names} fit it equally. Remove one, or have each name a column that only its own files have.")
    return layouts


def _only_query(source: Source, name: str, sql: str) -> str:
    try:
        statements = source.connection.extract_statements(sql)
    except duckdb.Error as error:
        raise DataError(f"formats/{name}.sql is not valid SQL: {first_line(error)}. Correct it.") from None
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise DataError(f"formats/{name}.sql must be one SELECT over `source`, and nothing else. Correct it.")
    return sql


def _fitting(source: Source, queries: Mapping[str, str], misfits: dict[str, str], is_vendors: bool) -> Iterator[Layout]:
    for name, sql in queries.items():
        try:
            shape = shape_of(source.connection.sql(sql).columns)
        except Misfit as misfit:
            misfits[name] = f"it yields {misfit}"
        except (duckdb.ProgrammingError, duckdb.PermissionException) as error:
            misfits[name] = first_line(error)
        else:
            yield Layout(sql, shape, TableOrigin("" if is_vendors else name, is_vendors))


def _unknown(columns: list[str], as_it_is: str, misfits: Mapping[str, str]) -> str:
    def likely(*hints: str) -> str | None:
        return next((cells.name(column) for hint in hints for column in columns if hint in column.lower()), None)

    listed = ", ".join(map(repr, columns[:_MOST_LISTED])) + (", ..." if len(columns) > _MOST_LISTED else "")
    return "\n".join(
        [
            f"no layout fits it, and as it is it has {as_it_is}, only {listed}.",
            *(f"formats/{name}.sql does not fit: {why}." for name, why in misfits.items()),
            "Rename its columns, or complete this query and save it in the data folder as formats/NAME.sql:",
            _START.format(time=likely("time", "ts", "date") or "...", symbol=likely("sym", "tick", "instr") or "'ABC'"),
        ]
    )

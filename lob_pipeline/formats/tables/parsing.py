"""The query that turns what a layout yields into instants and numbers, and says which rows it cannot read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import duckdb

from lob_pipeline.formats.rows import Reading
from lob_pipeline.formats.tables import cells
from lob_pipeline.formats.tables.choosing import Layout
from lob_pipeline.formats.tables.shape import plain
from lob_pipeline.formats.tables.source import SAMPLE_ROWS
from lob_pipeline.market.clock import DAY, SECOND
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.instruments import LONGEST_CLOSURE_DAYS

_LABELS = ("symbol", "venue", "dropped")
_COUNTERS = ("sequence", "order_id")
_EARLIEST_NS = -LONGEST_CLOSURE_DAYS * DAY  # an evening session can lie before a long holiday
_SINCE_1970 = "Give times since 1970 as timestamps with their zone, as from_epoch_ns() does in a layout"


@dataclass(frozen=True)
class Parsed:
    """`rows` has `time_ns`, `fault` (NULL for a readable row), and the other columns of the layout's shape."""

    rows: duckdb.DuckDBPyRelation
    is_local: bool


class _BadCell(NamedTuple):
    condition: str  # SQL, in which `new_NAME` is the column NAME once it is parsed
    column: str
    wanted: str  # what it should hold


def parse(connection: duckdb.DuckDBPyConnection, layout: Layout, reading: Reading) -> Parsed:
    own = layout.shape.columns
    table = connection.sql(layout.sql).project(", ".join(f"{cells.name(own[ours])} AS {ours}" for ours in own))
    types = dict(zip(table.columns, map(str, table.types), strict=True))
    time = _Time(table, types, plain(own["time"]) == "time_ns", reading.date)
    if "symbol" not in own and not reading.symbol:
        raise DataError("it has no symbol column. Add one, or a layout that gives it, such as `'ABC' AS symbol`.")
    values = {"time_ns": time.instant}
    values |= {name: f"trim({name}::VARCHAR)" for name in _LABELS if name in own}
    values |= {name: f"coalesce(try_cast({name} AS BIGINT), 0)" for name in _COUNTERS if name in own}
    numbers = [name for name in own if name not in (*values, "time", "date")]
    # A 32-bit float goes by its shortest spelling, since 20.99 is not the nearest 64-bit float to it.
    values |= {name: cells.cast(f"{name}::VARCHAR" if types[name] == "FLOAT" else name, "DOUBLE") for name in numbers}

    faults = [*time.faults]
    if "symbol" in own:
        faults.append(_BadCell("coalesce(new_symbol, '') = ''", "symbol", "a symbol"))
    cases = [_case(fault, own) for fault in faults]
    checked = [name for name in numbers if name != "direction"]  # an unknown side is inferred
    # One sum clears most rows, at a quarter of the cost of testing each of their cells.
    cases.append(f"WHEN isfinite({' + '.join(f'new_{name}' for name in checked)}) THEN NULL")
    for name in checked:
        is_text = f" OR (new_{name} IS NULL AND NOT {cells.is_missing(name)})" if types[name] == "VARCHAR" else ""
        cases.append(_case(_BadCell(f"isinf(new_{name}){is_text}", name, "a number"), own))
    fault = f"CASE {' '.join(cases)} END AS fault"
    table = table.project(", ".join(["*", *(f"{value} AS new_{name}" for name, value in values.items())]))
    rows = table.project(", ".join([*(f"new_{name} AS {name}" for name in values), fault]))
    return Parsed(rows, time.is_local)


def _case(bad: _BadCell, own_names: Mapping[str, str]) -> str:
    """A branch of SQL's CASE that gives a message such as: px is 'abc', not a number."""
    cell = f"coalesce('''' || left({bad.column}::VARCHAR, 40) || '''', 'empty')"
    parts = [cells.text(f"{own_names[bad.column]} is "), cell, cells.text(f", not {bad.wanted}")]
    return f"WHEN {bad.condition} THEN {' || '.join(parts)}"


class _Time:
    """Nanoseconds since 1970, from a timestamp, or from a date and a time of day."""

    def __init__(self, table: duckdb.DuckDBPyRelation, types: dict[str, str], is_in_ns: bool, date: str) -> None:
        self.faults: list[_BadCell] = []
        kind = types["time"].replace(" WITH TIME ZONE", "TZ")
        time = "time"
        if kind == "VARCHAR":
            sample = table.project("time").limit(SAMPLE_ROWS).fetchall()
            kind = cells.type_of([cell for (cell,) in sample]).removesuffix("_NS") if sample else "TIMESTAMP"
            kind = "DOUBLE" if kind in cells.NUMBER_TYPES else f"{kind}_NS" if "TIME" in kind else "TIMESTAMP_NS"
            time = cells.cast(time, kind)
        self.is_local = "TZ" not in kind
        if kind.startswith("TIMESTAMP"):
            self.instant = f"try(epoch_ns({time}))"
            wanted = f"written like 2024-03-04 10:00:00.123{'' if self.is_local else 'Z'}"
        else:
            clock, wanted = self._clock(time, kind, is_in_ns)
            self.instant = f"{self._midnight('date' in types, date, table, clock, wanted)} + {clock}"
        self.faults.append(_BadCell("new_time_ns IS NULL", "time", wanted))

    def _clock(self, time: str, kind: str, is_in_ns: bool) -> tuple[str, str]:
        if kind in ("TIME", "TIME_NS", "INTERVAL"):
            return f"epoch_ns({time})", "written like 10:00:00.123"
        count = f"round(try_cast({time} AS DOUBLE) * {1 if is_in_ns else SECOND})"
        earliest, end = (_EARLIEST_NS, 2 * DAY) if is_in_ns else (0, DAY)
        wanted = f"{'nanoseconds' if is_in_ns else 'seconds'} after midnight. {_SINCE_1970}"
        return f"CASE WHEN {count} >= {earliest} AND {count} < {end} THEN {count}::BIGINT END", wanted

    def _midnight(self, has_date: bool, date: str, table: duckdb.DuckDBPyRelation, clock: str, wanted: str) -> str:
        if has_date:
            is_at_fault = "new_time_ns IS NULL AND as_date(date) IS NULL"
            self.faults.append(_BadCell(is_at_fault, "date", "written like 2024-03-04"))
            return "try(epoch_ns(as_date(date)))"
        if date:
            return f"epoch_ns({cells.text(date)}::DATE)"
        sample = table.project(f"time::VARCHAR, {clock}").limit(SAMPLE_ROWS).fetchall()
        if sample and all(count is None for _, count in sample):
            raise DataError(f"row 1: time is {sample[0][0]!r}, not {wanted}.")
        raise DataError("it has no dates. Add a date column, or give --date to `lob recreate`.")

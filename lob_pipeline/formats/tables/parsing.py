"""Turns what a layout yields into instants and numbers, and says which rows it cannot read."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import duckdb
import pyarrow as pa

from lob_pipeline.formats.rows import Reading
from lob_pipeline.formats.tables import cells
from lob_pipeline.formats.tables.batching import in_batches
from lob_pipeline.formats.tables.choosing import Layout
from lob_pipeline.formats.tables.header import Header
from lob_pipeline.formats.tables.plain_csv import Irregular, plain_batches
from lob_pipeline.formats.tables.shape import plain
from lob_pipeline.formats.tables.source import SAMPLE_ROWS, Source
from lob_pipeline.market.clock import DAY, SECOND
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.instruments import LONGEST_CLOSURE_DAYS

_LABELS = ("symbol", "venue", "dropped")
_COUNTERS = ("sequence", "order_id")
_EARLIEST_NS = -LONGEST_CLOSURE_DAYS * DAY  # an evening session can lie before a long holiday
_SINCE_1970 = "Give times since 1970 as timestamps with their zone, as from_epoch_ns() does in a layout"


class _BadCell(NamedTuple):
    condition: str  # SQL, in which `new_NAME` is the column NAME once it is parsed
    column: str
    wanted: str  # what it should hold


class Parser:
    """Its batches have `time_ns`, `fault` (null for a readable row), and the other columns of the layout's shape."""

    def __init__(self, source: Source, layout: Layout, reading: Reading) -> None:
        self._source = source
        self._layout = layout
        self._own = own = layout.shape.columns
        renamed = ", ".join(f"{cells.name(own[ours])} AS {ours}" for ours in own)
        self._table = source.connection.sql(layout.sql).project(renamed)
        self._types = dict(zip(self._table.columns, map(str, self._table.types), strict=True))
        time = _Time(self._table, self._types, plain(own["time"]) == "time_ns", reading.date)
        if "symbol" not in own and not reading.symbol:
            raise DataError("it has no symbol column. Add one, or a layout that gives it, such as `'ABC' AS symbol`.")
        self.is_local = time.is_local
        # The keys are the columns that say whose row it is and when. All others are prices, sizes and directions.
        self._keys = {"time_ns": time.instant}
        self._keys |= {name: f"trim({name}::VARCHAR)" for name in _LABELS if name in own}
        self._keys |= {name: f"coalesce(try_cast({name} AS BIGINT), 0)" for name in _COUNTERS if name in own}
        self._numbers = [name for name in own if name not in (*self._keys, "time", "date")]
        self._key_cases = [_case(fault, own) for fault in time.faults]
        if "symbol" in own:
            self._key_cases.append(_case(_BadCell("coalesce(new_symbol, '') = ''", "symbol", "a symbol"), own))

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        """They are the same whichever way they are read, so DuckDB can go on from where Arrow gave up."""
        done = 0
        if self._source.header and self._layout.changes_nothing:
            with contextlib.suppress(Irregular):
                for batch in self._plain_batches(self._source.header, rows):
                    yield batch
                    done += 1
                return
        query = _parsed(self._table, self._keys | self._number_values(), self._key_cases + self._number_cases())
        yield from itertools.islice(in_batches(query.to_arrow_reader(rows), rows), done, None)

    def _plain_batches(self, header: Header, rows: int) -> Iterator[pa.RecordBatch]:
        """Arrow reads the numbers, and only the keys go through the query."""
        for batch in plain_batches(self._source.link, header, {self._own[name] for name in self._numbers}, rows):
            texts = {ours: batch[own] for ours, own in self._own.items() if ours not in self._numbers}
            query = _parsed(self._source.connection.from_arrow(pa.table(texts)), self._keys, self._key_cases)
            keys = query.to_arrow_table()
            if keys["fault"].null_count < len(batch):  # it may be a blank row, which DuckDB passes over
                raise Irregular
            columns = {name: keys[name].combine_chunks() for name in keys.column_names}
            yield pa.record_batch(columns | {name: batch[self._own[name]] for name in self._numbers})

    def _number_values(self) -> dict[str, str]:
        # A 32-bit float goes by its shortest spelling, since 20.99 is not the nearest 64-bit float to it.
        spelled = {name: f"{name}::VARCHAR" if self._types[name] == "FLOAT" else name for name in self._numbers}
        return {name: cells.cast(cell, "DOUBLE") for name, cell in spelled.items()}

    def _number_cases(self) -> list[str]:
        checked = [name for name in self._numbers if name != "direction"]  # an unknown side is inferred
        # One sum clears most rows, at a quarter of the cost of testing each of their cells.
        cases = [f"WHEN isfinite({' + '.join(f'new_{name}' for name in checked)}) THEN NULL"]
        for name in checked:
            is_bad = f"isinf(new_{name})"
            if self._types[name] == "VARCHAR":
                is_bad += f" OR (new_{name} IS NULL AND NOT {cells.is_missing(name)})"
            cases.append(_case(_BadCell(is_bad, name, "a number"), self._own))
        return cases


def _parsed(table: duckdb.DuckDBPyRelation, values: Mapping[str, str], cases: list[str]) -> duckdb.DuckDBPyRelation:
    """`values` are SQL for each column, and `cases` the branches that give `fault`."""
    table = table.project(", ".join(["*", *(f"{value} AS new_{name}" for name, value in values.items())]))
    fault = f"CASE {' '.join(cases)} END AS fault"
    return table.project(", ".join([*(f"new_{name} AS {name}" for name in values), fault]))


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

"""`lob sql`."""

import csv
import decimal
import itertools
import json
import math
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

import duckdb

from lob_pipeline.cli.display import console, print_table
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.querying import query

_TABLE_ROWS = 200
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-][\d.]+")


def _as_json(value: object) -> object:
    if isinstance(value, decimal.Decimal):
        return float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_csv(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def _distinct(names: Sequence[str]) -> list[str]:
    """A JSON object holds a name once, so repeats are numbered: a, a_1."""
    distinct: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        free = (each for each in numbered if each not in names and each not in distinct)
        distinct.append(next(free) if name in distinct else name)
    return distinct


def _rows(result: duckdb.DuckDBPyConnection) -> Iterator[tuple]:
    while batch := result.fetchmany(10_000):
        yield from batch


def _names(result: duckdb.DuckDBPyConnection) -> list[str]:
    return [column[0] for column in result.description]


def _write_csv(result: duckdb.DuckDBPyConnection, file: IO[str]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_as_csv, _names(result)))
    writer.writerows(map(_as_csv, row) for row in _rows(result))


def _write_json(result: duckdb.DuckDBPyConnection, file: IO[str]) -> None:
    names = _distinct(_names(result))
    file.write("[")
    for index, row in enumerate(_rows(result)):
        record = dict(zip(names, map(_as_json, row), strict=True))
        file.write((",\n" if index else "\n") + json.dumps(record, default=str))
    file.write("\n]\n")


def print_query(folder: DataFolder, sql: str, output: str) -> None:
    if output == "table":
        names, first = query(folder, sql, lambda result: (_names(result), result.fetchmany(_TABLE_ROWS + 1)))
        print_table(None, [dict(enumerate(row)) for row in first[:_TABLE_ROWS]], names, digits=4)
        if len(first) > _TABLE_ROWS:
            console.print(f"The first {_TABLE_ROWS} rows are shown; --format csv gives them all.")
        return
    # Nothing is printed until every row is read, because the query may have to start again.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as file:

        def write(result: duckdb.DuckDBPyConnection) -> None:
            file.seek(0)
            file.truncate()
            (_write_csv if output == "csv" else _write_json)(result, file)

        query(folder, sql, write)
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout)

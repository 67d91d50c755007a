"""`lob sql`."""

import csv
import decimal
import json
import math
import sys
from collections.abc import Iterator

from lob_pipeline.cli.display import console, print_table
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.catalog import query

_TABLE_ROWS = 200


def _as_json(value: object) -> object:
    if isinstance(value, decimal.Decimal):
        return float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_query(folder: DataFolder, sql: str, output: str) -> None:
    with query(folder, sql) as result:
        names = [column[0] for column in result.description]

        def rows() -> Iterator[tuple]:
            while batch := result.fetchmany(10_000):
                yield from batch

        if output == "csv":
            writer = csv.writer(sys.stdout, lineterminator="\n")
            writer.writerow(names)
            writer.writerows(rows())
        elif output == "json":
            print("[", end="")
            for index, row in enumerate(rows()):
                record = dict(zip(names, map(_as_json, row), strict=True))
                print("," if index else "", json.dumps(record, default=str), sep="\n", end="")
            print("\n]")
        else:
            first = result.fetchmany(_TABLE_ROWS + 1)
            print_table(None, [dict(enumerate(row)) for row in first[:_TABLE_ROWS]], names, digits=4)
            if len(first) > _TABLE_ROWS:
                console.print(f"The first {_TABLE_ROWS} rows are shown; --format csv gives them all.")

"""A day's CSV files to cleaned Parquet and snapshots, against only reading them with pandas."""

import tempfile
from collections.abc import Callable

import pandas as pd

from benchmarks.days import Day, ingest
from lob_pipeline.market import calendar
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.catalog import refresh_catalog

REPEATS = 4


def read_csv(day: Day) -> Callable:
    def read() -> tuple[int, None]:
        first, _ = (pd.read_csv(path, header=None) for path in day.folder.raw.glob("*.csv"))
        return len(first), None

    return read


def ours(day: Day) -> Callable:
    """What is paid once for a process or a data folder, and not for each day, is set-up."""
    calendar.closes()
    folders = [DataFolder.open(tempfile.mkdtemp(dir=day.folder.root)) for _ in range(REPEATS)]
    for folder in folders:
        refresh_catalog(folder)
    rows = day.result("ticks").info["rows"]
    return lambda: (rows, ingest(folders.pop(), day.folder.raw))

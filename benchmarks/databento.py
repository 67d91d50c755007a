"""A DBN file of 5 million order-by-order records to a ten-level book in Parquet, against other ways from Python.

The rivals need an environment of their own, whose Python BENCH_RIVALS names: see docs/databento.md.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import databento_rivals
from benchmarks.dbn_files import INSTRUMENT, NASDAQ, as_mbo, header, mbo_records, write_dbn
from benchmarks.measuring import measure
from lob_pipeline.cli.display import print_table
from lob_pipeline.configuration import Configuration
from lob_pipeline.formats.databento import dbn_file
from lob_pipeline.formats.databento.records import END_OF_EVENT, NO_PRICE, SNAPSHOT, has_flag
from lob_pipeline.market.schema import EMPTY_PRICE, book_columns
from lob_pipeline.market.simulator import simulate
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.store.folder import DataFolder

RECORDS = 5_000_000
REPEATS = 5
_WARM_UP_RECORDS = 20_000
_ES_HOUR = "vendors/databento/esh4-glbx-mdp3-20231225.mbo.dbn.zst"
_MIDNIGHT_NS = pd.Timestamp("2024-03-04", tz="America/New_York").value
_OPEN_NS = 34_200 * 10**9
_EVENT_NS = 4_000_000  # between events, so that they all fit in one day's regular hours
_LEAST_SAME = 0.97  # hftbacktest hides levels that have been crossed, as in the ES sample's pre-open


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float


def _samples() -> Iterator[tuple[str, np.ndarray, float]]:
    """The name, records and tick of each. The records start with a clear."""
    day = next(simulate("BENCH", 1, rows=400_000))
    yield "simulated", as_mbo(day.messages, day.book, _MIDNIGHT_NS), 0.01
    path = Path(os.environ.get("LOB_TEST_DATA", ""), _ES_HOUR)
    if path.exists():
        records = np.concatenate([block.records for block in dbn_file.blocks(pa.OSFile(str(path)))])
        # As plain adds, the snapshot's orders cost every contender a row each.
        records["flags"][has_flag(records, SNAPSHOT)] = END_OF_EVENT
        clear = mbo_records([(0, "R", "N", NO_PRICE, 0, 0, END_OF_EVENT)])
        yield "ES", np.concatenate([clear, records]), 0.25


def _write_repeated(path: Path, records: np.ndarray, count: int) -> Path:
    """Each event gets a time of its own, since hftbacktest shows one book for each time."""
    repeated = np.resize(records, count)
    is_last = has_flag(repeated, END_OF_EVENT)
    repeated["ts_event"] = _MIDNIGHT_NS + _OPEN_NS + (is_last.cumsum() - is_last) * _EVENT_NS
    repeated["ts_recv"] = repeated["ts_event"]
    repeated["instrument_id"] = INSTRUMENT
    repeated["publisher_id"] = NASDAQ
    return write_dbn(path, header("mbo", [("BENCH", INSTRUMENT)]), repeated)


def ours(small: Path, source: Path) -> Callable:
    """A whole import, which also writes each row's event, hashes the rows and flushes them to disk."""

    def import_file(path: Path) -> tuple[Timing, Path]:
        folder = DataFolder.open(tempfile.mkdtemp(dir=source.parent))
        with Pipeline(folder, Configuration()) as pipeline:
            started = time.perf_counter()
            cpu_started = time.process_time()
            pipeline.import_files([path])
            return Timing(time.perf_counter() - started, time.process_time() - cpu_started), folder.imported

    import_file(small)
    return lambda: (RECORDS, min(import_file(source) for _ in range(REPEATS)))


def _rival(way: str, small: Path, source: Path, tick: float) -> tuple[Timing, Path] | None:
    """None if it is not installed."""
    target = source.with_name(f"{way}.parquet")
    # The slow ways take half a minute or more, so they vary little.
    repeats = REPEATS if way == "hftbacktest_numpy" else 1
    python = os.environ.get("BENCH_RIVALS", sys.executable)
    # Without -P, this folder's databento.py would hide the package of that name.
    command = [python, "-P", databento_rivals.__file__, way, small, source, target, str(tick), str(repeats)]
    timing = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return timing and (Timing(**timing), target)


def _share_same(imported: Path, rival: Path) -> float:
    """The share of the rival's rows that equal our last one at that time."""
    files = {name: path for path in imported.rglob("*.parquet") for name in pq.read_schema(path).names}
    their_time_ns = _column(rival, "time_ns") - _MIDNIGHT_NS
    # hftbacktest's converter moves times by up to a microsecond. The file may end within an event.
    rows = np.searchsorted(_column(files["time_ns"], "time_ns"), their_time_ns[:-1] + _EVENT_NS // 2) - 1
    is_same = np.ones(len(rows), bool)
    for name in book_columns(10):
        expected = _column(files[name], name)[rows]
        expected[np.abs(expected) == EMPTY_PRICE] = 0
        is_same &= _column(rival, name)[:-1] == expected
    if is_same.mean() < _LEAST_SAME:
        raise AssertionError(f"{rival.stem}: only {is_same.mean():.1%} of its rows have our book.")
    return is_same.mean()


def _column(path: Path, name: str) -> np.ndarray:
    return pq.read_table(path, columns=[name])[name].to_numpy()


def race() -> list[dict]:
    """A row for each way on each sample."""
    rows = []
    for sample, records, tick in _samples():
        with tempfile.TemporaryDirectory() as scratch:
            small = _write_repeated(Path(scratch, "small.dbn.zst"), records, _WARM_UP_RECORDS)
            source = _write_repeated(Path(scratch, "source.dbn.zst"), records, RECORDS)
            measured = measure(ours, small, source, repeats=1, all_cores=True)
            timing, imported = measured.outcome
            rows.append(_row(sample, "ours", timing, timing) | {"MB": round(measured.added_mb)})
            for way in databento_rivals.WAYS:
                print(f"{sample}: {way}", file=sys.stderr)
                if rival := _rival(way, small, source, tick):
                    same = {"% same": 100 * _share_same(imported, rival[1])}
                    rows.append(_row(sample, way, rival[0], timing) | same)
                else:
                    rows.append(dict.fromkeys(rows[0]) | {"records": sample, "way": f"{way}: not installed"})
    return rows


def _row(sample: str, way: str, timing: Timing, our_timing: Timing) -> dict:
    return {
        "records": sample,
        "way": way,
        "seconds": timing.seconds,
        "CPU seconds": timing.cpu_seconds,
        "times ours": timing.seconds / our_timing.seconds,
        "% same": None,
        "MB": None,
    }


def report() -> list[dict]:
    rows = race()
    print_table(f"From {RECORDS:,} MBO records in DBN to a ten-level book in Parquet", rows, digits=2)
    return rows

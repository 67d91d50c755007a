"""Small days, built by hand or by the simulator, and a way to run `lob`."""

import datetime as dt
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

from lob_pipeline.market.calendar import SECOND
from lob_pipeline.market.cleaning import Cleaner
from lob_pipeline.market.lobster import MESSAGE_COLUMNS, book_columns
from lob_pipeline.market.simulator import simulate
from lob_pipeline.market.taq import Taq
from lob_pipeline.settings import MarketSettings
from lob_pipeline.store.catalog import query_rows
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.trading.ticks import Scaling, Ticks

DATE = dt.date(2024, 3, 4)
TEN = 36_000 * SECOND
UNSCALED = Scaling((0.0,) * 10, (1.0,) * 10, 1.0)
SMALL = """
preset = "quick"
[recreation]
models = ["lobrm_decay_t", "ridge", "median"]
samples.window = 10
lobrm.epochs = 2
[trading]
segments = { length = 500, count = 4 }
ppo = { steps = 2048, rollout_steps = 128, batch_size = 256, checkpoints = 2, sample_actions = true }
"""


def clean(messages, book, date=DATE, batch_rows=65_536, **settings):
    messages, book = np.asarray(messages), np.asarray(book)
    cleaner = Cleaner(pa.table(list(messages.T), names=MESSAGE_COLUMNS), date, MarketSettings(**settings))
    table = pa.table(list(book.T), names=book_columns(book.shape[1] // 4))
    batches = list(cleaner.ticks(table.to_batches(batch_rows)))
    return (pa.Table.from_batches(batches) if batches else None), cleaner.summary


@functools.cache
def simulated_days(days=1, rows=20_000, name="A", **options):
    return tuple(simulate(name, days, rows=rows, **options))


@functools.cache
def simulated_ticks(rows=40_000, **options):
    day = simulated_days(rows=rows, **options)[0]
    return clean(day.messages, day.book)[0]


def taq_of(*rows, run=None):
    """Rows of (seconds after ten, ask, ask size, bid, bid size, trade price, trade size, direction), in cents."""
    whole = (np.array(rows) * [SECOND, 100, 1, 100, 1, 100, 1, 1]).round().astype(np.int64).T
    return Taq(100, TEN + whole[0], np.array(run or [0] * len(rows)), *whole[1:])


def ticks_of(*rows, halts_ms=(), warm_up=True):
    """Rows of (milliseconds, bid, ask), after nine copies of the first that fill the state's history."""
    lead = [(rows[0][0] - 1000 * n, *rows[0][1:]) for n in range(9, 0, -1)] if warm_up else []
    milliseconds, bid, ask = np.array([*lead, *rows], float).T
    time_ns, halts = (TEN + np.round(np.array(ms) * 1e6).astype(np.int64) for ms in (milliseconds, halts_ms))
    volumes = np.arange(20 * len(bid), dtype=np.float32).reshape(-1, 20)
    features = np.empty((len(bid), 0), np.float32)
    return Ticks(100, time_ns, np.searchsorted(halts, time_ns), ask, bid, volumes, features, halts)


def small_folder(root, days=(), settings=SMALL):
    folder = DataFolder.open(root)
    folder.settings_file.write_text(settings)
    for day in days:
        day.write(folder.raw)
    return folder


def lob_command(folder, command, *arguments):
    root = folder.root if isinstance(folder, DataFolder) else folder
    return [str(Path(sys.executable).with_name("lob")), command, "--data", str(root), *map(str, arguments)]


def lob(folder, command, *arguments, code=0, **environment):
    """Run the command as a user would, and return all that it printed."""
    done = subprocess.run(
        lob_command(folder, command, *arguments), capture_output=True, text=True, env=os.environ | environment
    )
    printed = done.stdout + done.stderr
    assert done.returncode == code, printed
    assert "Traceback" not in printed, printed
    return printed


def select(folder, sql):
    return [tuple(row.values()) for row in query_rows(folder, sql)]

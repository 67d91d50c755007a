"""Small days, built by hand or by the simulator, and a way to run `lob`."""

import collections
import contextlib
import dataclasses
import datetime as dt
import functools
import io
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest

from lob_pipeline.cli import main
from lob_pipeline.defs.instance import open_instance
from lob_pipeline.engine.workers import Workers
from lob_pipeline.market.cleaning import Cleaner
from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.schema import MESSAGE_COLUMNS, book_columns
from lob_pipeline.market.simulator import simulate
from lob_pipeline.market.taq import Taq
from lob_pipeline.pipeline.choosing import choose_models
from lob_pipeline.settings.market import MarketSettings
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.querying import query_rows
from lob_pipeline.store.views.tables import TABLES
from lob_pipeline.tracking.tracker import Tracker, embedded_uri
from lob_pipeline.trading.one_share.book_rows import BookRows, Scaling

DRILLS = bool(os.environ.get("LOB_TEST_DRILLS"))  # `make drills`: the long forms of the tests of faults
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
ROOT = Path(__file__).parents[1]
DATE = dt.date(2024, 3, 4)
TEN = 36_000 * SECOND
UNSCALED = Scaling((0.0,) * 10, (1.0,) * 10, 1.0)
_ROW_HASH = "hash(*COLUMNS(lambda name: name <> 'mlflow_run_id' AND name NOT LIKE '%seconds%'))"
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
TINY = SMALL.replace('"lobrm_decay_t", ', "")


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
    return BookRows(100, time_ns, np.searchsorted(halts, time_ns), ask, bid, volumes, features, halts)


def level_one(day, **changes):
    at_top = np.append(True, (day.book[1:, :4] != day.book[:-1, :4]).any(axis=1))
    return dataclasses.replace(day, messages=day.messages[at_top], book=day.book[at_top, :4], **changes)


def as_tables(day):
    """Signed trades and quotes, with a sequence that puts each trade after the quote that it left."""
    rows = pd.DataFrame({"time": day.messages[:, 0] / 1e9, "sequence": np.arange(len(day.book)), "date": str(day.date)})
    quotes = rows.assign(
        ask_price=day.book[:, 0] / 1e4, ask_size=day.book[:, 1], bid_price=day.book[:, 2] / 1e4, bid_size=day.book[:, 3]
    )
    trades = rows.assign(price=day.messages[:, 4] / 1e4, size=day.messages[:, 3], direction=day.messages[:, 5])
    return trades[day.messages[:, 1] == 4], quotes


def sizes_of(book, end=""):
    """A recreated book's deep sizes, as [row, side, level]."""
    names = [f"{side}_size_{level}{end}" for side in ("ask", "bid") for level in range(2, 6)]
    return book[names].to_numpy().reshape(-1, 2, 4)


def fed(recreator, rows):
    """Its sizes and whether it was warm, after each row of a table from `api.trades_and_quotes`."""
    sizes, warmth = [], []
    for row in rows.itertuples():
        if row.trade_size:
            recreator.trade(row.time_ns, row.trade_price, row.trade_size, row.trade_direction)
        sizes.append(recreator.quote(row.time_ns, row.ask_price, row.ask_size, row.bid_price, row.bid_size))
        warmth.append(recreator.is_warm)
    return np.array(sizes), warmth


def examples(language, page=None):
    """The code blocks of one page of the docs, or of all but the tutorials, which have tests of their own."""
    manual = [path for path in sorted(ROOT.glob("docs/*.md")) if path.name != "tutorials.md"]
    pages = [ROOT / page] if page else [ROOT / "README.md", *manual]
    return [block for path in pages for block in re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)]


@functools.cache
def _empty_databases():
    scratch = tempfile.TemporaryDirectory()
    folder = DataFolder.open(scratch.name)
    Tracker(folder, embedded_uri(folder)).check()
    open_instance(folder).dispose()
    return scratch, folder


def small_folder(root, days=(), settings=SMALL, databases=True):
    """MLflow and Dagster take seconds to create their `databases`, so by default these are copied in."""
    folder = DataFolder.open(root)
    if databases and not folder.dagster.exists():
        for name in ("mlflow", "dagster"):
            shutil.copytree(_empty_databases()[1].root / name, folder.root / name, dirs_exist_ok=True)
    folder.settings_file.write_text(settings)
    for day in days:
        day.write(folder.raw)
    return folder


def lob_command(folder, command, *arguments):
    root = folder.root if isinstance(folder, DataFolder) else folder
    return [str(Path(sys.executable).with_name("lob")), command, "--data", str(root), *map(str, arguments)]


class WorkersInProcess(Workers):
    """They share the libraries that the tests have loaded, which saves each command several seconds."""

    _one_at_a_time = threading.Lock()

    def __init__(self, count):
        self.count = 2

    def call(self, function):
        with self._one_at_a_time:
            return function()

    def close(self):
        pass


def lob(folder, command, *arguments, code=0, **environment):
    """Run the command in this process, and return all that it printed. With `code=None`, any exit code will do."""
    printed = io.StringIO()
    with (
        mock.patch.object(sys, "argv", lob_command(folder, command, *arguments)),
        mock.patch.dict(os.environ, environment),
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    status = stopped.value.code
    text = printed.getvalue() + (f"{status}\n" if isinstance(status, str) else "")
    assert code in (None, 1 if isinstance(status, str) else status or 0), text
    return text


def lob_process(folder, command, *arguments, code=0, **environment):
    """As `lob`, but as a user runs it: in a process of its own, with real workers."""
    done = subprocess.run(
        lob_command(folder, command, *arguments), capture_output=True, text=True, env=os.environ | environment
    )
    printed = done.stdout + done.stderr
    assert done.returncode == code, printed
    assert "Traceback" not in printed, printed
    return printed


def catch_up(folder, monkeypatch):
    """The job that the schedule starts."""
    from lob_pipeline.definitions import defs

    monkeypatch.setenv("LOB_DATA_DIR", str(folder.root))
    config = {"resources": {"pipeline": {"config": {"runtime": {"quiet_seconds": 0}}}}}
    with open_instance(folder) as instance:
        assert defs.resolve_job_def("catch_up").execute_in_process(config, instance=instance).success


def select(folder, sql):
    return [tuple(row.values()) for row in query_rows(folder, sql)]


def tables(folder):
    """Every row of every view, as hashes, without what depends on the clock or on MLflow's identifiers."""
    every_view = " UNION ALL ".join(f"SELECT '{view}', {_ROW_HASH} FROM {view}" for view in TABLES)
    return collections.Counter(select(folder, every_view))


def differing_views(found, expected):
    return {view for view, _ in (found - expected) + (expected - found)}


def walk_forward(folder):
    """The rows of both views, as (view, day of the month, hash). None may be there twice."""
    rows = [
        row
        for view in ("scores", "pnl")
        for row in select(folder, f"SELECT '{view}', day(date), {_ROW_HASH} FROM walk_forward_{view}")
    ]
    assert len(rows) == len(set(rows))
    return set(rows)


def champion_names(folder):
    """Each side's model, and the day of the month of its fold."""
    chosen = choose_models(folder, "SIMULATED-A", None, {}).values()
    return [(result.arguments["model"], result.slot.date.day) for result in chosen]


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.root.rglob("*")}


def mlflow_runs(folder):
    with contextlib.closing(sqlite3.connect(folder.mlflow / "mlflow.db")) as database:
        return sorted(database.execute("SELECT name, status FROM runs"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value


@contextlib.contextmanager
def running(command, **options):
    """A process that is killed at the end, with all that it has started."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, text=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ():
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
        process.kill()
        process.wait()

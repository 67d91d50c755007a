"""What a large data folder costs, on small simulated days: `python -m benchmarks.scale [FOLDER]`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from lob_pipeline.configuration import Configuration
from lob_pipeline.market.simulator import simulate
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Results
from lob_pipeline.store.views.summaries import refresh_summaries

_DAYS, _SYMBOLS, _STORED_SYMBOLS = 250, 4, 80
_FIRST = "SIMULATED-0"
_SETTINGS = """\
preset = "quick"
recreation = { models = ["ridge", "last_seen", "median"], samples.window = 10 }
[trading]
segments = { length = 500, count = 4 }
ppo = { steps = 2048, rollout_steps = 128, batch_size = 256, checkpoints = 2 }
"""


def _lob(label: str, folder: DataFolder, *arguments: str) -> None:
    """The command's own CPU time is its orchestration and cleaning; its workers do the rest."""
    started, own_peak, whole_peak, cpu = time.perf_counter(), 0, 0, 0.0
    command = [Path(sys.executable).with_name("lob"), *arguments, "--data", folder.root]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            sizes, cpu = (
                [each.memory_info().rss for each in (process, *process.children())],
                sum(process.cpu_times()[:2]),
            )
        except psutil.NoSuchProcess:
            continue
        own_peak, whole_peak = max(own_peak, sizes[0]), max(whole_peak, sum(sizes))
        time.sleep(0.02 if time.perf_counter() < started + 2 else 0.1)
    assert process.returncode == 0, f"{label} failed"
    memory = f"{own_peak / 1e6:,.0f} MB, {whole_peak / 1e6:,.0f} MB with workers"
    print(f"{label}: {time.perf_counter() - started:.1f} s, {cpu:.1f} s of its own CPU, {memory}", flush=True)


def _simulate(folder: DataFolder, symbols: range, rows: int) -> None:
    for number in symbols:
        for day in simulate(str(number), _DAYS, rows=rows):
            day.write(folder.raw)


def _fill(folder: DataFolder) -> None:
    """Further symbols are imported and cleaned in earnest. Their scores and backtests are links to the first's."""
    _simulate(folder, range(_SYMBOLS, _STORED_SYMBOLS), rows=300)
    with Pipeline(folder, Configuration.load(folder.settings_file)) as pipeline:
        pipeline.import_files([folder.raw])
        for symbol in pipeline.plans.symbols():
            pipeline.settle([symbol])
            pipeline.release()
    for stage in ("evaluations", "backtests", "walk_forward_scores", "walk_forward_pnl"):
        for number in range(_SYMBOLS, _STORED_SYMBOLS):
            source, target = (folder.results / stage / f"symbol={name}" for name in (_FIRST, f"SIMULATED-{number}"))
            shutil.copytree(source, target, copy_function=os.link)
    refresh_summaries(folder)
    assert len(Results(folder).dates(f"SIMULATED-{_STORED_SYMBOLS - 1}", "snapshots")) == _DAYS


def main(root: Path) -> None:
    folder, backfill = DataFolder.open(root), ("run", "--from", "2024-01-01")
    folder.settings_file.write_text(_SETTINGS)
    _simulate(folder, range(_SYMBOLS), rows=8000)
    _lob(f"backfill of {_DAYS * _SYMBOLS:,} symbol-days", folder, *backfill)
    _lob("its rerun", folder, *backfill)
    shutil.rmtree(folder.dagster)
    _lob("its planning and Dagster's record alone", folder, *backfill)
    _fill(folder)
    _queries(folder)


def _queries(folder: DataFolder) -> None:
    _lob(f"status --verify of {_DAYS * _STORED_SYMBOLS:,} symbol-days", folder, "status", "--verify")
    _lob("status", folder, "status")
    for view in ("days", "walk_forward_scores", "walk_forward_pnl", "snapshots"):
        _lob(f"one symbol of {view}", folder, "sql", f"SELECT max(COLUMNS(*)) FROM {view} WHERE symbol = '{_FIRST}'")
    _lob("a sum over all symbols", folder, "sql", "SELECT model, avg(l1_z) FROM walk_forward_scores GROUP BY ALL")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))

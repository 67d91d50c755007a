"""What a symbol-day and a retraining cost under the standard preset: `python -m benchmarks.unit_costs`.

The days are simulated, and of the size of a liquid stock's. They are enough for a full fold of 60, 22 and 20 days.
"""

import contextlib
import resource
import shutil
import tempfile
import time
from collections.abc import Iterator

import psutil

from lob_pipeline.configuration import Configuration
from lob_pipeline.market.simulator import simulate
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.chain import CHAIN
from lob_pipeline.stages.market.folds import BRANCHES
from lob_pipeline.store.folder import DataFolder

_DAYS, _SYMBOL = 110, "SIMULATED-UNIT"  # the sixth from last is the first of a month, and so retrains


@contextlib.contextmanager
def _costs(label: str, folder: DataFolder, count: int = 1) -> Iterator[None]:
    def now() -> tuple[float, int]:
        cpu = sum(sum(each.cpu_times()[:2]) for each in (psutil.Process(), *psutil.Process().children()))
        files = (path for path in folder.root.rglob("*") if path.is_file() and not path.is_relative_to(folder.raw))
        return cpu, sum(path.stat().st_size for path in files)

    before, started = now(), time.perf_counter()
    yield
    cpu, stored = ((end - start) / count for start, end in zip(before, now(), strict=True))
    print(
        f"{label}: {cpu:.2f} core-seconds, {stored / 1e6:.2f} MB stored ({time.perf_counter() - started:.0f} s in all)",
        flush=True,
    )


def _peak_kilobytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(folder: DataFolder) -> None:
    for day in simulate("UNIT", _DAYS):
        day.write(folder.raw)
    configuration = Configuration(overrides={"runtime.workers": 1, "recreation.retrain": "month"})
    with Pipeline(folder, configuration) as pipeline:
        pipeline.engine.warm_up(["mlflow", "torch._dynamo", "numba"])
        with _costs("import and clean a day", folder, _DAYS):
            pipeline.import_files([folder.raw])
            pipeline.settle([_SYMBOL])
        shutil.rmtree(folder.raw)
        retraining, *later = [(_SYMBOL, date) for date in pipeline.plan(_SYMBOL).imported][-6:]
        for branch in BRANCHES:
            for label, days in ((f"retrain {branch}", [retraining]), (f"a further day of {branch}", later)):
                with _costs(label, folder, len(days)):
                    for task in pipeline.all_tasks(CHAIN[branch], days):
                        pipeline.start(task)
                    pipeline.engine.drain()
        assert not pipeline.engine.failed
        print(f"the worker's peak memory: {pipeline.engine.workers.call(_peak_kilobytes) / 1e3:,.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(DataFolder.open(scratch))

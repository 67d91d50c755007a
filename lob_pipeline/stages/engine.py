"""Runs steps as soon as their inputs exist: light ones on threads, the rest on one-thread processes."""

import asyncio
import collections
import gc
import importlib
import signal
import threading
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor

import loky

from lob_pipeline.configuration import flatten
from lob_pipeline.settings import RuntimeSettings
from lob_pipeline.stages.steps import Job, Step, run_job
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result, Results, Slot
from lob_pipeline.store.tracking import MLFLOW_ENVIRONMENT, Tracker, tracking_uri

# One thread a worker fills the cores exactly, and keeps results the same for any number of workers.
WORKER_ENVIRONMENT = {
    **{f"{library}_THREADS": "1" for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")},
    # glibc would hand each batch's buffers back to the system, and fault them in again for the next.
    **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(128 << 20)),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",  # loky would take a large day for a leak, and restart the worker
    **MLFLOW_ENVIRONMENT,
}
_SLOW_TO_LOAD = ("torch._dynamo", "mlflow", "numba")  # PyTorch's optimizers import the first


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the command stops its workers itself
    for module in _SLOW_TO_LOAD:
        importlib.import_module(module)
    gc.freeze()  # each full collection would otherwise walk the million objects of these libraries


class Engine:
    def __init__(self, folder: DataFolder, runtime: RuntimeSettings) -> None:
        self._folder, self._results = folder, Results(folder)
        self._runtime, self._uri = flatten(runtime.model_dump(), "runtime."), tracking_uri(folder)
        self.workers = runtime.workers or loky.cpu_count()
        self._threads = ThreadPoolExecutor(self.workers)
        self._pool: Executor | None = None
        self._closed = False
        self._tasks: dict[tuple[Slot, str], asyncio.Task[Result]] = {}
        self._tracker_checked: asyncio.Future[None] | None = None
        self._loop = asyncio.new_event_loop()
        self._free_workers = asyncio.Semaphore(self.workers)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.queued: collections.Counter[str] = collections.Counter()  # steps to compute, by stage
        self.finished: collections.Counter[str] = collections.Counter()

    def start(self, step: Step) -> Future[Result]:
        """Begin the step and all that it needs. Starting it again gives the same result."""

        if self._closed:
            raise CancelledError

        async def outcome() -> Result:
            return await self._task(step)

        return asyncio.run_coroutine_threadsafe(outcome(), self._loop)

    def warm_up(self) -> None:
        """Start the workers now, so that they load their libraries while there is only light work."""
        self._processes().submit(Tracker(self._folder, self._uri).check)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True

        async def cancel_all() -> None:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

        asyncio.run_coroutine_threadsafe(cancel_all(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._threads.shutdown(cancel_futures=True)
        if self._pool:  # unfinished work is never published, and an orderly exit takes each worker a second
            self._pool.shutdown(kill_workers=True)  # type: ignore[call-arg]

    def _processes(self) -> Executor:
        self._pool = loky.get_reusable_executor(
            self.workers, timeout=30, initializer=_start_worker, env=WORKER_ENVIRONMENT
        )
        return self._pool

    def _task(self, step: Step) -> asyncio.Task[Result]:
        if (step.slot, step.key) not in self._tasks:
            self._tasks[step.slot, step.key] = self._loop.create_task(self._ensure(step))
        return self._tasks[step.slot, step.key]

    async def _ensure(self, step: Step) -> Result:
        if result := self._results.current(step.slot, step.key):
            return result
        self.queued[step.stage.name] += 1
        try:
            tasks = {name: [self._task(need) for need in needs] for name, needs in step.needs.items()}
            if step.stage.tracked:
                await self._check_tracker()
            inputs = {name: [await task for task in group] for name, group in tasks.items()}
            work = step.stage, step.slot, step.key, step.arguments, step.values, step.facts
            return await self._run(Job(self._folder, *work, inputs, self._runtime, self._uri))
        finally:
            self.finished[step.stage.name] += 1

    async def _check_tracker(self) -> None:
        if self._tracker_checked is None:
            self._tracker_checked = self._loop.run_in_executor(
                self._processes(), Tracker(self._folder, self._uri).check
            )
        await self._tracker_checked

    async def _run(self, job: Job) -> Result:
        if job.stage.light:
            return await self._loop.run_in_executor(self._threads, run_job, job)
        async with self._free_workers:
            return await self._loop.run_in_executor(self._processes(), run_job, job)

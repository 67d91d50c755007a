"""Runs steps as soon as their inputs exist: light ones on threads, the rest on workers."""

import asyncio
import collections
import functools
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from lob_pipeline.configuration import flatten
from lob_pipeline.errors import explain
from lob_pipeline.settings import RuntimeSettings
from lob_pipeline.stages.steps import Job, Step, run_job
from lob_pipeline.stages.workers import ClusterWorkers, Crashed, LocalWorkers
from lob_pipeline.store.failures import Failure, Failures
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result, Results, Slot
from lob_pipeline.store.tracking import Tracker, tracking_uri

T = TypeVar("T")


class Engine:
    def __init__(self, folder: DataFolder, runtime: RuntimeSettings) -> None:
        self._folder, self._results, self._failures = folder, Results(folder), Failures(folder)
        self._runtime, self._uri = flatten(runtime.model_dump(), "runtime."), tracking_uri(folder)
        self.bases: dict[str, str] = {}  # for each symbol whose stale results are retired, what its work is planned on
        self.on_cluster = bool(runtime.scheduler)
        self.workers = (
            ClusterWorkers(runtime.scheduler, runtime.workers, folder.root)
            if self.on_cluster
            else LocalWorkers(runtime.workers)
        )
        self._threads, self._callers = (ThreadPoolExecutor(self.workers.count) for _ in range(2))
        self._closed = False
        self._tasks: dict[tuple[Slot, str], asyncio.Task[Result]] = {}
        self._tracker_checked: asyncio.Future[None] | None = None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.queued: collections.Counter[str] = collections.Counter()  # steps to compute, by stage
        self.finished: collections.Counter[str] = collections.Counter()
        self.failed: dict[BaseException, str] = {}  # each fault once, told of the first step that it stopped

    def start(self, step: Step) -> Future[Result]:
        """Begin the step and all that it needs. Starting it again gives the same result."""
        if self._closed:
            raise CancelledError

        async def outcome() -> Result:
            return await self._task(step)

        return asyncio.run_coroutine_threadsafe(outcome(), self._loop)

    def warm_up(self) -> None:
        """Start the workers now, so that they load their libraries while there is only light work."""
        self._callers.submit(self.workers.call, Tracker(self._folder, self._uri).check)
        for _ in range(self.workers.count - 1):
            self._callers.submit(self.workers.call, tuple)

    def drain(self, cancel: bool = False) -> None:
        """Wait for all that has been started, and let go of its results."""

        async def wait_for_all() -> None:
            while tasks := [task for task in self._tasks.values() if not task.done()]:
                if cancel:
                    for task in tasks:
                        task.cancel()
                await asyncio.wait(tasks)
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            self._tasks = {place: task for place, task in self._tasks.items() if task.cancelled() or task.exception()}

        asyncio.run_coroutine_threadsafe(wait_for_all(), self._loop).result()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.drain(cancel=True)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self.workers.close()
        for threads in (self._callers, self._threads):
            threads.shutdown(cancel_futures=True)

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
            return await self._run(self._job(step, inputs), str(step))
        except Exception as error:
            if error not in self.failed:
                self.failed[error] = f"{step}: {explain(error)}"
                self._failures.record(Failure(step.slot, step.key, step.arguments, self.failed[error]))
            raise
        finally:
            self.finished[step.stage.name] += 1

    def _job(self, step: Step, inputs: dict[str, list[Result]]) -> Job:
        return Job(
            folder=self._folder,
            stage=step.stage,
            slot=step.slot,
            key=step.key,
            arguments=step.arguments,
            values=step.values,
            facts=step.facts,
            inputs=inputs,
            runtime=self._runtime,
            tracking_uri=self._uri,
            basis=self.bases.get(step.slot.symbol),
        )

    async def _check_tracker(self) -> None:
        if self._tracker_checked is None:
            self._tracker_checked = self._on_worker(Tracker(self._folder, self._uri).check)
        await self._tracker_checked

    async def _run(self, job: Job, name: str) -> Result:
        # A draft that was left behind may be of the very work that killed the last command.
        if job.stage.light and not self.on_cluster and not self._folder.has_draft(job.key):
            return await self._loop.run_in_executor(self._threads, run_job, job)
        try:
            return await self._on_worker(functools.partial(run_job, job))
        except Crashed as crash:
            job.set_aside = f"{name} is set aside: {crash}"
            return await self._loop.run_in_executor(self._threads, run_job, job)

    def _on_worker(self, function: Callable[[], T]) -> asyncio.Future[T]:
        return self._loop.run_in_executor(self._callers, self.workers.call, function)

"""Runs tasks as soon as their inputs exist: light ones on threads, the rest on workers."""

import asyncio
import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

from lob_pipeline.configuration import flatten
from lob_pipeline.engine.computing import run_work
from lob_pipeline.engine.tasks import Task, Work
from lob_pipeline.engine.workers import ClusterWorkers, Crashed, LocalWorkers, load_libraries
from lob_pipeline.errors import explain
from lob_pipeline.settings import RuntimeSettings
from lob_pipeline.store.failures import Failure, Failures
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result, Results, Slot
from lob_pipeline.store.variants import note_variant
from lob_pipeline.tracking.tracker import Tracker, tracking_uri


class Engine:
    def __init__(self, folder: DataFolder, runtime: RuntimeSettings) -> None:
        self._folder = folder
        self._results = Results(folder)
        self._failures = Failures(folder)
        self._runtime = flatten(runtime.model_dump(), "runtime.")
        self._uri = tracking_uri(folder)
        self.bases: dict[str, str] = {}  # for each symbol whose stale results are retired, what its work is planned on
        self.on_cluster = bool(runtime.scheduler)
        self.workers = (
            ClusterWorkers(runtime.scheduler, runtime.workers, folder.root)
            if self.on_cluster
            else LocalWorkers(runtime.workers)
        )
        self._threads, self._callers = (ThreadPoolExecutor(self.workers.count) for _ in range(2))
        self._closed = False
        self._outcomes: dict[tuple[Slot, str], asyncio.Task[Result]] = {}
        self._tracker_checked: asyncio.Future[None] | None = None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.queued: collections.Counter[str] = collections.Counter()  # tasks to compute, by stage
        self.finished: collections.Counter[str] = collections.Counter()
        self.failed: dict[BaseException, str] = {}  # each fault once, told of the first task that it stopped

    def start(self, task: Task) -> Future[Result]:
        """Begin the task and all that it needs. Starting it again gives the same result."""
        if self._closed:
            raise CancelledError

        async def outcome() -> Result:
            try:
                return await self._outcome(task)
            except Exception as error:  # its partition has failed, even if the fault lay in one of its inputs
                self._record_failure(task, error)
                raise

        return asyncio.run_coroutine_threadsafe(outcome(), self._loop)

    def warm_up(self, libraries: Sequence[str]) -> None:
        """Start the workers now, so that they load these while there is only light work."""
        for _ in range(self.workers.count):
            self._callers.submit(self.workers.call, functools.partial(load_libraries, libraries))

    def drain(self, cancel: bool = False) -> None:
        """Wait for all that has been started, and let go of its results."""

        async def wait_for_all() -> None:
            while pending := [each for each in self._outcomes.values() if not each.done()]:
                if cancel:
                    for each in pending:
                        each.cancel()
                await asyncio.wait(pending)
            await asyncio.gather(*self._outcomes.values(), return_exceptions=True)
            self._outcomes = {
                place: each for place, each in self._outcomes.items() if each.cancelled() or each.exception()
            }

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

    def _outcome(self, task: Task) -> asyncio.Task[Result]:
        if (task.slot, task.key) not in self._outcomes:
            self._outcomes[task.slot, task.key] = self._loop.create_task(self._ensure(task))
        return self._outcomes[task.slot, task.key]

    async def _ensure(self, task: Task) -> Result:
        if result := self._results.intact(task.slot, task.key):
            return result
        self.queued[task.stage.name] += 1
        try:
            pending = {name: [self._outcome(need) for need in needs] for name, needs in task.needs.items()}
            if task.stage.tracked and not self._folder.base:
                await self._check_tracker()
            inputs = {name: [await each for each in group] for name, group in pending.items()}
            return await self._run(self.work(task, inputs), str(task))
        except Exception as error:
            if error not in self.failed:
                self.failed[error] = f"{task}: {explain(error)}"
                self._record_failure(task, error)
            raise
        finally:
            self.finished[task.stage.name] += 1

    def _record_failure(self, task: Task, error: Exception) -> None:
        with contextlib.suppress(OSError):  # the fault may be a full disk
            note_variant(self._folder, task.slot.settings_id, task.variant)
            self._failures.record(Failure(task.slot, task.key, task.arguments, self.failed[error]))

    def work(self, task: Task, inputs: dict[str, list[Result]]) -> Work:
        return Work(
            folder=self._folder,
            stage=task.stage,
            slot=task.slot,
            key=task.key,
            arguments=task.arguments,
            values=task.values,
            facts=task.facts,
            variant=task.variant,
            inputs=inputs,
            runtime=self._runtime,
            tracking_uri=self._uri,
            basis=self.bases.get(task.slot.symbol),
        )

    async def _check_tracker(self) -> None:
        if self._tracker_checked is None:
            self._tracker_checked = self._on_worker(Tracker(self._folder, self._uri).check)
        await self._tracker_checked

    async def _run(self, work: Work, name: str) -> Result:
        # A draft that was left behind may be of the very work that killed the last command.
        if work.stage.light and not self.on_cluster and not self._folder.has_draft(work.key):
            return await self._loop.run_in_executor(self._threads, run_work, work)
        try:
            return await self._on_worker(functools.partial(run_work, work))
        except Crashed as crash:
            work.set_aside = f"{name} is set aside: {crash}"
            return await self._loop.run_in_executor(self._threads, run_work, work)

    def _on_worker[T](self, function: Callable[[], T]) -> asyncio.Future[T]:
        return self._loop.run_in_executor(self._callers, self.workers.call, function)

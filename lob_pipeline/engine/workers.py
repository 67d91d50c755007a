"""Where work runs apart from the command: on processes of this machine, or on a Dask cluster."""

import abc
import contextlib
import functools
import gc
import importlib.metadata
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path

import loky
from loky.process_executor import TerminatedWorkerError

from lob_pipeline.errors import LobError, Unavailable
from lob_pipeline.garbage import collect_less_often
from lob_pipeline.tracking.tracker import MLFLOW_ENVIRONMENT

# One thread a worker fills the cores exactly, and keeps results the same for any number of workers.
WORKER_ENVIRONMENT = {
    **{f"{library}_THREADS": "1" for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")},
    # glibc would hand each batch's buffers back to the system, and fault them in again for the next.
    **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(128 << 20)),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",  # loky would take a large day for a leak, and restart the worker
    **MLFLOW_ENVIRONMENT,
}
_MANY_MODULES = 200
_ATTEMPTS = 3
_CONNECT_SECONDS, _FIRST_WORKER_SECONDS = 10, 120


class Crashed(LobError):
    def __init__(self) -> None:
        super().__init__("it kept crashing its worker, most likely for lack of memory. `--retry` tries it again.")


class Workers(abc.ABC):
    count: int  # calls that can run at once

    @abc.abstractmethod
    def call[T](self, function: Callable[[], T]) -> T:
        """Wait for the result. If its worker dies it is called again, and after a few deaths raises `Crashed`."""

    @abc.abstractmethod
    def close(self) -> None: ...


def _follow_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _start_process(parent: int) -> None:
    collect_less_often()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the command stops its workers itself
    threading.Thread(target=_follow_parent, args=[parent], daemon=True).start()


def load_libraries(names: Sequence[str]) -> None:
    for name in names:
        importlib.import_module(name)


def _in_process[T](function: Callable[[], T]) -> T:
    """A worker loads a library when its work first needs it."""
    loaded = len(sys.modules)
    try:
        return function()
    finally:
        gc.collect(1)  # large arrays can hang on a few objects, which alone would start no collection
        if len(sys.modules) > loaded + _MANY_MODULES:
            gc.freeze()  # each full collection would otherwise walk the million objects of these libraries


class LocalWorkers(Workers):
    """Each process is a pool of its own, because a death breaks a whole pool and would hide whose work caused it."""

    def __init__(self, count: int) -> None:
        self.count = count or loky.cpu_count()
        self._pools: dict[int, loky.ProcessPoolExecutor] = {}
        self._idle: queue.LifoQueue[int] = queue.LifoQueue()
        self._closed, self._lock = False, threading.Lock()
        for number in range(self.count):
            self._idle.put(number)

    def call[T](self, function: Callable[[], T]) -> T:
        number = self._idle.get()
        try:
            for _ in range(_ATTEMPTS):
                try:
                    return self._submit(number, function).result()
                except TerminatedWorkerError:
                    self._pools.pop(number, None)
            raise Crashed
        finally:
            self._idle.put(number)

    def _submit[T](self, number: int, function: Callable[[], T]) -> loky.Future:
        with self._lock:
            if self._closed:
                raise CancelledError
            if number not in self._pools:
                self._pools[number] = loky.ProcessPoolExecutor(
                    1, timeout=120, initializer=_start_process, initargs=[os.getpid()], env=WORKER_ENVIRONMENT
                )
            return self._pools[number].submit(_in_process, function)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for pool in list(self._pools.values()):
            pool.shutdown(kill_workers=True)  # unfinished work is never published, and an orderly exit takes a second


_ONE_AT_A_TIME = threading.Lock()  # trainings seed the process's own random generators


def _on_cluster[T](function: Callable[[], T], root: Path, version: str) -> T:
    import threadpoolctl

    if not root.is_dir():
        raise Unavailable(
            f"A worker of the cluster cannot see {root}. Mount the data folder at that path on every host."
        )
    if version != importlib.metadata.version("lob-pipeline"):
        raise Unavailable(f"A worker of the cluster has another lob_pipeline than {version}. Install it on every host.")
    os.environ.update(WORKER_ENVIRONMENT)
    with _ONE_AT_A_TIME, threadpoolctl.threadpool_limits(1):
        return function()


class ClusterWorkers(Workers):
    """Dask itself moves a dead worker's tasks to another, up to its `allowed-failures`."""

    def __init__(self, address: str, count: int, root: Path) -> None:
        import distributed

        self._address, self._place = address, (root, importlib.metadata.version("lob-pipeline"))
        with contextlib.ExitStack() as stack:
            try:
                self._client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_SECONDS))
                self._client.wait_for_workers(1, _FIRST_WORKER_SECONDS)
            except (OSError, ValueError) as error:
                raise Unavailable(
                    f"No Dask scheduler with a worker answers at {address} ({error}). "
                    "Start them, or empty runtime.scheduler to work on this machine."
                ) from None
            self._connection = stack.pop_all()
        self.count = count or len(self._client.nthreads())  # no more: Dask would blame a death on waiting tasks too

    def call[T](self, function: Callable[[], T]) -> T:
        import distributed

        try:
            return self._client.submit(functools.partial(_on_cluster, function, *self._place), pure=False).result()
        except distributed.KilledWorker:
            raise Crashed from None
        except CancelledError, distributed.client.ClosedClientError:
            raise Unavailable(f"The Dask scheduler at {self._address} has gone. Start it and run again.") from None

    def close(self) -> None:
        self._connection.close()

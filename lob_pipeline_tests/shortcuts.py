"""Spares the test processes from repeating work inside libraries. None of it changes what a library does."""

from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher


def keep_dagsters_engines():
    """Dagster makes a new engine for each connection, and so compiles each query again. An engine holds none open."""
    create_engine, engines = sqlite_event_log.create_engine, {}

    def kept_engine(url, **options):
        if url not in engines:
            engines[url] = create_engine(url, **options)
        return engines[url]

    sqlite_event_log.create_engine = sqlite_run_storage.create_engine = kept_engine


def compile_each_kernel_once(locks):
    """A process waits for one that is compiling the same kernel, and then finds it in the cache."""
    compile_kernel = Dispatcher.compile

    def in_turn(kernel, signature):
        name = f"{kernel.py_func.__module__}.{kernel.py_func.__name__}"
        if not name.startswith("lob_pipeline."):
            return compile_kernel(kernel, signature)
        with global_compiler_lock, FileLock(locks / name, is_singleton=True):
            return compile_kernel(kernel, signature)

    Dispatcher.compile = in_turn

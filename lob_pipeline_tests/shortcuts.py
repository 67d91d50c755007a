"""Spares the tests' own processes work that they would repeat hundreds of times. Those that they start do it all."""

import re

from alembic.script import ScriptDirectory
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from lob_pipeline.store.views import catalog


def keep_dagsters_engines():
    """Dagster makes a new engine for each connection, and so compiles each query again. An engine holds none open."""
    create_engine, engines = sqlite_event_log.create_engine, {}

    def kept_engine(url, **options):
        if url not in engines:
            engines[url] = create_engine(url, **options)
        return engines[url]

    sqlite_event_log.create_engine = sqlite_run_storage.create_engine = kept_engine


def read_migrations_once():
    """Dagster and MLflow load all their migration scripts whenever they open or create a database."""
    read, known = ScriptDirectory.from_config, {}

    def remembered(config):
        place = config.get_main_option("script_location")
        if place not in known:
            known[place] = read(config)
        return known[place]

    ScriptDirectory.from_config = staticmethod(remembered)


def leave_out_column_comments():
    """They are most of the cost of a new or copied folder's lob.duckdb. test_faults.py finds them in a real one."""
    execute = catalog._execute
    catalog._execute = lambda database, script: execute(database, re.sub("(?m)^COMMENT ON COLUMN .*", "", script))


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

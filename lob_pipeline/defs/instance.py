"""The Dagster instance inside a data folder, which the CLI and the UI share."""

import contextlib
import functools
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from lob_pipeline.defs.event_log import EventLog
from lob_pipeline.defs.orphans import UNFINISHED, fail_run
from lob_pipeline.defs.record import Recorder
from lob_pipeline.stages.chain import ASSETS
from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.upgrade.opening import dagster_is_behind, note_dagster_is_upgraded

_DAGSTER_YAML = """\
telemetry:
  enabled: false
compute_logs:  # steps print nothing, and capturing their output starts four processes for each
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1  # one run already fills the cores
"""


@functools.cache
def _link_to(path: Path) -> tempfile.TemporaryDirectory:
    holder = tempfile.TemporaryDirectory(prefix="lob-")
    Path(holder.name, "dagster").symlink_to(path)
    return holder


def dagster_home(path: Path) -> str:
    """Dagster puts the path into a URL as it is, so one with the marks of a URL is reached through a link."""
    return f"{_link_to(path).name}/dagster" if {"?", "%"} & {*str(path)} else str(path)


def open_instance(folder: DataFolder) -> dg.DagsterInstance:
    with folder.scratch("dagster") as scratch:  # two first uses at once would both create its tables
        if not folder.dagster.exists():  # made aside: Dagster cannot open databases whose creation was interrupted
            (scratch / "dagster.yaml").write_text(_DAGSTER_YAML)
            with dg.DagsterInstance.from_config(dagster_home(scratch)) as new:
                _ = new.run_storage, new.event_log_storage, new.schedule_storage
            scratch.rename(folder.dagster)
        elif not (folder.dagster / "dagster.yaml").exists():
            write_atomically(folder.dagster / "dagster.yaml", _DAGSTER_YAML)
        instance = dg.DagsterInstance.from_config(dagster_home(folder.dagster))
        if dagster_is_behind(folder):
            _record_afresh(instance, folder)
        return instance


def _record_afresh(instance: dg.DagsterInstance, folder: DataFolder) -> None:
    """Format 1 marked partitions green whatever the store held. Its runs stay in the history."""
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)):
        if "lob/holder" in run.tags:
            fail_run(instance, run)
    EventLog(instance).clear(map(dg.AssetKey, ASSETS))
    Recorder(instance, folder).record(Imports(folder).symbols())
    note_dagster_is_upgraded(folder)


@contextlib.contextmanager
def kept_open(folder: DataFolder) -> Iterator[None]:
    """Dagster opens its SQLite index for each event, and the last connection to close rewrites the file.

    An idle connection beside it makes each event several times as quick.
    """
    index = folder.dagster / "history" / "runs" / "index.db"
    with contextlib.closing(sqlite3.connect(index if index.exists() else ":memory:")) as connection:
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield

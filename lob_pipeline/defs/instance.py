"""The Dagster instance inside a data folder, which the CLI and the UI share."""

import dagster as dg

from lob_pipeline.store.folder import DataFolder, write_atomically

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


def open_instance(folder: DataFolder) -> dg.DagsterInstance:
    with folder.scratch("dagster") as scratch:  # two first uses at once would both create its tables
        if not folder.dagster.exists():  # made aside: Dagster cannot open databases whose creation was interrupted
            (scratch / "dagster.yaml").write_text(_DAGSTER_YAML)
            with dg.DagsterInstance.from_config(str(scratch)) as new:
                _ = new.run_storage, new.event_log_storage, new.schedule_storage
            scratch.rename(folder.dagster)
        elif not (folder.dagster / "dagster.yaml").exists():
            write_atomically(folder.dagster / "dagster.yaml", _DAGSTER_YAML)
        return dg.DagsterInstance.from_config(str(folder.dagster))

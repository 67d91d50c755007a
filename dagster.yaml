# For `dagster dev` in this checkout (.env makes it DAGSTER_HOME). It shares ./data/dagster with `lob`.
storage:
  sqlite:
    base_dir: data/dagster
local_artifact_storage:
  module: dagster.core.storage.root
  class: LocalArtifactStorage
  config:
    base_dir: data/dagster
compute_logs:  # steps print nothing, and capturing their output starts four processes for each
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1  # one run already fills the cores

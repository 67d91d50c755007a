# For `dagster dev` in this checkout (.env makes it DAGSTER_HOME). It shares ./data/dagster with `lob`.
storage:
  sqlite:
    base_dir: data/dagster
local_artifact_storage:
  module: dagster.core.storage.root
  class: LocalArtifactStorage
  config:
    base_dir: data/dagster
compute_logs:
  module: dagster.core.storage.local_compute_log_manager
  class: LocalComputeLogManager
  config:
    base_dir: data/dagster/storage
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1  # one run already fills the cores

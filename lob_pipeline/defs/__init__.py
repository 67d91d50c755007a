"""Dagster's view of the pipeline: assets derived from the stages, and events derived from the store."""

import warnings

# Both are needed: range runs are the only quick way through many partitions, and checks must be by partition.
warnings.filterwarnings("ignore", "Parameter `backfill_policy` of .* is currently in beta")
warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec is currently in preview")
warnings.filterwarnings("ignore", "Parameter `owners` of initializer")  # Dagster passes it to itself

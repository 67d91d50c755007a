"""Dagster assets, partitions and resources."""

import warnings

# Range backfills are the only quick way through many partitions; the notice would repeat for every asset.
warnings.filterwarnings("ignore", "Parameter `backfill_policy` of function `asset` is currently in beta")
warnings.filterwarnings("ignore", "Parameter `owners` of initializer")  # Dagster passes it to itself

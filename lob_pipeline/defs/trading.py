"""From ticks to backtested policies. Between retraining dates, a partition uses the fold in force."""

from lob_pipeline.defs.factory import chain_asset

trading_fold = chain_asset(
    "trading_fold",
    ["snapshots"],
    {"parquet"},
    "One row per day of the chronological split into training, validation and test ticks.",
)
segments = chain_asset(
    "segments",
    ["trading_fold", "ticks"],
    {"parquet"},
    "One row per training segment: the stretches of each training day in which the mid moved most.",
)
ppo_policies = chain_asset(
    "ppo_policies",
    ["segments"],
    {"pytorch", "mlflow"},
    "One PPO policy per state and seed, at the checkpoint that earned most on validation data.",
)
backtests = chain_asset(
    "backtests",
    ["ppo_policies"],
    {"parquet", "duckdb"},
    "One row per policy, fill model and test day, with every trade recorded.",
)

"""From snapshots to scored recreation models. Between retraining dates, a partition uses the fold in force."""

from lob_pipeline.defs.factory import chain_asset
from lob_pipeline.market.lobster import SIDES

recreation_fold = chain_asset(
    "recreation_fold",
    ["snapshots"],
    {"parquet"},
    "One row per day of the chronological split into training, validation and test snapshots.",
)
standardized_snapshots = chain_asset(
    "standardized_snapshots",
    ["recreation_fold"],
    {"parquet"},
    "One row per snapshot of the fold, as z-scores under the training part's time-weighted statistics.",
)
windows = chain_asset(
    "windows",
    ["standardized_snapshots"],
    {"parquet"},
    "One row per rolling window of the fold, as the index of its last snapshot.",
)
models = [
    chain_asset(
        f"{side}_models",
        ["windows"],
        {"pytorch", "mlflow"},
        f"One model of the {side} side's levels 2 to 5 per name and seed: LOBRM, baselines and floors.",
    )
    for side in SIDES
]
recreation_scores = chain_asset(
    "recreation_scores",
    [f"{side}_models" for side in SIDES],
    {"parquet", "duckdb"},
    "One row per side, model, split and seed, with the predictions behind it, also by level and hour.",
)

"""From snapshots to scored recreation models. Between retraining dates, a partition uses the fold in force."""

import datetime as dt

import dagster as dg

from lob_pipeline.defs.factory import chain_asset
from lob_pipeline.defs.metadata import describe
from lob_pipeline.defs.partitions import DAYS, PARTITIONS_IN_A_RUN
from lob_pipeline.market.schema import SIDES
from lob_pipeline.pipeline.pipeline import Pipeline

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
champions = chain_asset(
    "champions",
    [f"{side}_models" for side in SIDES],
    {"mlflow"},
    "One registered pyfunc per model, with 80% intervals, and each side's best on validation named champion.",
)
recreated_book = chain_asset(
    "recreated_book",
    ["champions", "pooled_model", "ticks"],
    {"parquet", "duckdb"},
    "One row per quote change of a day without depth: five levels, by the models that were current then.",
)


@dg.asset(
    partitions_def=DAYS,
    deps=["snapshots"],
    group_name="recreation",
    kinds={"xgboost", "mlflow"},
    backfill_policy=dg.BackfillPolicy.multi_run(PARTITIONS_IN_A_RUN),
    required_resource_keys={"pipeline"},
)
def pooled_model(context: dg.AssetExecutionContext) -> None:
    """One ladder model per side, over the latest folds of `recreation.pooled_symbols`, for symbols without depth."""
    pipeline: Pipeline = context.resources.pipeline
    for key in context.partition_keys:
        outcome = pipeline.pooled_models(dt.date.fromisoformat(key))
        if outcome.failures:
            raise dg.Failure("\n".join(outcome.failures.values())) from next(iter(outcome.failures))
        context.add_asset_metadata(describe(pipeline, outcome), partition_key=key)

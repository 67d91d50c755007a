"""From the inbox to snapshots."""

import dagster as dg

from lob_pipeline.defs.factory import chain_asset
from lob_pipeline.defs.partitions import register_symbols
from lob_pipeline.stages.pipeline import Pipeline


@dg.asset(group_name="market", kinds={"parquet"}, required_resource_keys={"pipeline"})
def lobster_files(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """An uncleaned Parquet copy of each LOBSTER file in the inbox. Materialize it to register new symbols."""
    pipeline: Pipeline = context.resources.pipeline
    report = pipeline.imports.run([pipeline.folder.raw])
    register_symbols(context.instance, pipeline.imports.symbols())
    for error in report.errors:
        context.log.error(error)
    counts = {"imported": report.imported, "unchanged": report.unchanged, "symbol_days": len(report.days)}
    return dg.MaterializeResult(metadata={**counts, "errors": "\n".join(report.errors) or "none"})


ticks = chain_asset(
    "ticks",
    ["lobster_files"],
    {"parquet"},
    "One row per book update in the kept hours, without halts or crossed, locked or one-sided books.",
)
snapshots = chain_asset(
    "snapshots", ["ticks"], {"parquet"}, "One row per trade time: the five-level book and the trade."
)

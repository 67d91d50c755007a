"""From the inbox to snapshots."""

from collections.abc import Sequence

import dagster as dg

from lob_pipeline.defs.factory import chain_asset
from lob_pipeline.defs.partitions import register_symbols
from lob_pipeline.stages.pipeline import Pipeline
from lob_pipeline.store.imports import ImportReport


def _import_metadata(report: ImportReport) -> dict[str, int | str]:
    counts = {"imported": report.imported, "unchanged": report.unchanged, "symbol_days": len(report.days)}
    return {**counts, "errors": "\n".join(report.errors) or "none"}


@dg.asset(group_name="market", kinds={"parquet"}, required_resource_keys={"pipeline"})
def lobster_files(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """An uncleaned Parquet copy of each LOBSTER file in the inbox. Materialize it to register new symbols."""
    pipeline: Pipeline = context.resources.pipeline
    report = pipeline.import_files([pipeline.folder.raw])
    register_symbols(context.instance, pipeline.imports.symbols())
    for error in report.errors:
        context.log.error(error)
    return dg.MaterializeResult(metadata=_import_metadata(report))


def record_import(instance: dg.DagsterInstance, report: ImportReport, symbols: Sequence[str]) -> None:
    """For an import that was made outside that asset."""
    register_symbols(instance, symbols)
    if report.imported:
        instance.report_runless_asset_event(
            dg.AssetMaterialization(lobster_files.key, metadata=_import_metadata(report))
        )


ticks = chain_asset(
    "ticks",
    ["lobster_files"],
    {"parquet"},
    "One row per book update in the kept hours, without halts or crossed, locked or one-sided books.",
)
snapshots = chain_asset(
    "snapshots", ["ticks"], {"parquet"}, "One row per trade time: the five-level book and the trade."
)

"""From the inbox to snapshots."""

from collections.abc import Sequence

import dagster as dg

from lob_pipeline.defs.factory import chain_asset
from lob_pipeline.defs.partitions import SYMBOLS_NAME
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.store.imports.importing import ImportReport

# Not materializable: with an unpartitioned root among them, "Materialize all" would offer no choice of dates.
lobster_files = dg.AssetSpec(
    "lobster_files",
    group_name="market",
    kinds={"parquet"},
    description="An uncleaned Parquet copy of each LOBSTER file. The job `import_inbox` registers new symbols.",
)


def record_import(instance: dg.DagsterInstance, report: ImportReport, symbols: Sequence[str]) -> None:
    instance.add_dynamic_partitions(SYMBOLS_NAME, list(symbols))
    if report.imported:
        counts = {"imported": report.imported, "unchanged": report.unchanged, "symbol_days": len(report.days)}
        metadata: dict[str, int | str] = {**counts, "errors": "\n".join(report.errors) or "none"}
        instance.report_runless_asset_event(dg.AssetMaterialization(lobster_files.key, metadata=metadata))


def import_and_record(pipeline: Pipeline, instance: dg.DagsterInstance) -> ImportReport:
    report = pipeline.import_files([pipeline.folder.raw])
    record_import(instance, report, pipeline.imports.symbols())
    return report


ticks = chain_asset(
    "ticks",
    ["lobster_files"],
    {"parquet"},
    "One row per book update in the kept hours, without halts or crossed, locked or one-sided books.",
)
snapshots = chain_asset(
    "snapshots", ["ticks"], {"parquet"}, "One row per trade time: the five-level book and the trade."
)

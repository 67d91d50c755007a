"""The assets. As with a dbt project, one step stands for them all, and hands the chosen partitions to the engine."""

from collections.abc import Iterator, Sequence

import dagster as dg

from lob_pipeline.defs.executing import recording
from lob_pipeline.defs.partition_events import INBOX, code_version, dependencies
from lob_pipeline.defs.partitions import PARTITIONS_IN_A_RUN, keys_of_run, parse_key, partitions_of
from lob_pipeline.defs.resources import PipelineResource
from lob_pipeline.pipeline.checks import CHECKS
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.updating import Request, Update
from lob_pipeline.stages.chain import ASSETS, POOLED_MODEL, Asset

# Not materializable: with an unpartitioned root among them, "Materialize all" would offer no choice of dates.
lobster_files = dg.AssetSpec(
    INBOX,
    group_name="market",
    kinds={"parquet"},
    description="An uncleaned Parquet copy of each LOBSTER file. The job `import_inbox` registers new days.",
)


def _spec(asset: Asset) -> dg.AssetSpec:
    return dg.AssetSpec(
        asset.name,
        deps=dependencies(asset.name),
        description=asset.description,
        group_name=asset.group,
        kinds=set(asset.kinds),
        code_version=code_version(asset),
        partitions_def=partitions_of(asset),
        skippable=True,
    )


def _check_specs(asset: Asset) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.name, asset=asset.name, description=check.description, partitions_def=partitions_of(asset)
        )
        for check in CHECKS.get(asset.name, ())
    ]


def _is_own(pipeline: Pipeline, asset: Asset, symbol: str) -> bool:
    """Whether the run makes the folder's own result, and not a variant."""
    plan = pipeline.plan(symbol)
    return asset.settings_id(plan) == asset.settings_id(plan.own)


def _materializing(name: str, assets: Sequence[Asset]) -> dg.AssetsDefinition:
    """A fold reads earlier days too, but depends only on its own partition here: the engine brings those days up to
    date itself. A look-back mapping would make every backfill spill past its last day.
    """

    @dg.multi_asset(
        name=name,
        specs=[_spec(asset) for asset in assets],
        check_specs=[spec for asset in assets for spec in _check_specs(asset)],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.multi_run(PARTITIONS_IN_A_RUN),
    )
    def materialize(context: dg.AssetExecutionContext, pipeline: PipelineResource) -> Iterator[dg.MaterializeResult]:
        chosen = [asset for asset in assets if dg.AssetKey(asset.name) in context.selected_asset_keys]
        days = {key: parse_key(key) for key in keys_of_run(context, partitions_of(assets[0]))}
        update = Update(pipeline.open(), Request())
        selected = {
            (asset.name, key)
            for asset in chosen
            for key, (symbol, _) in days.items()
            if _is_own(update.pipeline, asset, symbol)
        }
        with recording(context.op_execution_context, update, selected) as recorder:
            if ASSETS["ticks"] in chosen:
                update.import_files()
            update.run_partitions(chosen, list(days.values()))
        causes = [recorder.causes[partition] for partition in sorted(selected & recorder.causes.keys())]
        if problems := dict.fromkeys([*causes, *update.pipeline.engine.failed.values()]):
            raise dg.Failure("\n".join(problems))
        yield from ()  # the recorder has reported each partition that has a result

    return materialize


symbol_days = _materializing("materialize", [asset for asset in ASSETS.values() if asset is not POOLED_MODEL])
pooled_model = _materializing("materialize_pooled_model", [POOLED_MODEL])

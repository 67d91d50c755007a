"""Makes the partitioned asset for one link of the chain."""

from collections.abc import Sequence

import dagster as dg

from lob_pipeline.defs.metadata import describe
from lob_pipeline.defs.partitions import SYMBOL_DAYS, parse_key
from lob_pipeline.errors import explain
from lob_pipeline.stages.chain import CHAIN
from lob_pipeline.stages.pipeline import WORK, Pipeline

PARTITIONS_IN_A_RUN = 250


def _start_run(context: dg.AssetExecutionContext, pipeline: Pipeline) -> None:
    """Dagster takes a run's assets one at a time, so the first of them starts the work of all."""
    selected = {key.path[-1] for key in context.job_def.asset_layer.selected_asset_keys}
    partitions = [parse_key(key) for key in context.partition_keys]
    pipeline.start([asset for asset in WORK if asset in selected], partitions)


def chain_asset(name: str, deps: Sequence[str], kinds: set[str], description: str) -> dg.AssetsDefinition:
    """A fold reads earlier days too, but depends only on its own partition here: it brings those days up to
    date itself. A look-back mapping would make every backfill spill past its last day.
    """

    @dg.asset(
        name=name,
        description=description,
        deps=deps,
        kinds=kinds,
        group_name=next(group for group, assets in CHAIN.items() if name in assets),
        partitions_def=SYMBOL_DAYS,
        backfill_policy=dg.BackfillPolicy.multi_run(PARTITIONS_IN_A_RUN),
        required_resource_keys={"pipeline"},
    )
    def materialize(context: dg.AssetExecutionContext) -> None:
        pipeline: Pipeline = context.resources.pipeline
        failures: dict[str, BaseException] = {}
        try:
            _start_run(context, pipeline)
            for key in context.partition_keys:
                outcome = pipeline.finish(name, *parse_key(key))
                failures |= {f"{step}: {explain(error)}": error for step, error in outcome.failures}
                context.add_asset_metadata(describe(pipeline, outcome), partition_key=key)
        except dg.DagsterExecutionInterruptedError:
            pipeline.engine.close()  # Dagster would go on to wait for the run's other assets
            raise
        if failures:
            raise dg.Failure("\n".join(failures)) from next(iter(failures.values()))

    return materialize

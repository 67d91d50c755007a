"""Makes the partitioned asset for one link of the chain."""

from collections.abc import Iterator, Sequence
from typing import NoReturn

import dagster as dg

from lob_pipeline.defs.checks import check_results, check_specs
from lob_pipeline.defs.metadata import describe
from lob_pipeline.defs.partitions import PARTITIONS_IN_A_RUN, SYMBOL_DAYS, parse_key
from lob_pipeline.pipeline.checks import CHECKS
from lob_pipeline.pipeline.pipeline import WORK, Outcome, Pipeline
from lob_pipeline.stages.chain import CHAIN


def _start_run(context: dg.AssetExecutionContext, pipeline: Pipeline) -> None:
    """Dagster takes a run's assets one at a time, so the first of them starts the work of all."""
    selected = {key.path[-1] for key in context.job_def.asset_layer.selected_asset_keys}
    partitions = [parse_key(key) for key in context.partition_keys]
    pipeline.start([asset for asset in WORK if asset in selected], partitions)


def _fail(context: dg.AssetExecutionContext, pipeline: Pipeline, outcomes: dict[str, Outcome]) -> NoReturn:
    """The other days' work is finished and recorded first, because a failed step fails all its partitions."""
    pipeline.engine.drain()
    failures: dict[BaseException, str] = {}
    for key, outcome in outcomes.items():
        failures |= outcome.failures
        if not outcome.failures:
            metadata = describe(pipeline, outcome)
            context.log_event(dg.AssetMaterialization(context.asset_key, partition=key, metadata=metadata))
    raise dg.Failure("\n".join(failures.values())) from next(iter(failures))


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
        check_specs=check_specs(name),
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        pipeline: Pipeline = context.resources.pipeline
        try:
            _start_run(context, pipeline)
            outcomes = {key: pipeline.finish(name, *parse_key(key)) for key in context.partition_keys}
            if any(outcome.failures for outcome in outcomes.values()):
                _fail(context, pipeline, outcomes)
        except dg.DagsterExecutionInterruptedError:
            pipeline.engine.close()  # Dagster would go on to wait for the run's other assets
            raise
        faults = {}
        for key, outcome in outcomes.items():
            metadata = describe(pipeline, outcome)
            if outcome.results:
                plan = pipeline.plan(parse_key(key)[0])
                faults[key] = {check.name: check.fault(plan, outcome.results) for check in CHECKS.get(name, ())}
                metadata |= {f"check {check}": fault for check, fault in faults[key].items() if fault}
            context.add_asset_metadata(metadata, partition_key=key)
        yield dg.MaterializeResult(check_results=list(check_results(name, faults)))

    return materialize

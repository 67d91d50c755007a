"""Materializes the assets in this process, so that they share its workers. The runs show in the UI like any other."""

import datetime as dt
import itertools
import json
from collections.abc import Mapping, Sequence

import dagster as dg

from lob_pipeline.defs import market, recreation, studies, trading
from lob_pipeline.defs.orphans import holder_tags
from lob_pipeline.defs.partitions import PARTITIONS_IN_A_RUN, range_tags
from lob_pipeline.errors import LobError
from lob_pipeline.market import calendar
from lob_pipeline.pipeline.pipeline import Days, Pipeline

ASSETS = {
    asset.key.path[-1]: asset
    for asset in dg.load_assets_from_modules([market, recreation, studies, trading])
    if isinstance(asset, dg.AssetsDefinition)
}
_BRIDGED_DAYS = 2  # a day with nothing to do costs less than a further run


def recorded_partitions(instance: dg.DagsterInstance, assets: Sequence[str]) -> set[str]:
    return set.intersection(*(instance.get_materialized_partitions(dg.AssetKey(asset)) for asset in assets))


def materialize(
    pipeline: Pipeline, instance: dg.DagsterInstance, assets: Sequence[str], days: Days, tags: Mapping[str, str]
) -> int:
    """Returns the number of runs. A failure of the work itself is left in the engine, so that other runs go on."""
    configuration, runs = pipeline.configuration, 0
    tags = {**tags, "lob/preset": configuration.preset, "lob/overrides": json.dumps(configuration.overrides)}

    def run(symbol: str, first: dt.date, last: dt.date) -> bool:
        nonlocal runs
        runs += 1
        return _run(
            pipeline, instance, assets, {**tags, **holder_tags(pipeline.folder), **range_tags(symbol, first, last)}
        )

    for symbol, own in itertools.groupby(days, lambda day: day[0]):
        for first, last in calendar.spans((date for _, date in own), _BRIDGED_DAYS, PARTITIONS_IN_A_RUN):
            if not run(symbol, first, last):  # a failure has marked all of the run's days, so the sound ones go again
                dates = calendar.trading_days(first, last)
                sound = [date for date in dates if not pipeline.has_failed(assets, symbol, date)]
                for span in calendar.spans(date for date in sound if date in pipeline.plan(symbol).imported):
                    run(symbol, *span)
    return runs


def _run(pipeline: Pipeline, instance: dg.DagsterInstance, assets: Sequence[str], tags: dict[str, str]) -> bool:
    result = dg.materialize(
        [ASSETS[name] for name in assets],
        instance=instance,
        resources={"pipeline": pipeline},
        tags=tags,
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        raise_on_error=False,
    )
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    if any(error and "Interrupt" in str(error.cls_name) for error in errors):  # Dagster turns Ctrl-C into a failed step
        raise KeyboardInterrupt
    if not result.success and not pipeline.engine.failed:
        cause = next((error.to_string().strip().splitlines()[-1] for error in errors if error), "")
        raise LobError(f"Dagster's run {result.run_id} failed. {cause} `lob ui` shows more.")
    return result.success

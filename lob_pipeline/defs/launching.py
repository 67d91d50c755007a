"""Materializes the assets in this process, for the CLI. The runs show in the UI like any other."""

import datetime as dt
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import dagster as dg

from lob_pipeline.defs import market, recreation, studies, trading
from lob_pipeline.defs.partitions import date_ranges, partition_key, range_tags
from lob_pipeline.errors import LobError
from lob_pipeline.stages.pipeline import Pipeline

ASSETS = {
    asset.key.path[-1]: asset
    for asset in dg.load_assets_from_modules([market, recreation, studies, trading])
    if isinstance(asset, dg.AssetsDefinition)
}


@dataclass(frozen=True)
class Launch:
    assets: tuple[str, ...]
    symbol: str
    first: dt.date
    last: dt.date


def plan_launches(
    pipeline: Pipeline,
    instance: dg.DagsterInstance,
    assets: Sequence[str],
    days: Iterable[tuple[str, dt.date]],
) -> list[Launch]:
    """Runs for those days that are not current, or that Dagster has no record of."""
    recorded = set.intersection(*(instance.get_materialized_partitions(dg.AssetKey(asset)) for asset in assets))
    due: dict[str, list[dt.date]] = {}
    for symbol, date in days:
        if partition_key(symbol, date) not in recorded or not pipeline.is_current(assets, symbol, date):
            due.setdefault(symbol, []).append(date)
    return [Launch(tuple(assets), symbol, *dates) for symbol in due for dates in date_ranges(due[symbol])]


def materialize(pipeline: Pipeline, instance: dg.DagsterInstance, launch: Launch) -> None:
    """A failure of the work itself is left for `pipeline.failures` to report, so that other runs go on."""
    configuration = pipeline.configuration
    tags = {"lob/preset": configuration.preset, "lob/overrides": json.dumps(configuration.overrides)}
    result = dg.materialize(
        [ASSETS[name] for name in launch.assets],
        instance=instance,
        resources={"pipeline": pipeline},
        tags=tags | range_tags(launch.symbol, launch.first, launch.last),
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        raise_on_error=False,
    )
    for event in result.get_step_failure_events():
        error = event.step_failure_data.error
        if error and "Interrupt" in str(error.cls_name):  # Dagster turns Ctrl-C into a failed step
            raise KeyboardInterrupt
    if not result.success and not pipeline.failures():
        raise LobError(f"Dagster's run {result.run_id} for {launch.symbol} failed. `lob ui` shows why.")

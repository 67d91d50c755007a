"""Removes runs from Dagster's history."""

import datetime as dt
from collections.abc import Collection

import dagster as dg

from lob_pipeline.defs.event_log import EventLog

DAYS_KEPT = 30


def old_runs(instance: dg.DagsterInstance) -> list[str]:
    """The finished ones that are older than `DAYS_KEPT`, unless a partition's colour comes from them."""
    before = dt.datetime.now(dt.UTC) - dt.timedelta(DAYS_KEPT)
    runs = instance.get_runs(dg.RunsFilter(updated_before=before))
    shown = EventLog(instance).runs_behind_partitions()
    return [run.run_id for run in runs if run.is_finished and run.run_id not in shown]


def runs_of_symbols(instance: dg.DagsterInstance, symbols: Collection[str]) -> list[str]:
    """The finished ones that were about one of these symbols alone."""
    runs = instance.get_runs(dg.RunsFilter(tags={"symbols": list(symbols)})) if symbols else []
    return [run.run_id for run in runs if run.is_finished]

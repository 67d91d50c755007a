"""Running unattended: what starts a catch-up, and the sensor that keeps Dagster's record true in between."""

import dagster as dg

from lob_pipeline.configuration import Configuration, digest
from lob_pipeline.defs.jobs import BASIS_TAG, catch_up
from lob_pipeline.defs.orphans import fail_orphans, was_killed
from lob_pipeline.defs.record import Recorder
from lob_pipeline.engine.plan import Plans
from lob_pipeline.formats.sources import find_sources
from lob_pipeline.market.units import US_STOCK
from lob_pipeline.pipeline.staleness import folder_basis
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.upgrade.opening import open_folder

_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING]
_SECONDS_A_TICK = 2
_SECONDS_AFTER_A_CHANGE = 30  # Dagster gives up on a tick after 60


def _configuration() -> Configuration:
    return Configuration.load(DataFolder.at().settings_file)


@dg.schedule(
    job=catch_up, cron_schedule=_configuration().settings().runtime.schedule, execution_timezone=US_STOCK.timezone
)
def daily(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Catches up once a day, at `runtime.schedule`."""
    is_waiting = context.instance.get_runs_count(dg.RunsFilter(job_name=catch_up.name, statuses=_WAITING))
    return dg.SkipReason("A catch-up is about to start.") if is_waiting else dg.RunRequest()


@dg.sensor(job=catch_up, minimum_interval_seconds=15)
def on_arrival(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Catches up as soon as a day's files are new and have stopped growing, lob.toml has changed, or after a kill."""
    folder = open_folder()
    configuration = _configuration()
    latest = next(iter(context.instance.get_runs(dg.RunsFilter(job_name=catch_up.name), limit=1)), None)
    if latest and not latest.is_finished:
        return dg.SkipReason("A catch-up is under way.")
    if latest and was_killed(latest):
        return dg.RunRequest(run_key=f"after {latest.run_id}")
    quiet_seconds = configuration.settings().runtime.quiet_seconds
    ready, waiting = Imports(folder).changed(find_sources([folder.raw])[0], quiet_seconds)
    # Something else, such as the start of `lob ui`, may have imported days since.
    plans = Plans(folder)
    basis = folder_basis(plans, configuration)
    seen = latest and latest.tags.get(BASIS_TAG)
    if ready or (plans.symbols() and seen != basis):
        # With the last run in the key, a setting that is changed back starts a run too. One that failed before it
        # saw the files has no tag, and is not started over and over.
        return dg.RunRequest(run_key=digest([sorted(ready.items()), basis, seen and latest and latest.run_id]))
    return dg.SkipReason(f"Nothing new is ready. Files that are still being written: {len(waiting)}.")


@dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def follow_store(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Keeps the partitions' colours true between runs, and fails the runs of killed processes. It computes nothing."""
    folder = open_folder()
    killed = fail_orphans(context.instance, folder)
    left = Recorder(context.instance, folder).record_due(_SECONDS_A_TICK, _SECONDS_AFTER_A_CHANGE)
    return dg.SkipReason(f"Runs that had lost their process: {killed}. Symbols left for a later tick: {left}.")

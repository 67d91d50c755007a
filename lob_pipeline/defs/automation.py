"""Running unattended: the job that catches up with the inbox, and what starts it."""

import dagster as dg

from lob_pipeline.configuration import Configuration, digest
from lob_pipeline.defs.market import import_and_record
from lob_pipeline.defs.orphans import KILLED_TAG, fail_orphans
from lob_pipeline.defs.session import Request, Session
from lob_pipeline.formats.lobster.sources import find_sources
from lob_pipeline.market import calendar
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.settings import RuntimeSettings
from lob_pipeline.stages.market.folds import BRANCHES
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports

_DAYS_TAG = "lob/days"
_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING]


def _runtime() -> RuntimeSettings:
    return Configuration.load(DataFolder.at().settings_file).settings().runtime


@dg.op(required_resource_keys={"pipeline"})
def import_files(context: dg.OpExecutionContext) -> None:
    if errors := import_and_record(context.resources.pipeline, context.instance).errors:
        raise dg.Failure("\n".join(errors))


@dg.job(description="Imports the inbox and registers its symbols as partitions. It trains nothing.")
def import_inbox() -> None:
    import_files()


@dg.op(required_resource_keys={"pipeline"})
def import_and_materialize(context: dg.OpExecutionContext) -> None:
    """Which partitions are due is known only after the import, which is too slow for a schedule's own tick."""
    pipeline: Pipeline = context.resources.pipeline
    request = Request([], BRANCHES, first=calendar.FIRST_DATE, quiet_seconds=pipeline.settings.runtime.quiet_seconds)
    session = Session(pipeline, request, {"lob/catch_up": context.run.run_id})
    session.ingest(context.instance)
    context.instance.add_run_tags(context.run.run_id, {_DAYS_TAG: pipeline.plans.fingerprint()})
    session.run_branches()
    report = session.report
    context.log.info(
        f"Files imported: {report.imported}. Left because they are still being written: {len(report.waiting)}. "
        f"Runs that materialized what was due: {session.launched}."
    )
    if problems := [*report.errors, *pipeline.engine.failed.values()]:
        raise dg.Failure("\n".join(problems))


@dg.job(description="Brings every day that is new, changed or missed through the chain, for every symbol.")
def catch_up() -> None:
    import_and_materialize()


@dg.schedule(job=catch_up, cron_schedule=_runtime().schedule, execution_timezone=calendar.TIMEZONE)
def daily(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Catches up once a day, at `runtime.schedule`."""
    is_waiting = context.instance.get_runs_count(dg.RunsFilter(job_name=catch_up.name, statuses=_WAITING))
    return dg.SkipReason("A catch-up is about to start.") if is_waiting else dg.RunRequest()


@dg.sensor(job=catch_up, minimum_interval_seconds=15)
def on_arrival(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Catches up as soon as a day is new or changed, and its files have stopped growing; and after a kill."""
    folder = DataFolder.open()
    latest = next(iter(context.instance.get_runs(dg.RunsFilter(job_name=catch_up.name), limit=1)), None)
    if latest and not latest.is_finished:
        return dg.SkipReason("A catch-up is under way.")
    if latest and KILLED_TAG in latest.tags:
        return dg.RunRequest(run_key=f"after {latest.run_id}")
    imports = Imports(folder)
    ready, waiting = imports.changed(find_sources([folder.raw])[0], _runtime().quiet_seconds)
    # Something else, such as the start of `lob ui`, may have imported days since.
    days = imports.fingerprint()
    if ready or (imports.symbols() and not (latest and latest.tags.get(_DAYS_TAG) == days)):
        return dg.RunRequest(run_key=digest([sorted(ready.items()), days]))
    return dg.SkipReason(f"Nothing new is ready. Files that are still being written: {len(waiting)}.")


@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def killed_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks the runs of killed processes as failed, so that the queue moves on."""
    return dg.SkipReason(f"Runs that had lost their process: {fail_orphans(context.instance, DataFolder.open())}.")

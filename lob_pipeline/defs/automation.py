"""Running unattended: the job that catches up with the inbox, and what starts it."""

import dagster as dg

from lob_pipeline.configuration import Configuration, digest
from lob_pipeline.defs.market import import_and_record
from lob_pipeline.defs.orphans import KILLED_TAG, fail_orphans
from lob_pipeline.defs.session import Request, Session
from lob_pipeline.market import calendar
from lob_pipeline.market.sources import find_sources
from lob_pipeline.settings import RuntimeSettings
from lob_pipeline.stages.folds import BRANCHES
from lob_pipeline.stages.pipeline import Pipeline
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports import Imports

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
    session.run_branches()
    report = session.report
    context.log.info(
        f"Imported {report.imported} files, left {len(report.waiting)} that are still being written, "
        f"and materialized what was due in {session.launched} runs."
    )
    if problems := [*report.errors, *pipeline.engine.failed.values()]:
        raise dg.Failure("\n".join(problems))


@dg.job(description="Brings every day that is new, changed or missed through the chain, for every symbol.")
def catch_up() -> None:
    import_and_materialize()


def _is_waiting(instance: dg.DagsterInstance) -> bool:
    return bool(instance.get_runs_count(dg.RunsFilter(job_name=catch_up.name, statuses=_WAITING)))


@dg.schedule(job=catch_up, cron_schedule=_runtime().schedule, execution_timezone=calendar.TIMEZONE)
def daily(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Catches up once a day, at `runtime.schedule`."""
    return dg.SkipReason("A catch-up is about to start.") if _is_waiting(context.instance) else dg.RunRequest()


@dg.sensor(job=catch_up, minimum_interval_seconds=15)
def on_arrival(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Catches up as soon as a file in the inbox is new or changed, and has stopped growing; and after a kill."""
    folder, instance = DataFolder.open(), context.instance
    if _is_waiting(instance) or folder.lock_is_held("import"):
        return dg.SkipReason("An import is under way, or about to start.")
    latest = instance.get_runs(dg.RunsFilter(job_name=catch_up.name), limit=1)
    if latest and KILLED_TAG in latest[0].tags:
        return dg.RunRequest(run_key=f"after {latest[0].run_id}")
    ready, waiting = Imports(folder).changed(find_sources([folder.raw])[0], _runtime().quiet_seconds)
    if not ready:
        return dg.SkipReason(f"Nothing new is ready. {len(waiting)} files are still being written.")
    return dg.RunRequest(run_key=digest(sorted(ready.items())))


@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def killed_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks the runs of killed processes as failed, so that the queue moves on."""
    return dg.SkipReason(f"{fail_orphans(context.instance, DataFolder.open())} runs had lost their process.")

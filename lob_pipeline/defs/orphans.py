"""Ends the runs of processes that were killed. Dagster would count them as running, and hold its queue for ever."""

import atexit
import functools
import time
import uuid
from pathlib import Path

import dagster as dg
import filelock

from lob_pipeline.store.folder import DataFolder

# A re-executed run inherits it, so its value names the run that it is about. The prefix hides it in the UI.
_HOLDER_TAG = ".dagster/lob_holder"
UNFINISHED = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_SECONDS_TO_START = 600


@functools.cache
def _hold_lock(folder: DataFolder) -> filelock.BaseFileLock:
    lock = folder.lock(f"process-{uuid.uuid4().hex}")
    lock.acquire()
    atexit.register(Path(lock.lock_file).unlink, missing_ok=True)
    return lock


def holder_tags(folder: DataFolder, run_id: str) -> dict[str, str]:
    """Name a lock that this process holds for as long as it lives."""
    return {_HOLDER_TAG: f"{run_id} {Path(_hold_lock(folder).lock_file).name}"}


def released_tags() -> dict[str, str]:
    """For a run whose work has ended in an orderly way, well or not."""
    return {_HOLDER_TAG: "released"}


def was_killed(run: dg.DagsterRun) -> bool:
    """Whether we or Dagster's launcher failed it, for having lost its process."""
    return run.is_failure and run.tags.get(_HOLDER_TAG, "").startswith(run.run_id)


def _has_died(folder: DataFolder, record: dg.RunRecord) -> bool:
    run = record.dagster_run
    run_id, _, lock = run.tags.get(_HOLDER_TAG, "").partition(" ")
    if run_id == run.run_id:
        return not folder.lock_is_held(Path(lock).name)
    # It was launched from the UI, and has not come as far as its step.
    origin = run.job_code_origin and run.job_code_origin.repository_origin.code_pointer.describe()
    is_ours = __name__.partition(".")[0] in (origin or "")
    return is_ours and time.time() - record.update_timestamp.timestamp() > _SECONDS_TO_START


def fail_run(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.add_run_tags(run.run_id, {_HOLDER_TAG: f"{run.run_id} killed"})
    instance.report_run_failed(run, "Its process was killed. Finished work is kept; run it again.")


def fail_orphans(instance: dg.DagsterInstance, folder: DataFolder) -> int:
    failed = 0
    for record in instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
        # It is read again, because its process may have finished it and left in the meantime.
        if (
            _has_died(folder, record)
            and (run := instance.get_run_by_id(record.dagster_run.run_id))
            and not run.is_finished
        ):
            fail_run(instance, run)
            failed += 1
    return failed

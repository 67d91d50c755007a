"""Ends the runs of processes that were killed. Dagster would count them as running, and hold its queue for ever."""

import atexit
import functools
import time
import uuid
from pathlib import Path

import dagster as dg
import filelock

from lob_pipeline.store.folder import DataFolder

KILLED_TAG = "lob/killed"
_HOLDER_TAG = "lob/holder"
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_SECONDS_TO_START = 600


@functools.cache
def _hold_lock(folder: DataFolder) -> filelock.BaseFileLock:
    lock = folder.lock(f"process-{uuid.uuid4().hex}")
    lock.acquire()
    atexit.register(Path(lock.lock_file).unlink, missing_ok=True)
    return lock


def holder_tags(folder: DataFolder) -> dict[str, str]:
    """Name a lock that this process holds for as long as it lives."""
    return {_HOLDER_TAG: Path(_hold_lock(folder).lock_file).name}


def _has_died(folder: DataFolder, record: dg.RunRecord) -> bool:
    run = record.dagster_run
    if _HOLDER_TAG not in run.tags:  # launched from the UI, and not yet as far as its first step
        origin = run.job_code_origin and run.job_code_origin.repository_origin.code_pointer.describe()
        return (
            __name__.partition(".")[0] in (origin or "")
            and time.time() - record.update_timestamp.timestamp() > _SECONDS_TO_START
        )
    return not folder.lock_is_held(Path(run.tags[_HOLDER_TAG]).name)


def fail_orphans(instance: dg.DagsterInstance, folder: DataFolder) -> int:
    failed = 0
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        # It is read again, because its process may have finished it and left in the meantime.
        if (
            _has_died(folder, record)
            and (run := instance.get_run_by_id(record.dagster_run.run_id))
            and not run.is_finished
        ):
            instance.add_run_tags(run.run_id, {KILLED_TAG: "true"})
            instance.report_run_failed(run, "Its process was killed. Finished work is kept; run it again.")
            failed += 1
    return failed

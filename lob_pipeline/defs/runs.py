"""Runs that Dagster did not execute, entered in its history as runs of a job that repeats them."""

import contextlib
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import dagster as dg
from dagster._core.events import JobFailureData, RunFailureReason
from dagster._core.execution.plan.objects import StepFailureData, StepSuccessData, UserFailureData
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from dagster._utils.error import SerializableErrorInfo

from lob_pipeline.defs.event_log import Author, EventLog
from lob_pipeline.defs.orphans import holder_tags
from lob_pipeline.defs.partitions import parse_key
from lob_pipeline.stages.chain import ASSETS
from lob_pipeline.stages.recreation.pooling import POOLED
from lob_pipeline.store.folder import DataFolder

LOCATION = "lob_pipeline.definitions"
UPDATE_OP = "update_folder"
FAILED_PARTITIONS_JOB = "failed_partitions"
_CAUSE_TAG = "cause"
_MOST_TAG_CHARACTERS = 600  # Postgres indexes tags, and cannot index a long one
_MOST_SYMBOLS_NAMED = 5


def scope_tags(symbols: Collection[str], dates: Collection[object]) -> dict[str, str]:
    named = sorted({*symbols} - {POOLED})
    tags = {}
    if named:
        tags["symbols"] = ", ".join(named) if len(named) <= _MOST_SYMBOLS_NAMED else f"{len(named)} symbols"
    if dates:
        first, *_, last = sorted(map(str, [*dates, *dates]))
        tags["dates"] = first if first == last else f"{first} to {last}"
    return tags


class RecordedRun:
    """It enters Dagster's history at `start`, which may be called many times or never."""

    def __init__(
        self,
        instance: dg.DagsterInstance,
        folder: DataFolder,
        job_name: str,
        launcher: str,
        request: Mapping[str, Any],
        resource: Mapping[str, Any] | None = None,
    ) -> None:
        self._instance = instance
        self._folder = folder
        self._launcher = launcher
        self._config = {"ops": {UPDATE_OP: {"config": request}}, "resources": {"pipeline": {"config": resource or {}}}}
        self._began = time.time()
        self._run: dg.DagsterRun | None = None
        self.author = Author(str(uuid.uuid4()), job_name, UPDATE_OP)

    def start(self, tags: Mapping[str, str] | None = None) -> None:
        from lob_pipeline.defs.jobs import COMMAND_JOBS  # their own runs are recorded through this module

        if self._run:
            return
        repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__")
        self._run = self._instance.create_run_for_job(
            COMMAND_JOBS[self.author.job_name],
            run_id=self.author.run_id,
            run_config=self._config,
            # The UI shows the tag `user` as who launched a run.
            tags={"user": self._launcher, **holder_tags(self._folder, self.author.run_id), **(tags or {})},
            remote_job_origin=RemoteJobOrigin(repository, self.author.job_name),
        )
        self._report(dg.DagsterEventType.RUN_START, at=self._began)
        self._report(dg.DagsterEventType.STEP_START, step=True, at=self._began)

    def finish(self, problems: Sequence[str] = (), tags: Mapping[str, str] | None = None) -> None:
        if not self._run:
            return
        self._instance.add_run_tags(self.author.run_id, tags or {})
        if problems:
            message = "\n".join(problems)
            error = SerializableErrorInfo(message, [], "Failure")
            self._report(
                dg.DagsterEventType.STEP_FAILURE, StepFailureData(error, UserFailureData("failure", message)), True
            )
            self._instance.report_run_failed(self._run, message, JobFailureData(None, RunFailureReason.STEP_FAILURE))
        else:
            took = StepSuccessData(1000 * (time.time() - self._began))
            self._report(dg.DagsterEventType.STEP_SUCCESS, took, step=True)
            self._report(dg.DagsterEventType.RUN_SUCCESS)

    def cancel(self) -> None:
        if self._run:
            with contextlib.suppress(Exception):  # the next command closes a run that is left open
                self._instance.report_run_canceled(self._run, "Interrupted. Finished work is kept; run it again.")

    def _report(self, kind: dg.DagsterEventType, data: Any = None, step: bool = False, at: float | None = None) -> None:
        step_key = self.author.step_key if step else None
        event = dg.DagsterEvent(kind.value, self.author.job_name, event_specific_data=data, step_key=step_key)
        self._instance.report_dagster_event(event, self.author.run_id, timestamp=at)


def record_failed_run(
    instance: dg.DagsterInstance, folder: DataFolder, symbol: str, cause: str, partitions: Sequence[tuple[str, str]]
) -> None:
    """Dagster shows a partition red only if a run that planned it has failed. Re-executing this one tries again."""
    dates = sorted(str(parse_key(key)[1]) for _, key in partitions)
    assets = [ASSETS[name] for name, _ in partitions]
    request = {
        "symbols": [] if symbol == POOLED else [symbol],
        "first": dates[0],
        "last": dates[-1],
        "branches": sorted({asset.group for asset in assets} - {"market", "studies"}),
        "studies": sorted({asset.name.removeprefix("study_") for asset in assets if asset.group == "studies"}),
        "retry": True,
    }
    run = RecordedRun(instance, folder, FAILED_PARTITIONS_JOB, "the store", request)
    run.start(scope_tags([symbol], dates) | {_CAUSE_TAG: cause[:_MOST_TAG_CHARACTERS]})
    EventLog(instance).plan([(dg.AssetKey(name), key) for name, key in partitions], run.author)
    run.finish([cause])


def failed_of(run: dg.DagsterRun, cause: str) -> bool:
    """Whether `record_failed_run` made it, for this cause."""
    return run.is_finished and run.tags.get(_CAUSE_TAG) == cause[:_MOST_TAG_CHARACTERS]

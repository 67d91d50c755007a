"""Enters a command's work in Dagster: a run in its history, and the partitions that changed."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from lob_pipeline.errors import explain
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.updating import Request, Update

if TYPE_CHECKING:  # Dagster takes seconds to load, which a command spends importing files
    import dagster as dg

    from lob_pipeline.defs.runs import RecordedRun


def _open(pipeline: Pipeline, request: Request, command: str) -> tuple[dg.DagsterInstance, RecordedRun]:
    from lob_pipeline.defs.instance import open_instance
    from lob_pipeline.defs.jobs import request_config
    from lob_pipeline.defs.orphans import fail_orphans
    from lob_pipeline.defs.resources import resource_config
    from lob_pipeline.defs.runs import RecordedRun

    instance = open_instance(pipeline.folder)
    fail_orphans(instance, pipeline.folder)
    config = request_config(request), resource_config(pipeline.configuration, pipeline.own_fold)
    return instance, RecordedRun(instance, pipeline.folder, f"lob_{command}", f"lob {command}", *config)


@contextlib.contextmanager
def recorded_update(pipeline: Pipeline, request: Request, command: str) -> Iterator[Update]:
    """A command that changes nothing adds no run."""
    with ThreadPoolExecutor(1) as background:
        opening = background.submit(_open, pipeline, request, command)

        def start_run() -> None:
            from lob_pipeline.defs.runs import scope_tags

            opening.result()[1].start(scope_tags(update.symbols, {date for _, date in update.computed}))

        update = Update(pipeline, request, start_run)
        try:
            yield update
            update.note_status()
        except KeyboardInterrupt:
            opening.result()[1].cancel()
            raise
        except Exception as error:
            with contextlib.suppress(Exception):  # the first fault, such as a full disk, is the one to report
                _record(*opening.result(), update, [explain(error)])
            raise
        _record(*opening.result(), update, [*update.problems, *update.faults()])


def _record(instance: dg.DagsterInstance, run: RecordedRun, update: Update, problems: list[str]) -> None:
    from lob_pipeline.defs.executing import record_import, recorded_scope
    from lob_pipeline.defs.record import Recorder

    with instance:
        record_import(instance, update.report)
        recorder = Recorder(instance, update.pipeline.folder, run.author, run.start)
        recorder.record(update.touched)
        run.finish(problems, recorded_scope(recorder, update))

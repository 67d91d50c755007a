"""`lob ingest` and `lob run`."""

import contextlib
from collections.abc import Iterator

import typer

from lob_pipeline.cli import day_notes, summary
from lob_pipeline.cli.display import Counts, progress_bars
from lob_pipeline.cli.opening import check_writable
from lob_pipeline.cli.recording import recorded_update
from lob_pipeline.configuration import Configuration
from lob_pipeline.errors import LobError
from lob_pipeline.formats.sources import KNOWN_FILES
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.updating import Request, Update
from lob_pipeline.store.folder import DataFolder


@contextlib.contextmanager
def ingested(pipeline: Pipeline, request: Request, command: str) -> Iterator[Update]:
    """An update that has imported and cleaned, shows its progress, and is recorded in Dagster."""
    check_writable(pipeline.folder)
    engine = pipeline.engine

    def counts() -> Counts:
        tasks = {name: (engine.finished[name], total) for name, total in [*engine.queued.items()]}
        return {"files": update.files, **tasks} if update.files[1] else tasks

    with recorded_update(pipeline, request, command) as update, progress_bars(counts):
        update.ingest()
        if not (update.symbols or update.report.errors or update.report.waiting):
            places = ", ".join(map(str, request.paths or [pipeline.folder.raw]))
            raise LobError(f"There is no data in {places}. These are read: {KNOWN_FILES}. `lob demo` needs no data.")
        yield update


def run_chain(folder: DataFolder, configuration: Configuration, request: Request, own_fold: bool = False) -> None:
    if request.first and not request.covers(request.first):
        raise LobError(f"--from {request.first} is after --to {request.last}. Swap them.")
    with Pipeline(folder, configuration, own_fold) as pipeline:
        with ingested(pipeline, request, "run" if request.branches else "ingest") as update:
            if request.branches:
                update.run()
        symbols = update.symbols
        wanted = {branch: update.days(branch, symbols) for branch in request.branches}
        summary.print_work(update)
        day_notes.print_days(pipeline, symbols)
        for branch, days in wanted.items():
            summary.print_branch(pipeline, branch, days)
        if "recreation" in wanted:
            summary.print_recreated(pipeline, update.shallow_days(symbols))
        day_notes.print_unusable(pipeline, symbols, request.branches)
        summary.print_skipped(pipeline, symbols, wanted)
        if summary.print_problems(update):
            raise typer.Exit(1)
        dates = [date for symbol in symbols for date in pipeline.plan(symbol).imported]
        if dates and not any(map(request.covers, dates)):
            raise LobError(f"The data runs from {min(dates)} to {max(dates)}, with no day within --from and --to.")

"""`lob ingest` and `lob run`."""

import contextlib
from collections.abc import Iterator

import typer

from lob_pipeline.cli import day_notes, summary
from lob_pipeline.cli.display import Counts, console, progress_bars
from lob_pipeline.configuration import Configuration
from lob_pipeline.defs.session import Request, Session
from lob_pipeline.errors import LobError
from lob_pipeline.formats.lobster.names import EXPECTED_NAME
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.store.folder import DataFolder


@contextlib.contextmanager
def ingested(pipeline: Pipeline, request: Request) -> Iterator[Session]:
    """A session that has imported and cleaned, and shows its progress."""
    session, engine = Session(pipeline, request), pipeline.engine

    def counts() -> Counts:
        steps = {name: (engine.finished[name], total) for name, total in [*engine.queued.items()]}
        return {"files": session.files, **steps} if session.files[1] else steps

    with progress_bars(counts):
        session.ingest()
        if not (session.symbols or session.report.errors or session.report.waiting):
            places = ", ".join(map(str, request.paths or [pipeline.folder.raw]))
            raise LobError(
                f"There are no LOBSTER files in {places}. Put them there, named {EXPECTED_NAME}, "
                "or in the .7z or .zip that they came in. `lob demo` needs no data."
            )
        yield session


def run_chain(folder: DataFolder, configuration: Configuration, request: Request) -> None:
    if request.first and not request.covers(request.first):
        raise LobError(f"--from {request.first} is after --to {request.last}. Swap them.")
    with Pipeline(folder, configuration, own_fold=request.first is None) as pipeline:
        with ingested(pipeline, request) as session:
            session.run_branches()
        if not session.launched:
            console.print("There was nothing new to compute.")
        symbols = session.symbols
        wanted = {branch: session.days(branch, symbols) for branch in request.branches}
        day_notes.print_days(pipeline, symbols)
        for branch, days in wanted.items():
            summary.print_branch(pipeline, branch, days)
        if "recreation" in wanted:
            summary.print_recreated(pipeline, session.days("recreated", symbols))
        day_notes.print_unusable(pipeline, symbols, request.branches)
        summary.print_skipped(pipeline, symbols, wanted)
        if summary.print_problems(pipeline, symbols, session.report):
            raise typer.Exit(1)
        dates = [date for symbol in symbols for date in pipeline.plan(symbol).imported]
        if dates and not any(map(request.covers, dates)):
            raise LobError(f"The data runs from {min(dates)} to {max(dates)}, with no day within --from and --to.")

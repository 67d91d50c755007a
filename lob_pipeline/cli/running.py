"""`lob ingest` and `lob run`: import, then materialize the assets that are due."""

import datetime as dt
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from lob_pipeline.cli import summary
from lob_pipeline.cli.display import Counts, console, progress_bars
from lob_pipeline.configuration import Configuration
from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.market.names import EXPECTED_NAME
from lob_pipeline.market.sources import find_sources
from lob_pipeline.stages.chain import CHAIN
from lob_pipeline.stages.folds import timeline
from lob_pipeline.stages.pipeline import Pipeline
from lob_pipeline.stages.recreating import shallow_days
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports import ImportReport

if TYPE_CHECKING:
    import dagster as dg

Days = list[tuple[str, dt.date]]


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path]
    branches: Sequence[str]
    symbols: Sequence[str] = ()
    first: dt.date | None = None
    last: dt.date | None = None

    def covers(self, date: dt.date) -> bool:
        return (self.first or date) <= date <= (self.last or date)


class Session:
    """One command's use of a pipeline and of the Dagster instance."""

    instance: "dg.DagsterInstance"

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.launched = pipeline, 0
        self._imports: Counts = {}

    def counts(self) -> Counts:
        engine = self.pipeline.engine
        return {
            **self._imports,
            **{name: (engine.finished[name], total) for name, total in [*engine.queued.items()]},
        }

    def ingest(self, request: Request) -> tuple[ImportReport, list[str]]:
        """Import and clean. Returns the symbols asked for: else those in the paths given, else all."""
        pipeline = self.pipeline
        paths = request.paths or [pipeline.folder.raw]

        def note_progress(done: int, total: int) -> None:
            self._imports = {"files": (done, total)}

        if request.branches and pipeline.imports.changed(find_sources(paths)[0]):
            pipeline.engine.warm_up()
        with ThreadPoolExecutor(1) as background:
            opening = background.submit(self._open_instance)
            report = pipeline.imports.run(paths, progress=note_progress)
            self.instance = opening.result()
        from lob_pipeline.defs.partitions import register_symbols

        known = pipeline.imports.symbols()
        register_symbols(self.instance, known)
        symbols = [symbol.upper() for symbol in request.symbols] or (
            sorted({symbol for symbol, _ in report.days}) if request.paths else known
        )
        for symbol in set(symbols) - set(known):
            raise LobError(f"There is no data for {symbol}. {suggestion(symbol, known)}")
        if not symbols and not report.errors and not report.waiting:
            places = ", ".join(map(str, paths))
            raise LobError(
                f"There are no LOBSTER files in {places}. Put them there, named {EXPECTED_NAME}, "
                "or in the .7z or .zip that they came in. `lob demo` needs no data."
            )
        days = [(symbol, date) for symbol in symbols for date in pipeline.plan(symbol).imported]
        self.materialize([(list(CHAIN["market"]), days)])
        pipeline.settle(symbols)
        return report, symbols

    def materialize(self, wanted: Sequence[tuple[Sequence[str], Days]]) -> None:
        """All the work starts at once; Dagster's runs then wait for their own shares of it."""
        from lob_pipeline.defs.launching import materialize, plan_launches

        launches = [launch for each in wanted for launch in plan_launches(self.pipeline, self.instance, *each)]
        for assets, days in reversed(wanted):  # policies take longest, so they should not come last
            self.pipeline.start(assets, days)
        for launch in launches:
            materialize(self.pipeline, self.instance, launch)
        self.launched += len(launches)

    def _open_instance(self) -> "dg.DagsterInstance":
        from lob_pipeline.defs.instance import open_instance

        return open_instance(self.pipeline.folder)


def branch_days(pipeline: Pipeline, branch: str, symbols: Sequence[str], request: Request) -> Days:
    """Every usable day of a range; without one, each symbol's latest."""
    days: Days = []
    for symbol in symbols:
        dates = [date for date in timeline(pipeline.plan(symbol), branch).days if request.covers(date)]
        days += [(symbol, date) for date in (dates if request.first else dates[-1:])]
    return days


def run_chain(folder: DataFolder, configuration: Configuration, request: Request) -> None:
    if request.first and not request.covers(request.first):
        raise LobError(f"--from {request.first} is after --to {request.last}. Swap them.")
    with Pipeline(folder, configuration, own_fold=request.first is None) as pipeline:
        session, recreated = Session(pipeline), []
        with progress_bars(session.counts):
            report, symbols = session.ingest(request)
            wanted = {branch: branch_days(pipeline, branch, symbols, request) for branch in request.branches}
            if "recreation" in wanted:
                shallow = ((symbol, date) for symbol in symbols for date in shallow_days(pipeline.plan(symbol)))
                recreated = [(symbol, date) for symbol, date in shallow if request.covers(date)]
            session.materialize(
                [(list(CHAIN[group]), days) for group, days in {"recreated": recreated, **wanted}.items()]
            )
        if not session.launched:
            console.print("Everything is up to date.")
        summary.print_days(pipeline, symbols)
        for branch, days in wanted.items():
            summary.print_branch(pipeline, branch, days)
        summary.print_recreated(pipeline, recreated)
        summary.print_unusable(pipeline, symbols, request.branches)
        summary.print_skipped(pipeline, symbols, wanted)
        if summary.print_problems(pipeline, symbols, report):
            raise typer.Exit(1)

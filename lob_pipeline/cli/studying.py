"""`lob study`."""

from collections.abc import Sequence

import typer

from lob_pipeline.cli import day_notes, summary
from lob_pipeline.cli.display import console, print_table
from lob_pipeline.cli.running import ingested
from lob_pipeline.configuration import Configuration
from lob_pipeline.defs.session import Request
from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.market.folds import BRANCHES
from lob_pipeline.stages.studies import STUDIES
from lob_pipeline.stages.studies.estimates import core_seconds
from lob_pipeline.store.folder import DataFolder


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds > 7200 else f"{max(seconds / 60, 1):.0f} min"


def run_studies(
    folder: DataFolder, configuration: Configuration, names: Sequence[str], request: Request, dry: bool
) -> None:
    known = [*STUDIES, *BRANCHES]
    if unknown := [name for name in names if name not in known]:
        raise LobError(f"There is no study {unknown[0]!r}. {suggestion(unknown[0], known)}")
    chosen = [study for study in STUDIES.values() if not names or study.name in names or study.branch in names]
    with Pipeline(folder, configuration, own_fold=True) as pipeline:
        with ingested(pipeline, request) as session:
            days = {study.branch: session.days(study.branch, session.symbols) for study in chosen}
            wanted = [([study.table for study in chosen if study.branch == branch], days[branch]) for branch in days]
            seconds = core_seconds((step for each in wanted for step in pipeline.all_tasks(*each)), pipeline.results)
            workers = pipeline.engine.workers.count
            console.print(f"Estimated time: {_duration(seconds / workers)} on {workers} workers.")
            if dry:
                return
            session.materialize(wanted)
        rows = []
        for study in chosen:
            outcomes = {symbol: pipeline.finish(study.table, symbol, date) for symbol, date in days[study.branch]}
            rows.append(
                {"view": study.table, "done for": ", ".join(s for s, outcome in outcomes.items() if outcome.results)}
            )
            for symbol, outcome in outcomes.items():
                if outcome.note:
                    console.print(f"{symbol}, {study.name}: {outcome.note.rstrip('.')}.")
        print_table("Studies", rows)
        day_notes.print_unusable(pipeline, session.symbols, list(days))
        console.print("\n`lob report` writes them up as one page.")
        if summary.print_problems(pipeline, session.symbols, session.report):
            raise typer.Exit(1)

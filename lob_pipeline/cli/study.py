"""`lob study`."""

from collections.abc import Sequence
from dataclasses import replace

import typer

from lob_pipeline.cli import day_notes, summary
from lob_pipeline.cli.display import console, print_table
from lob_pipeline.cli.run import ingested
from lob_pipeline.configuration import Configuration
from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.updating import Request
from lob_pipeline.stages.chain import STUDY_ASSETS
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
        with ingested(pipeline, replace(request, studies=[study.name for study in chosen]), "study") as update:
            days = {study.branch: update.last_days(study.branch, update.symbols) for study in chosen}
            seconds = core_seconds(update.tasks(update.symbols), pipeline.results)
            workers = pipeline.engine.workers.count
            console.print(f"Estimated time: {_duration(seconds / workers)} on {workers} workers.")
            if dry:
                return
            update.run()
        rows = []
        for study in chosen:
            outcomes = {
                symbol: pipeline.finish(STUDY_ASSETS[study.name], symbol, date) for symbol, date in days[study.branch]
            }
            rows.append(
                {"view": study.table, "done for": ", ".join(s for s, outcome in outcomes.items() if outcome.results)}
            )
            for symbol, outcome in outcomes.items():
                if outcome.note:
                    console.print(f"{symbol}, {study.name}: {outcome.note.rstrip('.')}.")
        print_table("Studies", rows)
        day_notes.print_unusable(pipeline, update.symbols, list(days))
        console.print("\n`lob report` writes them up as one page.")
        if summary.print_problems(update):
            raise typer.Exit(1)

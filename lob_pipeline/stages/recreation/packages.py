"""Models made ready for use: given intervals, registered in MLflow, and the best named champion."""

import datetime as dt
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work
from lob_pipeline.recreation.book import calibrate
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Model, load_model
from lob_pipeline.settings import PRESETS
from lob_pipeline.stages.recreation.champions import best_by_side, mirror_champions, registered_name
from lob_pipeline.stages.recreation.samples import SAMPLE_SETTINGS, load_part
from lob_pipeline.stages.recreation.training import MODELS, model_arguments


def package(work: Work, model: Model, validation: Sequence[Examples], run: dict[str, str]) -> Info:
    from lob_pipeline.store.pyfunc import save_pyfunc

    error, name = calibrate(model, validation), registered_name(work.slot.symbol, model.setup.side)
    model.save(work.out / "model")
    tags = {"model": model.setup.name, "fold_date": str(work.slot.date)}
    with tempfile.TemporaryDirectory() as scratch:
        save_pyfunc(work.out / "model", Path(scratch, "pyfunc"))
        version = work.tracker.register(name, run["run_id"], Path(scratch, "pyfunc"), tags)
    registry = {"registered_name": name, "version": version}
    return {"validation_mae_shares": error, "seen_through": str(work.facts["seen_through"]), **registry, "mlflow": run}


def _plan_package(plan: Plan, date: dt.date, side: str, model: str, seed: int) -> Recipe:
    trained = plan.task(MODELS, date, side=side, model=model, seed=seed)
    needs = {"model": [trained], "ticks": trained.needs["ticks"], "snapshots": trained.needs["snapshots"]}
    facts = {**trained.facts, "seen_through": trained.facts["parts"]["validation"][-1].date}
    return Recipe("recreation", needs, [SAMPLE_SETTINGS], facts)


def _package(work: Work) -> Info:
    trained, validation = work.input("model"), load_part(work, "validation", work.arguments["side"])
    return package(work, load_model(trained.path / "model"), [*validation.values()], trained.info["mlflow"])


PACKAGES = Stage("packages", _plan_package, _package, tracked=True)


def _plan_champions(plan: Plan, date: dt.date, models: str, seeds: str) -> Recipe:
    arguments = model_arguments(models.split("+"), [int(seed) for seed in seeds.split("+")])
    return Recipe("recreation", {"packages": [plan.task(PACKAGES, date, **each) for each in arguments]})


def _choose_champions(work: Work) -> Info:
    best = best_by_side(work.inputs["packages"]).items()
    models = {side: result.arguments["model"] for side, result in best}
    return models | {f"{side}_package": result.slot.name for side, result in best}


def _name_champions(work: Work, _: Info) -> None:
    """Backfills finish out of order, so the alias goes by all that the store holds, not by this fold."""
    if work.slot.settings_id in PRESETS:
        mirror_champions(work.folder, work.tracker, work.slot.symbol, work.inputs["packages"])


CHAMPIONS = Stage(
    "champions", _plan_champions, _choose_champions, tracked=True, mirror=_name_champions, optional="packages"
)


def champions_task(plan: Plan, date: dt.date) -> Task:
    settings = plan.settings.recreation
    return plan.task(CHAMPIONS, date, models="+".join(settings.models), seeds="+".join(map(str, settings.seeds)))

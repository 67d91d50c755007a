"""Models made ready for use: ranked on validation data, and registered in MLflow."""

import datetime as dt
import tempfile
from pathlib import Path

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work
from lob_pipeline.recreation.models.base import Model, load_model
from lob_pipeline.recreation.uncertainty import calibrate
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.recreation.samples import SAMPLE_SETTINGS, load_part
from lob_pipeline.stages.recreation.training import MODELS
from lob_pipeline.store.variants import variant_label


def package(work: Work, model: Model, validation_error: float, run: dict[str, str]) -> Info:
    """`model` has its intervals."""
    model.save(work.out / "model")
    return {
        "validation_mae_shares": validation_error,
        "any_row": model.any_row,
        "seen_through": str(work.facts["seen_through"]),
        "mlflow": run,
    }


def registered_name(symbol: str, side: str) -> str:
    return f"{symbol.lstrip('_')}-{side}"


def register(work: Work, info: Info) -> None:
    from lob_pipeline.store.pyfunc import save_pyfunc

    name = registered_name(work.slot.symbol, work.arguments["side"])
    tags = {"model": work.arguments["model"], "fold_date": str(work.slot.date)}
    tags["validation_mae_shares"] = f"{info['validation_mae_shares']:.6g}"
    tags["settings"] = variant_label(work.folder, work.slot.settings_id)
    with tempfile.TemporaryDirectory() as scratch:
        save_pyfunc(work.out / "model", Path(scratch, "pyfunc"))
        work.tracker.register(name, info["mlflow"]["run_id"], Path(scratch, "pyfunc"), tags)


def _plan_package(plan: Plan, date: dt.date, side: str, model: str, seed: int) -> Recipe:
    trained = plan.task(MODELS, date, side=side, model=model, seed=seed)
    needs = {"model": [trained], "ticks": trained.needs["ticks"], "snapshots": trained.needs["snapshots"]}
    facts = {**trained.facts, "seen_through": trained.facts["parts"]["validation"][-1].date}
    return Recipe("recreation", needs, [SAMPLE_SETTINGS], facts)


def _package(work: Work) -> Info:
    trained = work.input("model")
    model = load_model(trained.path / "model")
    error = trained.info.get("validation_mae_shares")
    if error is None:  # data format 1 calibrated a model only here
        error = calibrate(model, [*load_part(work, "validation", work.arguments["side"]).values()])
    return package(work, model, error, trained.info["mlflow"])


PACKAGES = Stage("packages", _plan_package, _package, [MODELS, TICKS, SNAPSHOTS], tracked=True, mirror=register)

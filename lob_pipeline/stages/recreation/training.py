"""Training a recreation model on a fold, and scoring it."""

import datetime as dt
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work
from lob_pipeline.market.clock import clock_hours
from lob_pipeline.market.schema import SIDES
from lob_pipeline.recreation import metrics, models
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Model, Setup, load_model
from lob_pipeline.settings.recreation import BUSY_DAY_WINDOWS
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import day_tasks, fold_facts, timeline
from lob_pipeline.stages.recreation.samples import FOLD_INPUTS, SAMPLE_SETTINGS, STANDARDIZED, WINDOWS, load_part


def model_arguments(names: Sequence[str], seeds: Sequence[int], sides: Sequence[str] = SIDES) -> list[Info]:
    return [
        {"side": side, "model": name, "seed": seed}
        for name in names
        for seed in (seeds if models.entry(name).seeded else (0,))
        for side in sides
    ]


def _plan_model(plan: Plan, date: dt.date, side: str, model: str, seed: int) -> Recipe:
    """The key leaves the test part out, so correcting a test day retrains nothing."""
    fold, entry = timeline(plan, "recreation").fold(date), models.entry(model)
    parts = {"train": fold.train, "validation": fold.validation}
    versions = {"versions": [entry.revision, STANDARDIZED.version, WINDOWS.version]}
    return Recipe(
        "recreation",
        day_tasks(plan, *parts.values()),
        [SAMPLE_SETTINGS, *(f"recreation.{section}" for section in entry.reads)],
        fold_facts(fold, parts) | versions,
        after={stage.name: [plan.task(stage, date)] for stage in (STANDARDIZED, WINDOWS)},
    )


def new_model(work: Work) -> Model:
    name, side, seed = (work.arguments[argument] for argument in ("model", "side", "seed"))
    scales = work.input("standardized").info["scales"]
    model = models.create(Setup(name=name, side=side, scales=scales, settings=work.settings.recreation, seed=seed))
    model.device, model.progress = work.settings.runtime.device, work.progress
    return model


def _train(work: Work) -> Info:
    model, side = new_model(work), work.arguments["side"]
    train, validation = (list(load_part(work, part, side).values()) for part in ("train", "validation"))
    started = time.perf_counter()
    curves = model.fit(train, validation)
    seconds = work.seconds_since(started)
    model.save(work.out / "model")
    labels = {**work.facts, **work.arguments}
    work.write("training_curves", (labels | point | {"epoch": epoch} for epoch, point in enumerate(curves, 1)))
    run = work.track("recreation", seconds, curves=curves, artifacts=work.out / "model")
    return {"train_seconds": seconds, "epochs": len(curves), "mlflow": run}


MODELS = Stage("models", _plan_model, _train, FOLD_INPUTS, tracked=True)


def _plan_evaluation(plan: Plan, date: dt.date, fold_date: str, side: str, model: str, seed: int) -> Recipe:
    line = timeline(plan, "recreation")
    fold = line.fold(dt.date.fromisoformat(fold_date))
    parts = line.scored_parts(date, fold.date)
    trained = plan.task(MODELS, fold.date, side=side, model=model, seed=seed)
    needs = day_tasks(plan, *parts.values()) | {"model": [trained]}
    return Recipe("recreation", needs, [SAMPLE_SETTINGS], fold_facts(fold, parts))


def _evaluate(work: Work) -> Info:
    trained = work.input("model")
    model, run = load_model(trained.path / "model"), trained.info["mlflow"]
    model.device = work.settings.runtime.device
    labels = {**work.arguments, **work.facts, **trained.info, "mlflow_run_id": run["run_id"]}
    tables: dict[str, list[Info]] = {}
    for part in work.facts["parts"]:
        for table, rows in score_part(model, load_part(work, part, work.arguments["side"])).items():
            tables.setdefault(table, []).extend(labels | {"split": part} | row for row in rows)
    for table, rows in tables.items():
        work.write(table, rows)
    scores = {
        f"{row['split']}_{name}": row[name]
        for row in tables["recreation_scores"]
        for name in ("l1_z", "l1_pct", "mae_shares", "r2", "r2_corr")
    }
    return scores | {"mlflow": run}


def _mirror_scores(work: Work, info: Info) -> None:
    if "test" in work.facts["parts"]:
        work.tracker.add_metrics(info["mlflow"]["run_id"], {name: info[name] for name in info.keys() - {"mlflow"}})


def score_part(model: Model, days: Mapping[dt.date, Examples]) -> dict[str, list[dict[str, Any]]]:
    predictions, hourly, outputs = [], [], []
    for date, day in days.items():
        predicted, actual, time_ns = model.sizes(day.taq, day.rows), day.labels, day.taq.time_ns[day.rows]
        outputs.append((predicted, actual))
        columns = {
            f"{name}_{level}": column
            for name, values in (("predicted", predicted), ("actual", actual))
            for level, column in enumerate(values.T, 2)
        }
        errors = metrics.absolute_z_errors(predicted, actual, model.scale).mean(axis=1)
        columns["l1_z"] = errors
        if len(errors) > BUSY_DAY_WINDOWS:
            # Seven digits are plenty for an estimate, and nearly halve the largest table that a run stores.
            columns |= {name: values.astype(np.float32) for name, values in columns.items() if "actual" not in name}
        predictions.append({"day": date, "time_ns": time_ns, **columns})
        hours = clock_hours(date, time_ns, day.taq.units.timezone)
        hourly += [{"day": date, **row} for row in metrics.scores_by_hour(predicted, actual, model.scale, hours)]
    predicted, actual = map(np.concatenate, zip(*outputs, strict=True))
    whole, last = (predicted, actual, model.scale), {"day": max(days)}
    return {
        "recreation_scores": [last | metrics.scores(*whole)],
        "level_scores": [last | row for row in metrics.scores_by_level(*whole)],
        "hourly_scores": hourly,
        "predictions": predictions,
    }


EVALUATIONS = Stage(
    "evaluations", _plan_evaluation, _evaluate, [MODELS, TICKS, SNAPSHOTS], tracked=True, mirror=_mirror_scores
)

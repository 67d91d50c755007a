"""Training a recreation model on a fold, and scoring it."""

import dataclasses
import datetime as dt
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work
from lob_pipeline.market.clock import clock_hours
from lob_pipeline.market.folds import Fold, Span
from lob_pipeline.market.schema import SIDES
from lob_pipeline.recreation import metrics, models, uses
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Curves, Model, Setup, load_model
from lob_pipeline.recreation.uncertainty import calibrate
from lob_pipeline.settings.recreation import BUSY_DAY_WINDOWS
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import day_tasks, fold_facts, timeline
from lob_pipeline.stages.recreation.samples import (
    FOLD_INPUTS,
    SAMPLE_SETTINGS,
    STANDARDIZED,
    WINDOWS,
    DaysOnDemand,
    load_part,
)
from lob_pipeline.store.code import code_revision, code_source, load_code
from lob_pipeline.user_code import explaining_faults, is_user_name

_FORMAT_1_LADDER = 1  # its revision


def model_arguments(names: Sequence[str], seeds: Sequence[int], sides: Sequence[str] = SIDES) -> list[Info]:
    return [
        {"side": side, "model": name, "seed": seed}
        for name in names
        for seed in (seeds if models.entry(name).seeded else (0,))
        for side in sides
    ]


def _training_recipe(plan: Plan, fold: Fold, train: tuple[Span, ...], model: str, revision: int | str) -> Recipe:
    """The key leaves the test part out, so correcting a test day retrains nothing."""
    parts = {"train": train, "validation": fold.validation}
    return Recipe(
        "recreation",
        day_tasks(plan, *parts.values()),
        [SAMPLE_SETTINGS, *(f"recreation.{section}" for section in models.entry(model).reads)],
        fold_facts(fold, parts) | {"versions": [revision, STANDARDIZED.version, WINDOWS.version]},
        after={stage.name: [plan.task(stage, fold.date)] for stage in (STANDARDIZED, WINDOWS)},
    )


def _plan_model(plan: Plan, date: dt.date, side: str, model: str, seed: int) -> Recipe:
    line = timeline(plan, "recreation")
    fold = line.fold(date)
    entry = models.entry(model)
    revision = code_revision(plan.folder, model) if is_user_name(model) else entry.revision
    if not entry.long_history:
        return _training_recipe(plan, fold, fold.train, model, revision)

    # A model from data format 1 stays in force for its fold, so that upgrading changes no day's result.
    earlier = _training_recipe(plan, fold, fold.train, model, _FORMAT_1_LADDER)
    if plan.has_result(MODELS, date, {"side": side, "model": model, "seed": seed}, earlier):
        return earlier
    train = line.long_training(fold, plan.settings.recreation.history_days)
    recipe = _training_recipe(plan, fold, train, model, revision)
    if side == SIDES[0]:
        return recipe
    both_sides = plan.task(MODELS, date, side=SIDES[0], model=model, seed=seed)
    return dataclasses.replace(recipe, needs={**recipe.needs, "both_sides": [both_sides]})


def new_model(work: Work) -> Model:
    name, side, seed = (work.arguments[argument] for argument in ("model", "side", "seed"))
    scales = work.input("standardized").info["scales"]
    setup = Setup(name=name, side=side, scales=scales, settings=work.settings.recreation, seed=seed)
    if is_user_name(name):
        model = load_code(work.folder, name, Model, work.facts["versions"][0])(setup)
        model.source = code_source(work.folder, name)
        model.parameters  # noqa: B018 - a misspelt one is refused, even if the model would read none
    else:
        model = models.create(setup)
    model.device = work.settings.runtime.device
    model.progress = work.progress
    return model


def _fit(work: Work, model: Model, validation: Sequence[Examples]) -> tuple[Curves, float]:
    """Returns the curves, and the seconds taken."""
    side = model.setup.side
    if "both_sides" in work.inputs:
        trained = work.input("both_sides")
        model.weights = load_model(trained.path / "model").weights
        return [], trained.info["train_seconds"]
    is_long = models.entry(model.setup.name).long_history
    train = DaysOnDemand(work, "train", side) if is_long else list(load_part(work, "train", side).values())
    started = time.perf_counter()
    return model.fit(train, validation) or [], work.seconds_since(started)


def _train(work: Work) -> Info:
    validation = list(load_part(work, "validation", work.arguments["side"]).values())
    model = new_model(work)
    with explaining_faults(model.setup.name, model.source):
        curves, seconds = _fit(work, model, validation)
    error = calibrate(model, validation)
    model.save(work.out / "model")
    labels = {**work.facts, **work.arguments}
    work.write("training_curves", (labels | point | {"epoch": epoch} for epoch, point in enumerate(curves, 1)))
    days = {"training_days": len(work.facts["parts"]["train"])}
    run = work.track("recreation", seconds, days, curves=curves, artifacts=work.out / "model")
    return days | {"train_seconds": seconds, "epochs": len(curves), "validation_mae_shares": error, "mlflow": run}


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
    model = load_model(trained.path / "model")
    run = trained.info["mlflow"]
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
    predictions = []
    hourly = []
    outputs = []
    depths = {date: uses.depths(model, day) for date, day in days.items()}
    for date, day in days.items():
        predicted = depths[date]["trade"].sizes
        actual = day.labels
        time_ns = day.taq.time_ns[day.rows]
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
    whole = (predicted, actual, model.scale)
    last = {"day": max(days)}
    return {
        "recreation_scores": [last | metrics.scores(*whole)],
        "level_scores": [last | row for row in metrics.scores_by_level(*whole)],
        "hourly_scores": hourly,
        "depth_scores": [
            last | {"times": times} | uses.side_scores(model, depth)
            for times, depth in uses.joined(depths.values()).items()
        ],
        "predictions": predictions,
    }


EVALUATIONS = Stage(
    "evaluations", _plan_evaluation, _evaluate, [MODELS, TICKS, SNAPSHOTS], tracked=True, mirror=_mirror_scores
)

"""Trainings that exist only for a study: transfer, the leaky split, and price trend. None is offered as a model."""

import dataclasses
import datetime as dt
import time

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work, read_table
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.folds import PARTS, Fold
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Curves, Model, load_model
from lob_pipeline.stages.market.days import units_of
from lob_pipeline.stages.market.folds import day_tasks, fold_facts, timeline
from lob_pipeline.stages.recreation.pooling import peers_of
from lob_pipeline.stages.recreation.samples import FOLD_INPUTS, SAMPLE_SETTINGS, STANDARDIZED, WINDOWS, load_part
from lob_pipeline.stages.recreation.training import MODELS, new_model, score_part


def fold_recipe(plan: Plan, date: dt.date, **needs: list[Task]) -> Recipe:
    fold = timeline(plan, "recreation").fold(date)
    prepared = {stage.name: [plan.task(stage, date)] for stage in (STANDARDIZED, WINDOWS)}
    needs |= day_tasks(plan, *fold.parts().values()) | prepared
    return Recipe("recreation", needs, [SAMPLE_SETTINGS, "recreation.lobrm"], fold_facts(fold, fold.parts()))


def conclude(work: Work, model: Model, test: dict[dt.date, Examples], curves: Curves, seconds: float) -> Info:
    tables = score_part(model, test)
    scores = {f"test_{name}": value for name, value in tables["recreation_scores"][0].items() if name != "day"}
    run = work.track(work.stage.name, seconds, curves=curves, metrics=scores)
    labels = {**work.facts, **work.arguments, "split": "test", "train_seconds": seconds, "mlflow_run_id": run["run_id"]}
    for table in ("recreation_scores", "predictions"):
        work.write(table, (labels | row for row in tables[table]))
    return scores | {"mlflow": run}


def _precedes(source: Fold, target: Fold) -> bool:
    """Whether all that a model of `source` has seen comes before the test part of `target`."""
    return source.validation[-1].date < target.test[0].date


def transfer_source(plan: Plan, date: dt.date) -> tuple[str, dt.date]:
    """The other symbol, and its fold, that ends latest without seeing this fold's test period."""
    target = timeline(plan, "recreation").fold(date)
    chosen = plan.settings.study.transfer_from.upper()
    candidates = []
    for symbol in [chosen] if chosen else peers_of(plan):
        line = timeline(plan.sibling(symbol), "recreation")
        earlier = (day for day in reversed(line.scheduled) if day <= date and _precedes(line.fold(day), target))
        if symbol != plan.symbol and (day := next(earlier, None)):
            candidates.append((day, symbol))
    if not candidates:
        raise NotEnoughData(
            f"needs a fold of {chosen or 'another symbol'} that was trained before {target.test[0].date}"
        )
    return max(candidates)[::-1]


def _plan_transfer(plan: Plan, date: dt.date, side: str, model: str, seed: int, source: str, tuned: bool) -> Recipe:
    symbol, source_date = source.split("_")
    trained = plan.sibling(symbol).task(MODELS, dt.date.fromisoformat(source_date), side=side, model=model, seed=seed)
    return fold_recipe(plan, date, source=[trained])


def _transfer(work: Work) -> Info:
    """The source's weights, under this stock's own standardization."""
    model = new_model(work)
    side = work.arguments["side"]
    started = time.perf_counter()
    model.weights = load_model(work.input("source").path / "model").weights
    train, validation, test = (load_part(work, part, side) for part in PARTS)
    curves = model.fit([*train.values()], [*validation.values()]) if work.arguments["tuned"] else []
    return conclude(work, model, test, curves, work.seconds_since(started))


TRANSFERS = Stage("transfers", _plan_transfer, _transfer, [MODELS, *FOLD_INPUTS], tracked=True)


def _shuffle(work: Work) -> Info:
    """The earlier study's protocol. It leaks on purpose: a test window's neighbours are in the training set."""
    model = new_model(work)
    random = np.random.default_rng(0)
    days: dict[dt.date, Examples] = {}
    for part in PARTS:
        for date, day in load_part(work, part, work.arguments["side"]).items():
            days[date] = dataclasses.replace(day, rows=np.append(days[date].rows, day.rows)) if date in days else day
    dealt = {date: random.choice(3, len(day.rows), p=[0.6, 0.2, 0.2]) for date, day in days.items()}
    train, validation, test = (
        {
            date: dataclasses.replace(day, rows=day.rows[dealt[date] == part])
            for date, day in days.items()
            if part in dealt[date]
        }
        for part in range(3)
    )
    started = time.perf_counter()
    curves = model.fit([*train.values()], [*validation.values()])
    return conclude(work, model, test, curves, work.seconds_since(started))


SHUFFLED = Stage("leaky_shuffled", lambda plan, date, **_: fold_recipe(plan, date), _shuffle, FOLD_INPUTS, tracked=True)

_TREND_EPOCHS = 50  # as in the paper


def _fit_trend(work: Work) -> Info:
    from lob_pipeline.recreation.lobrm.trend import Stretch, fit_trend

    def stretch(date: dt.date, start: int, stop: int) -> Stretch:
        day = work.input("snapshots", date)
        return Stretch(read_table(day, "snapshots")[:stop], start, day.info["tick_size"], units_of(day.info))

    parts = {
        part: [stretch(*dataclasses.astuple(span)) for span in spans] for part, spans in work.facts["parts"].items()
    }
    settings = work.settings.recreation.lobrm
    started = time.perf_counter()
    # Accuracy stands at the majority class's for a while, so short epochs would stop it before it learns.
    settings = settings.model_copy(update={"epochs": min(settings.epochs, _TREND_EPOCHS), "epoch_windows": 0})
    samples = work.settings.recreation.samples
    accuracies, curves = fit_trend(parts, settings=settings, progress=work.progress, samples=samples, **work.arguments)
    return accuracies | {
        "mlflow": work.track("price_trend", work.seconds_since(started), curves=curves, metrics=accuracies)
    }


TRENDS = Stage("trends", lambda plan, date, **_: fold_recipe(plan, date), _fit_trend, FOLD_INPUTS, tracked=True)

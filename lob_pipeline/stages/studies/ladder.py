"""The ladder model, trained on the stock, pooled, or on other stocks only; and its picture of the book."""

import contextlib
import dataclasses
import datetime as dt
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation import models, uses
from lob_pipeline.recreation.models.base import load_model
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import day_tasks, timeline
from lob_pipeline.stages.recreation.packages import PACKAGES
from lob_pipeline.stages.recreation.pooling import POOLED_MODEL, load_pool, pool_folds, pool_needs
from lob_pipeline.stages.recreation.samples import FOLD_INPUTS, SAMPLE_SETTINGS, load_part
from lob_pipeline.stages.recreation.training import EVALUATIONS, model_arguments, new_model
from lob_pipeline.stages.studies.experiments import conclude, fold_recipe
from lob_pipeline.stages.studies.recreation import SHORT_LADDER, comparison, for_each_model, scored, users_models
from lob_pipeline.stages.studies.study import Needs, Study

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS_OF_PIXELS = 600


def _plan_pool(plan: Plan, date: dt.date, side: str, model: str, seed: int, leave_out: bool) -> Recipe:
    """With the stock itself, the others' data ends before its training part does. Without it, any may serve."""
    fold = timeline(plan, "recreation").fold(date)
    others = pool_folds(plan, dt.date.max if leave_out else fold.train[-1].date - dt.timedelta(days=1))
    members = {
        symbol: {"train": other.train + other.validation} for symbol, other in others.items() if symbol != plan.symbol
    }
    if leave_out and not members:
        raise NotEnoughData("needs another symbol with a one-tick spread")
    members |= {} if leave_out else {plan.symbol: {"train": fold.train}}
    recipe = fold_recipe(plan, date, **pool_needs(plan, members))
    return dataclasses.replace(
        recipe, facts={**recipe.facts, "members": members, "version": models.entry(model).revision}
    )


def _pool(work: Work) -> Info:
    model = new_model(work)
    side = work.arguments["side"]
    train = load_pool(work, "train", side)
    started = time.perf_counter()
    curves = model.fit(train, [])
    return conclude(work, model, load_part(work, "test", side), curves, time.perf_counter() - started)


POOLS = Stage("pools", _plan_pool, _pool, FOLD_INPUTS, tracked=True)


def _poolings(plan: Plan, date: dt.date) -> Needs:
    needs = scored(plan, date, models.MAIN_MODEL, models.LADDER)
    fold = timeline(plan, "recreation").fold(date)
    if timeline(plan, "recreation").long_training(fold, plan.settings.recreation.history_days) != fold.train:
        short = plan.variant({"recreation.history_days": len(fold.train)})
        needs[SHORT_LADDER] = for_each_model(short, EVALUATIONS, date, models.LADDER)
    with contextlib.suppress(NotEnoughData):  # the other rows need no second symbol
        labels = {"ladder, pooled with earlier stocks": False, "ladder, other stocks only (any date)": True}
        needs |= {name: for_each_model(plan, POOLS, date, POOLED_MODEL, leave_out=out) for name, out in labels.items()}
    return needs | scored(plan, date, models.FILTER)


def _packages(plan: Plan, date: dt.date) -> Needs:
    seed = plan.settings.study.seeds[0]
    needs = {side: [plan.task(PACKAGES, date, side=side, model=models.LADDER, seed=seed)] for side in SIDES}
    return needs | day_tasks(plan, timeline(plan, "recreation").fold(date).test)


def _coverage(work: Work) -> Iterator[Info]:
    for side in SIDES:
        model = load_model(work.input(side).path / "model")
        days = load_part(work, "test", side).values()
        _, actual, _, low, high = uses.joined([uses.depths(model, day) for day in days])["trade"]
        for level, (inside, width) in enumerate(
            zip(((low <= actual) & (actual <= high)).T, (high - low).T, strict=True), 2
        ):
            yield {"side": side, "level": level, "coverage": inside.mean(), "width_shares": width.mean()}


def _models_in_use(plan: Plan, date: dt.date) -> Needs:
    names = (models.LADDER, models.MAIN_MODEL, *users_models(plan), models.FILTER, *models.FLOORS)
    seeds = plan.settings.study.seeds[:1]
    needs = {name: [plan.task(PACKAGES, date, **each) for each in model_arguments([name], seeds)] for name in names}
    return needs | day_tasks(plan, timeline(plan, "recreation").fold(date).test)


def _uses(work: Work) -> Iterator[Info]:
    days = {side: load_part(work, "test", side).values() for side in SIDES}
    for name in (name for name in work.inputs if name not in (TICKS.name, SNAPSHOTS.name)):
        sides = [load_model(package.path / "model") for package in work.inputs[name]]
        ask, bid = (uses.joined([uses.depths(model, day) for day in days[model.setup.side]]) for model in sides)
        for times in ask:
            scores = [uses.side_scores(model, depth[times]) for model, depth in zip(sides, (ask, bid), strict=True)]
            pairs = {score: [side[score] for side in scores] for score in scores[0]}
            means = {score: None if None in pair else np.mean(np.array(pair)) for score, pair in pairs.items()}
            labels = {"variant": name, "times": times, "samples": len(ask[times].best)}
            yield means | labels | uses.imbalance_scores(ask[times], bid[times])


def _evenly_in_sessions(taq: Taq) -> np.ndarray:
    """A time for each column of pixels. None lies in a halt or break."""
    elapsed = np.append(0, np.cumsum(np.diff(taq.time_ns) * (np.diff(taq.run) == 0)))
    wanted = np.linspace(0, elapsed[-1], _COLUMNS_OF_PIXELS).astype(np.int64)
    rows = np.searchsorted(elapsed, wanted, "right") - 1
    return taq.time_ns[rows] + wanted - elapsed[rows]


def _heat_maps(work: Work, _: pd.DataFrame) -> dict[str, Any]:
    from lob_pipeline.report import figures

    date, day = [*load_part(work, "test", "ask").items()][-1]
    times = _evenly_in_sessions(day.taq.select(slice(day.start, None)))
    rows = np.searchsorted(day.taq.time_ns, times, "right") - 1
    depths = {
        "true": {side: day.depth[side][rows] for side in SIDES},
        "recreated": {side: load_model(work.input(side).path / "model").sizes(day.taq, rows) for side in SIDES},
    }
    return {"heat_maps": figures.depth_heat_maps(f"{work.slot.symbol} {date}", times, day.taq.select(rows), depths)}


STUDIES = (
    comparison("pooling", _poolings, POOLS),
    Study(
        "recreated_depth",
        "recreation",
        [PACKAGES, TICKS, SNAPSHOTS],
        _packages,
        _coverage,
        _heat_maps,
        [SAMPLE_SETTINGS],
    ),
    Study("depth_uses", "recreation", [PACKAGES, TICKS, SNAPSHOTS], _models_in_use, _uses, settings=[SAMPLE_SETTINGS]),
)

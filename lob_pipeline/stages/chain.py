"""The tasks that make up each asset's partition."""

import datetime as dt
import functools
from collections.abc import Callable
from typing import Any

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Stage, Task
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.schema import SIDES
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import FOLDS, timeline
from lob_pipeline.stages.recreation.packages import CHAMPIONS, PACKAGES, champions_task
from lob_pipeline.stages.recreation.pooling import POOLED_PACKAGES
from lob_pipeline.stages.recreation.recreating import RECREATED_BOOKS
from lob_pipeline.stages.recreation.samples import STANDARDIZED, WINDOWS
from lob_pipeline.stages.recreation.training import EVALUATIONS, MODELS, model_arguments
from lob_pipeline.stages.studies import STUDIES
from lob_pipeline.stages.studies.experiments import SHUFFLED, TRANSFERS, TRENDS
from lob_pipeline.stages.studies.ladder import POOLS
from lob_pipeline.stages.studies.study import Study
from lob_pipeline.stages.trading.backtests import BACKTESTS, YARDSTICKS
from lob_pipeline.stages.trading.policies import POLICIES, TRIALS
from lob_pipeline.stages.trading.segments import SEGMENTS

ACROSS_SYMBOLS = (TRANSFERS, POOLED_PACKAGES, POOLS, RECREATED_BOOKS, *(study.stage for study in STUDIES.values()))
STAGES = (
    *(TICKS, SNAPSHOTS, FOLDS),
    *(STANDARDIZED, WINDOWS, MODELS, EVALUATIONS, SHUFFLED, TRENDS, PACKAGES, CHAMPIONS),
    *(SEGMENTS, TRIALS, POLICIES, YARDSTICKS, BACKTESTS),
    *ACROSS_SYMBOLS,
)

# (plan, date, own_fold). With `own_fold`, the date gets a fold of its own, whatever the retraining cadence.
Link = Callable[[Plan, dt.date, bool], list[Task]]
Arguments = list[dict[str, Any]]


def chosen_models(plan: Plan, sides: tuple[str, ...] = SIDES) -> Arguments:
    return model_arguments(plan.settings.recreation.models, plan.settings.recreation.seeds, sides)


def chosen_policies(plan: Plan) -> Arguments:
    trading = plan.settings.trading
    return [{"strategy": "ppo", "state": state, "seed": seed} for state in trading.states for seed in trading.seeds]


def _fold_date(plan: Plan, branch: str, date: dt.date, own_fold: bool) -> dt.date:
    return date if own_fold else timeline(plan, branch).in_force(date)


def _of_day(stage: Stage) -> Link:
    return lambda plan, date, _: [plan.task(stage, date)]


def _of_fold(stage: Stage, branch: str, arguments: Callable[[Plan], Arguments] = lambda _: [{}]) -> Link:
    def work(plan: Plan, date: dt.date, own_fold: bool) -> list[Task]:
        return [plan.task(stage, _fold_date(plan, branch, date, own_fold), **each) for each in arguments(plan)]

    return work


def _scored(stage: Stage, branch: str, arguments: Callable[[Plan], Arguments]) -> Link:
    def work(plan: Plan, date: dt.date, own_fold: bool) -> list[Task]:
        fold_date = _fold_date(plan, branch, date, own_fold)
        # A fold's own scores come with its first use, whichever date that is.
        dates = dict.fromkeys([date, fold_date])
        return [plan.task(stage, day, fold_date=str(fold_date), **each) for day in dates for each in arguments(plan)]

    return work


def _of_study(study: Study) -> Link:
    """A backfill of every asset must not run every study on every day."""

    def work(plan: Plan, date: dt.date, own_fold: bool) -> list[Task]:
        if not own_fold and date != max(timeline(plan, study.branch).days, default=date):
            raise NotEnoughData("studies run on a symbol's latest day; set own_fold to run one here")
        return [plan.task(study.stage, date)]

    return work


CHAIN: dict[str, dict[str, Link]] = {
    "market": {"ticks": _of_day(TICKS), "snapshots": _of_day(SNAPSHOTS)},
    "recreation": {
        "recreation_fold": _of_fold(FOLDS, "recreation", lambda _: [{"branch": "recreation"}]),
        "standardized_snapshots": _of_fold(STANDARDIZED, "recreation"),
        "windows": _of_fold(WINDOWS, "recreation"),
        **{
            f"{side}_models": _of_fold(MODELS, "recreation", functools.partial(chosen_models, sides=(side,)))
            for side in SIDES
        },
        "champions": lambda plan, date, own: [champions_task(plan, _fold_date(plan, "recreation", date, own))],
        "recreation_scores": _scored(EVALUATIONS, "recreation", chosen_models),
    },
    "recreated": {"recreated_book": _of_day(RECREATED_BOOKS)},
    "trading": {
        "trading_fold": _of_fold(FOLDS, "trading", lambda _: [{"branch": "trading"}]),
        "segments": _of_fold(SEGMENTS, "trading"),
        "ppo_policies": _of_fold(POLICIES, "trading", chosen_policies),
        "backtests": _scored(BACKTESTS, "trading", chosen_policies),
    },
    "studies": {study.table: _of_study(study) for study in STUDIES.values()},
}

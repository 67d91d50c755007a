"""The assets: for each, its stages and the tasks behind one partition. Dagster's graph is derived from this."""

import datetime as dt
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Stage, Task
from lob_pipeline.market.schema import SIDES
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import FOLDS, timeline
from lob_pipeline.stages.recreation.champions import CHAMPIONS, champions_task
from lob_pipeline.stages.recreation.packages import PACKAGES
from lob_pipeline.stages.recreation.pooling import POOLED_PACKAGES, pooled_tasks
from lob_pipeline.stages.recreation.recreating import RECREATED_BOOKS
from lob_pipeline.stages.recreation.samples import STANDARDIZED, WINDOWS
from lob_pipeline.stages.recreation.training import EVALUATIONS, MODELS
from lob_pipeline.stages.studies import STUDIES
from lob_pipeline.stages.studies.experiments import TRANSFERS
from lob_pipeline.stages.studies.ladder import POOLS
from lob_pipeline.stages.trading.backtests import BACKTESTS, fitting_task
from lob_pipeline.stages.trading.policies import POLICIES
from lob_pipeline.stages.trading.segments import SEGMENTS
from lob_pipeline.stages.trading.strategies import STRATEGIES
from lob_pipeline.stages.walk_forward import WALK_FORWARD, is_guest_run, members, walk_forward_tasks
from lob_pipeline.store.views.tables import TABLES

Tasks = Callable[[Plan, dt.date], list[Task]]  # raises NotEnoughData where there is no such work


@dataclass(frozen=True)
class Asset:
    name: str
    group: str
    branch: str  # whose days and folds it goes by
    stages: Sequence[Stage]  # the first gives the figures that a partition shows
    description: str
    kinds: Sequence[str] = ("parquet",)
    of_day: Tasks | None = None
    of_fold: Tasks | None = None  # given the fold's date

    def settings_id(self, plan: Plan) -> str:
        """That of its results. Any setting can make a variant of a study."""
        return plan.settings_id("study" if self.group == "studies" else self.branch)

    def tasks(self, plan: Plan, date: dt.date) -> list[Task]:
        """Those behind the partition: the day's own, or else those of the fold in force."""
        if self.of_day:
            return self.of_day(plan, date)
        assert self.of_fold
        return self.of_fold(plan, timeline(plan, self.branch).in_force(date))

    def work(self, plan: Plan, date: dt.date, own_fold: bool) -> list[Task]:
        """What a run of the partition computes. With `own_fold`, that includes a fold that ends on the date."""
        tasks = self.tasks(plan, date)
        if self.of_fold:
            in_force = timeline(plan, self.branch).in_force(date)
            for fold_date in {in_force, date if own_fold else in_force}:
                tasks += self.of_fold(plan, fold_date)
        return list(dict.fromkeys(tasks))


def _one(stage: Stage, **arguments: str) -> Tasks:
    return lambda plan, date: [plan.task(stage, date, **arguments)]


def _with_inputs(tasks: Sequence[Task]) -> list[Task]:
    return [*tasks, *(need for task in tasks for needs in task.needs.values() for need in needs)]


def _walk(branch: str) -> Tasks:
    return lambda plan, date: _with_inputs(walk_forward_tasks(plan, date, branch))


def _models(plan: Plan, date: dt.date, side: str) -> list[Task]:
    return [plan.task(MODELS, date, side=side, **member) for member in members(plan, "recreation")]


def _fold_scores(plan: Plan, date: dt.date) -> list[Task]:
    sides_and_models = ({"side": side, **member} for member in members(plan, "recreation") for side in SIDES)
    return [plan.task(EVALUATIONS, date, fold_date=str(date), **each) for each in sides_and_models]


def _policies(plan: Plan, date: dt.date) -> list[Task]:
    return [fitting_task(plan, date, **member) for member in members(plan, "trading") if member["state"]]


def _day_backtests(plan: Plan, date: dt.date) -> list[Task]:
    """With the fits of strategies, which have no asset of their own, since most folders name none."""
    tasks = _walk("trading")(plan, date)
    return tasks + [fit for task in tasks for fit in task.needs.get("policy", ()) if fit.stage is STRATEGIES]


def _fold_backtests(plan: Plan, date: dt.date) -> list[Task]:
    return [plan.task(BACKTESTS, date, fold_date=str(date), **member) for member in members(plan, "trading")]


def _recreated_book(plan: Plan, date: dt.date) -> list[Task]:
    """A guest run's book has the same slot as the folder's own, and must not take its place."""
    task = plan.task(RECREATED_BOOKS, date)
    if is_guest_run(plan, "recreation"):
        own = plan.own.task(RECREATED_BOOKS, date)
        if own.slot == task.slot and plan.results.current(own.slot, own.key):
            return [own]
    return [task]


_MARKET = (
    Asset(
        "ticks",
        "market",
        "market",
        [TICKS],
        "One row per book update in the kept hours, without halts, stub quotes or crossed, locked or one-sided books.",
        of_day=_one(TICKS),
    ),
    Asset(
        "snapshots",
        "market",
        "market",
        [SNAPSHOTS],
        "One row per trade time: the five-level book and the trade.",
        of_day=_one(SNAPSHOTS),
    ),
)
_recreation = functools.partial(Asset, group="recreation", branch="recreation")
_RECREATION = (
    _recreation(
        "recreation_fold",
        stages=[FOLDS],
        description="One row per day of the chronological split into training, validation and test snapshots.",
        of_fold=_one(FOLDS, branch="recreation"),
    ),
    _recreation(
        "standardized_snapshots",
        stages=[STANDARDIZED],
        description="One row per snapshot of the fold, as z-scores under the training part's time-weighted statistics.",
        of_fold=_one(STANDARDIZED),
    ),
    _recreation(
        "windows",
        stages=[WINDOWS],
        description="One row per rolling window of the fold, as the index of its last snapshot.",
        of_fold=_one(WINDOWS),
    ),
    *(
        _recreation(
            f"{side}_models",
            stages=[MODELS],
            description=f"One model of the {side} side's levels 2 to 5 per name and seed: LOBRM, baselines and floors.",
            kinds=["pytorch", "mlflow"],
            of_fold=functools.partial(_models, side=side),
        )
        for side in SIDES
    ),
    _recreation(
        "champions",
        stages=[CHAMPIONS, PACKAGES],
        description="One registered pyfunc per model, with 80% intervals, and each side's best on validation.",
        kinds=["mlflow"],
        of_fold=lambda plan, date: _with_inputs([champions_task(plan, date)]),
    ),
    _recreation(
        "recreation_scores",
        stages=[WALK_FORWARD["recreation"], EVALUATIONS],
        description="One row per side, model and seed: the day's error under the models in force.",
        kinds=["parquet", "duckdb"],
        of_day=_walk("recreation"),
        of_fold=_fold_scores,
    ),
)
RECREATED_BOOK = _recreation(
    "recreated_book",
    stages=[RECREATED_BOOKS],
    description="One row per quote change of a day without depth: five levels, by the models that were current then.",
    kinds=["parquet", "duckdb"],
    of_day=_recreated_book,
)
POOLED_MODEL = _recreation(
    "pooled_model",
    stages=[POOLED_PACKAGES],
    description="One ladder model per side, over the latest folds of many symbols, for those that have no depth.",
    kinds=["mlflow"],
    of_day=pooled_tasks,
)
_trading = functools.partial(Asset, group="trading", branch="trading")
_TRADING = (
    _trading(
        "trading_fold",
        stages=[FOLDS],
        description="One row per day of the chronological split into training, validation and test book rows.",
        of_fold=_one(FOLDS, branch="trading"),
    ),
    _trading(
        "segments",
        stages=[SEGMENTS],
        description="One row per training segment: the stretches of each training day in which the mid moved most.",
        of_fold=_one(SEGMENTS),
    ),
    _trading(
        "ppo_policies",
        stages=[POLICIES],
        description="One PPO policy per state and seed, at the checkpoint that earned most on validation data.",
        kinds=["pytorch", "mlflow"],
        of_fold=_policies,
    ),
    _trading(
        "backtests",
        stages=[WALK_FORWARD["trading"], BACKTESTS, STRATEGIES],
        description="One row per policy or strategy, and fill model: the day's profit under those in force.",
        kinds=["parquet", "duckdb"],
        of_day=_day_backtests,
        of_fold=_fold_backtests,
    ),
)
STUDY_ASSETS = {
    study.name: Asset(
        study.table,
        "studies",
        study.branch,
        [study.stage],
        f"One row per {TABLES[study.table].grain}.",
        ["duckdb", "mlflow"],
        of_day=_one(study.stage),
    )
    for study in STUDIES.values()
}

CHAIN = {"market": _MARKET, "recreation": _RECREATION, "trading": _TRADING}  # what every usable day goes through
ASSETS = {
    asset.name: asset
    for asset in (*_MARKET, *_RECREATION, POOLED_MODEL, RECREATED_BOOK, *_TRADING, *STUDY_ASSETS.values())
}
ACROSS_SYMBOLS = (TRANSFERS, POOLED_PACKAGES, POOLS, RECREATED_BOOKS, *(study.stage for study in STUDIES.values()))


def _with_all_read(stages: Iterable[Stage]) -> list[Stage]:
    """Each comes after those that it reads."""
    return list(dict.fromkeys(each for stage in stages for each in (*_with_all_read(stage.reads), stage)))


STAGES = {stage.name: stage for stage in _with_all_read(stage for asset in ASSETS.values() for stage in asset.stages)}


def _holders(stage: Stage, reader: Asset) -> set[str]:
    """The assets that hold a stage's results. A stage that none holds stands for those that it reads."""
    holders = [asset for asset in ASSETS.values() if stage in asset.stages]
    if not holders:
        return {name for read in stage.reads for name in _holders(read, reader)}
    return {asset.name for asset in holders if asset.branch in ("market", reader.branch)}


@functools.cache
def _read_by(name: str) -> set[str]:
    asset = ASSETS[name]
    return {holder for stage in asset.stages for read in stage.reads for holder in _holders(read, asset)} - {name}


@functools.cache
def ancestors(name: str) -> set[str]:
    return _read_by(name).union(*map(ancestors, _read_by(name)))


def parents(name: str) -> list[str]:
    """The assets that it reads, less those that it also reaches through another, which would only crowd the graph."""
    return sorted(_read_by(name).difference(*map(ancestors, _read_by(name))))

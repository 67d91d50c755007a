"""The ladder model pooled over symbols. Being scale-free, it also serves a stock that has never had depth data."""

import copy
import datetime as dt
import time
from collections.abc import Iterable, Mapping

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.folds import Fold, Span
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.market.schema import SIDES, DayFormat
from lob_pipeline.market.symbols import is_simulated
from lob_pipeline.recreation import models
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Setup
from lob_pipeline.recreation.uncertainty import calibrate
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS, cleaned_days
from lob_pipeline.stages.market.folds import day_tasks, timeline
from lob_pipeline.stages.recreation.packages import package, register
from lob_pipeline.stages.recreation.samples import SAMPLE_SETTINGS, load_part

POOLED = "_POOLED"  # stands where a symbol would; no real one starts with an underscore
POOLED_MODEL = "ladder_pooled"
_ONE_TICK_SPREAD_TO_JOIN = 0.5
Parts = Mapping[str, tuple[Span, ...]]


def peers_of(plan: Plan) -> list[str]:
    """The symbols whose data may train a model for others. Simulated ones may only where none is real."""
    return [symbol for symbol in plan.symbols if not is_simulated(symbol)] or plan.symbols


def suits_pooling(plan: Plan, symbols: Iterable[str]) -> bool:
    """Whether a pooled model may be the default among these symbols: all must be US stocks.

    Only there is it known to be as good as the filter. Pooled from stocks, it was far worse on a future.
    """
    return all(Instrument(plan.sibling(symbol).settings.market).units(DayFormat()).is_us_stock for symbol in symbols)


def pool_folds(plan: Plan, until: dt.date) -> dict[str, Fold]:
    """The latest scheduled fold up to `until` of each symbol in the pool."""
    configured = [symbol.upper() for symbol in plan.settings.recreation.pooled_symbols]
    folds = {}
    peers = peers_of(plan)
    if unknown := [symbol for symbol in configured if symbol not in peers]:
        raise NotEnoughData(
            f"recreation.pooled_symbols names {unknown[0]}, but only these can be pooled: {', '.join(peers[:30])}"
        )
    for symbol in configured or peers:
        line = timeline(plan.sibling(symbol), "recreation")
        days = cleaned_days(plan.sibling(symbol))
        if date := max((date for date in line.scheduled.values() if date <= until), default=None):
            fold = line.fold(date)
            if configured or (days[fold.train[0].date]["one_tick_spread"] or 0) >= _ONE_TICK_SPREAD_TO_JOIN:
                folds[symbol] = fold
    return folds


def pool_needs(plan: Plan, pool: Mapping[str, Parts]) -> dict[str, list[Task]]:
    return {
        f"{symbol} {name}": tasks
        for symbol, parts in pool.items()
        for name, tasks in day_tasks(plan.sibling(symbol), *parts.values()).items()
    }


def load_pool(work: Work, part: str, side: str) -> list[Examples]:
    examples: list[Examples] = []
    for symbol, parts in work.facts["members"].items():
        own = copy.copy(work)
        own.inputs = {name: work.inputs[f"{symbol} {name}"] for name in ("ticks", "snapshots")}
        for span in parts[part]:  # singly, since two spans of one day would count as one
            own.facts = {"parts": {part: [span]}}
            examples += load_part(own, part, side).values()
    if not examples:
        raise NotEnoughData("the pooled symbols have no window to learn from")
    return examples


def _plan_pooled(plan: Plan, date: dt.date, side: str, model: str) -> Recipe:
    folds = pool_folds(plan, date)
    if max((fold.date for fold in folds.values()), default=None) != date:
        raise NotEnoughData("no symbol of the pool has a fold that ends on this day")
    pool = {symbol: {"train": fold.train, "validation": fold.validation} for symbol, fold in folds.items()}
    seen_through = max(fold.validation[-1].date for fold in folds.values())
    facts = {
        "members": pool,
        "seen_through": seen_through,
        "split_kind": "pooled",
        "version": models.entry(model).revision,
    }
    return Recipe("recreation", pool_needs(plan, pool), [SAMPLE_SETTINGS], facts)


def _train_pooled(work: Work) -> Info:
    side = work.arguments["side"]
    model = models.create(Setup(name=POOLED_MODEL, side=side, scales={}, settings=work.settings.recreation))
    train, validation = (load_pool(work, part, side) for part in ("train", "validation"))
    started = time.perf_counter()
    model.fit(train, validation)
    symbols = {"symbols": list(work.facts["members"])}
    run = work.track("recreation", time.perf_counter() - started, symbols)
    return package(work, model, calibrate(model, validation), run) | symbols


POOLED_PACKAGES = Stage(
    "pooled_packages", _plan_pooled, _train_pooled, reads=[TICKS, SNAPSHOTS], tracked=True, mirror=register
)


def pooled_tasks(plan: Plan, until: dt.date) -> list[Task]:
    """Each side's pooled model that is current on that date."""
    pool = plan.sibling(POOLED)
    date = max((fold.date for fold in pool_folds(pool, until).values()), default=None)
    if date is None:
        raise NotEnoughData("there is no earlier fold of this symbol, or of one with a one-tick spread to pool")
    return [pool.task(POOLED_PACKAGES, date, side=side, model=POOLED_MODEL) for side in SIDES]


def default_pooled_tasks(plan: Plan, until: dt.date) -> list[Task]:
    """As `pooled_tasks`, for a symbol with no model of its own. Empty where the filter serves it instead."""
    pool = pool_folds(plan.sibling(POOLED), until) if suits_pooling(plan, [plan.symbol]) else {}
    return pooled_tasks(plan, until) if pool and suits_pooling(plan, pool) else []

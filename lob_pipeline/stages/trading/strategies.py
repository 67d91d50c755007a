"""Fitting and tuning a strategy on a fold, and loading one that is stored."""

import datetime as dt
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from lob_pipeline.engine.plan import Plan, once_per_plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS, units_of
from lob_pipeline.stages.market.folds import day_tasks, timeline
from lob_pipeline.stages.trading.days import ROW_SETTINGS, days_of, event_files, trading_facts
from lob_pipeline.store.code import code_revision, code_source, load_code
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result
from lob_pipeline.trading import strategies
from lob_pipeline.user_code import MissingCode, explaining_faults, is_user_name

if TYPE_CHECKING:
    from lob_pipeline.trading.strategies.base import Strategy

_PARAMETERS = "trading.parameters."


def seeds_of(strategy: str, seeds: tuple[int, ...]) -> tuple[int, ...]:
    """Planning runs no user's code, so any user's strategy is taken to need seeds."""
    return seeds if is_user_name(strategy) or strategies.entry(strategy).seeded else (0,)


def check_names(settings: TradingSettings) -> None:
    for name in (*settings.strategies, *(setting.rpartition(".")[0] for setting in settings.parameters)):
        if not is_user_name(name):
            strategies.entry(name)


def own_settings(values: Mapping[str, Any], strategy: str) -> dict[str, Any]:
    """From settings by dotted name."""
    prefix = f"{_PARAMETERS}{strategy}."
    return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}


def settings_read(strategy: str) -> list[str]:
    """A user's strategy may be an `Agent`, which trains as PPO does."""
    training = ["trading.segments", "trading.ppo"] if is_user_name(strategy) else []
    return [*ROW_SETTINGS, "trading.rules", "trading.orders", f"{_PARAMETERS}{strategy}", *training]


def strategy_class(folder: DataFolder, name: str, revision: str | None = None) -> type[Strategy]:
    from lob_pipeline.trading.strategies.base import Strategy

    return load_code(folder, name, Strategy, revision) if is_user_name(name) else strategies.built_in(name)


def running(folder: DataFolder, name: str) -> AbstractContextManager[None]:
    return explaining_faults(name, code_source(folder, name) if is_user_name(name) else None)


@once_per_plan
def _revision(plan: Plan, strategy: str) -> str | int:
    try:
        return code_revision(plan.folder, strategy) if is_user_name(strategy) else strategies.entry(strategy).version
    except MissingCode:
        return "missing"  # its own work then fails with the reason, and all other work goes on


def _plan_strategy(plan: Plan, date: dt.date, strategy: str, seed: int) -> Recipe:
    fold = timeline(plan, "trading").fold(date)
    parts = {"train": fold.train, "validation": fold.validation}
    facts = trading_facts(plan, fold, parts) | {"revision": _revision(plan, strategy)}
    hints = event_files(plan, *parts.values())
    return Recipe("trading", day_tasks(plan, *parts.values()), settings_read(strategy), facts, hints=hints)


def _fit(work: Work) -> Info:
    from lob_pipeline.trading.strategies.tuning import fit_and_tune

    name = work.arguments["strategy"]
    given = own_settings(work.values, name)
    kind = strategy_class(work.folder, name, work.facts["revision"])
    folder = work.out / "model"
    folder.mkdir()
    started = time.perf_counter()
    with running(work.folder, name):
        untrained = kind(**given)
        untrained.seed = given.get("seed", work.arguments["seed"])
        train, validation = (days_of(work, work.facts["parts"][part]) for part in ("train", "validation"))
        fitted = fit_and_tune(untrained, train, validation, work.progress)
        fitted.strategy.save(folder)
    seconds = work.seconds_since(started)
    settings = fitted.strategy.settings
    tried = (
        {**work.facts, **work.arguments, "trial": number, **trial.as_row(), "chosen": trial is fitted.chosen}
        for number, trial in enumerate(fitted.trials)
    )
    work.write("strategy_trials", tried)
    metrics = {"chosen_validation_net_cash": fitted.chosen.validation_net_cash}
    parameters = {f"{_PARAMETERS}{setting}": value for setting, value in settings.items()}
    parameters["revision"] = work.facts["revision"]
    run = work.track("trading", seconds, parameters, curves=fitted.curves, metrics=metrics, artifacts=folder)
    day = work.input("ticks").info
    return {
        "revision": work.facts["revision"],
        "settings": settings,
        "train_seconds": seconds,
        "validation": {"realistic": fitted.chosen.validation_net_cash / units_of(day).cash(day["tick_size"])},
        "mlflow": run,
    }


def stored_strategy(folder: DataFolder, result: Result) -> Strategy:
    strategy = strategy_class(folder, result.arguments["strategy"], result.info["revision"])()
    strategy.load(result.path / "model")
    return strategy


STRATEGIES = Stage("strategies", _plan_strategy, _fit, [TICKS, SNAPSHOTS], tracked=True)

"""Backtests of policies and strategies."""

import dataclasses
import datetime as dt
import time
from typing import TYPE_CHECKING

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import day_tasks, timeline
from lob_pipeline.stages.trading.days import ROW_SETTINGS, days_of, event_files, trading_facts
from lob_pipeline.stages.trading.policies import POLICIES, stored_weights, training_recipe
from lob_pipeline.stages.trading.segments import TRAINING_INPUTS, scaling_of
from lob_pipeline.stages.trading.strategies import STRATEGIES, running, settings_read, stored_strategy
from lob_pipeline.store.results import Result
from lob_pipeline.store.views.trading_tables import DAILY_PNL
from lob_pipeline.trading import strategies
from lob_pipeline.trading.one_share.tape import FILL_MODELS
from lob_pipeline.trading.summary import summarize

if TYPE_CHECKING:
    import pandas as pd

    from lob_pipeline.trading.strategies.base import Strategy

PLAY_SETTINGS = (*ROW_SETTINGS, "trading.rules", "trading.ppo.sample_actions")
REPLAYED = ("trading.replay", "trading.rules.", "trading.orders.")
_TOTALS = ("trades", "gross_ticks", "net_ticks", "net_cash", "spread_cash", "move_cash", "fee_cash", "fills")


def _plan_yardsticks(plan: Plan, date: dt.date) -> Recipe:
    return dataclasses.replace(training_recipe(plan, date, []), settings=[*ROW_SETTINGS, "trading.rules"])


def _tune_yardsticks(work: Work) -> Info:
    """They share one result, since only the imbalance rule has anything to tune."""
    from lob_pipeline.trading.strategies.yardsticks import Imbalance

    segments = work.input("segments")
    started = time.perf_counter()
    rule = Imbalance()
    rule.fit((), days_of(work, work.facts["parts"]["validation"]))
    thresholds = rule.thresholds
    run = work.track("yardsticks", time.perf_counter() - started, parameters={str(k): v for k, v in thresholds.items()})
    return {**segments.info, "thresholds": thresholds, "validation": rule.validation_net_ticks, "mlflow": run}


YARDSTICKS = Stage("yardsticks", _plan_yardsticks, _tune_yardsticks, TRAINING_INPUTS, tracked=True)


def fitting_task(plan: Plan, date: dt.date, strategy: str, state: int | None, seed: int) -> Task:
    """The task that trains or tunes it on the fold of that date.

    A policy of the paper has a `state`. Yardsticks with no settings of their own share one task, as in data format 1.
    """
    if plan.settings.trading.replay:
        plan = plan.without(REPLAYED)
    if state:
        return plan.task(POLICIES, date, strategy=strategy, state=state, seed=seed)
    has_settings = any(name.startswith(f"{strategy}.") for name in plan.settings.trading.parameters)
    if strategy in strategies.YARDSTICKS and not has_settings:
        return plan.task(YARDSTICKS, date)
    return plan.task(STRATEGIES, date, strategy=strategy, seed=seed)


def player(work: Work, fitted: Result, strategy: str, seed: int) -> Strategy:
    """From the result of a `fitting_task`."""
    from lob_pipeline.trading.ppo.network import Network
    from lob_pipeline.trading.strategies.one_share import Policy
    from lob_pipeline.trading.strategies.yardsticks import Imbalance

    if fitted.slot.stage == STRATEGIES.name:
        return stored_strategy(work.folder, fitted)
    if fitted.slot.stage == YARDSTICKS.name:
        yardstick = strategies.built_in(strategy)(seed=seed)
        if isinstance(yardstick, Imbalance):
            yardstick.thresholds = fitted.info["thresholds"]
        return yardstick
    sampling_seed = seed if work.settings.trading.ppo.sample_actions else None
    return Policy(Network.from_weights(stored_weights(fitted)), scaling_of(fitted), sampling_seed)


def _plan_backtest(plan: Plan, date: dt.date, fold_date: str, strategy: str, state: int | None, seed: int) -> Recipe:
    line = timeline(plan, "trading")
    fold = line.fold(dt.date.fromisoformat(fold_date))
    parts = {part: spans for part, spans in line.scored_parts(date, fold.date).items() if part != "validation"}
    policy = fitting_task(plan, fold.date, strategy, state, seed)
    return Recipe(
        "trading",
        day_tasks(plan, *parts.values()) | {"policy": [policy]},
        settings_read(strategy) if policy.stage is STRATEGIES else PLAY_SETTINGS,
        trading_facts(plan, fold, parts),
        hints=event_files(plan, *parts.values()) | {"fitted_under": policy.slot.settings_id},
    )


def realistic_rows(stored: pd.DataFrame) -> pd.DataFrame:
    """Of a backtest's table, as its view shows them."""
    is_daily = "wins" in stored
    columns = [column.name for column in DAILY_PNL if column.name not in stored] if is_daily else []
    rows = stored[stored.fill_model == "realistic"].rename(columns={"day": "date"})
    return rows.reindex(columns=[*rows, *columns])  # data format 1 stored fewer


def _test_figures(work: Work) -> Info:
    import pandas as pd

    tables = (realistic_rows(pd.read_parquet(work.out / f"{name}.parquet")) for name in ("daily_pnl", "intraday_pnl"))
    figures = summarize(*tables).as_row()
    return {f"realistic_{name}": value for name, value in figures.items() if isinstance(value, float)}


def _backtest(work: Work) -> Info:
    policy = work.input("policy")
    (spans,) = work.facts["parts"].values()
    name = work.arguments["strategy"]
    run = policy.info["mlflow"]
    labels = {**work.arguments, **work.facts, "mlflow_run_id": run.get("run_id")}
    with running(work.folder, name):
        strategy = player(work, policy, name, work.arguments["seed"])
        played = [
            strategy.play(day, fill_model).rows(labels | day.labels | {"fill_model": fill_model})
            for day in days_of(work, spans)
            for fill_model in strategy.fill_models
        ]
    for table in played[0]:
        work.write(table, (rows[table] for rows in played))
    totals: Info = {}
    for day in (rows["daily_pnl"] for rows in played):
        for column in _TOTALS:
            label = f"{day['fill_model']}_{column}"
            totals[label] = totals.get(label, 0) + day[column]
    if "test" in work.facts["parts"]:
        totals = _test_figures(work) | totals
    is_tuned = policy.slot.stage != YARDSTICKS.name or name == "imbalance"
    validation = policy.info["validation"] if is_tuned else {}
    return totals | {"days": len(spans), "validation_net_ticks": validation, "mlflow": run}


def _mirror_totals(work: Work, info: Info) -> None:
    """Add the test totals to the policy's MLflow run. The yardsticks share one, so their metrics are prefixed."""
    is_shared = work.arguments["strategy"] in strategies.YARDSTICKS
    prefix = "{strategy}_{seed}_test".format(**work.arguments) if is_shared else "test"
    totals = {f"{prefix}_{name}": total for name, total in info.items() if name.startswith(FILL_MODELS)}
    is_replay = work.facts["fitted_under"] != work.slot.settings_id
    if "test" in work.facts["parts"] and not is_replay:
        work.tracker.add_metrics(info["mlflow"]["run_id"], totals)


BACKTESTS = Stage(
    "backtests",
    _plan_backtest,
    _backtest,
    [POLICIES, YARDSTICKS, STRATEGIES, TICKS, SNAPSHOTS],
    tracked=True,
    mirror=_mirror_totals,
)

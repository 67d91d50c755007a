"""Backtests of policies and yardsticks, under both fill models."""

import dataclasses
import datetime as dt
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work
from lob_pipeline.settings.trading import FillModel
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import day_tasks, timeline
from lob_pipeline.stages.trading.policies import POLICIES, stored_weights, training_recipe
from lob_pipeline.stages.trading.segments import ROW_SETTINGS, TRAINING_INPUTS, load_rows, scaling_of, trading_facts
from lob_pipeline.store.results import Result
from lob_pipeline.trading.simulation.book_rows import BookRows
from lob_pipeline.trading.simulation.tape import FILL_MODELS, Tape, make_tape

if TYPE_CHECKING:
    from lob_pipeline.trading.simulation.backtest import Played

PLAY_SETTINGS = (*ROW_SETTINGS, "trading.rules", "trading.ppo.sample_actions")
Player = Callable[[BookRows, Tape, FillModel], "Played"]


def _plan_yardsticks(plan: Plan, date: dt.date) -> Recipe:
    return dataclasses.replace(training_recipe(plan, date, []), settings=[*ROW_SETTINGS, "trading.rules"])


def _tune_yardsticks(work: Work) -> Info:
    """The imbalance rule gets its own thresholds for each fill model."""
    from lob_pipeline.trading.strategies.yardsticks import tune_imbalance

    segments = work.input("segments")
    settings = work.settings.trading
    started = time.perf_counter()

    def validation(fill_model: FillModel) -> Iterator[tuple[BookRows, Tape]]:
        for span in work.facts["parts"]["validation"]:
            book = load_rows(work, span)
            yield book, make_tape(book, scaling_of(segments), fill_model, settings.rules)

    tuned = {fill_model: tune_imbalance(validation(fill_model)) for fill_model in FILL_MODELS}
    thresholds = {fill_model: rule for fill_model, (rule, _) in tuned.items()}
    profits = {fill_model: profit for fill_model, (_, profit) in tuned.items()}
    run = work.track("yardsticks", time.perf_counter() - started, parameters={str(k): v for k, v in thresholds.items()})
    return {**segments.info, "thresholds": thresholds, "validation": profits, "mlflow": run}


YARDSTICKS = Stage("yardsticks", _plan_yardsticks, _tune_yardsticks, TRAINING_INPUTS, tracked=True)


def player(work: Work, policy: Result, strategy: str, seed: int) -> Player:
    from lob_pipeline.trading.ppo.play import Network
    from lob_pipeline.trading.simulation.backtest import play_policy
    from lob_pipeline.trading.strategies import yardsticks

    if policy.slot.stage == YARDSTICKS.name:
        tuned = {name: yardsticks.Thresholds(*rule) for name, rule in policy.info["thresholds"].items()}
        return lambda book, tape, fill_model: yardsticks.play_yardstick(strategy, book, tape, tuned[fill_model], seed)
    network = Network.from_weights(stored_weights(policy))
    sampling_seed = seed if work.settings.trading.ppo.sample_actions else None
    return lambda _, tape, __: play_policy(tape, network, sampling_seed)


def _plan_backtest(plan: Plan, date: dt.date, fold_date: str, strategy: str, state: int | None, seed: int) -> Recipe:
    line = timeline(plan, "trading")
    fold = line.fold(dt.date.fromisoformat(fold_date))
    parts = {part: spans for part, spans in line.scored_parts(date, fold.date).items() if part != "validation"}
    policy = (
        plan.task(POLICIES, fold.date, strategy=strategy, state=state, seed=seed)
        if state
        else plan.task(YARDSTICKS, fold.date)
    )
    needs = day_tasks(plan, *parts.values()) | {"policy": [policy]}
    return Recipe("trading", needs, PLAY_SETTINGS, trading_facts(plan, fold, parts))


def _backtest(work: Work) -> Info:
    from lob_pipeline.trading.simulation.backtest import day_totals, intraday_columns, trade_columns

    policy = work.input("policy")
    (spans,) = work.facts["parts"].values()
    strategy = work.arguments["strategy"]
    play = player(work, policy, strategy, work.arguments["seed"])
    run = policy.info["mlflow"]
    days = []
    trades = []
    minutes = []
    for span in spans:
        book = load_rows(work, span)
        notes = {"ends_in_halt": work.input("ticks", span.date).info["ends_in_halt"], "mlflow_run_id": run["run_id"]}
        for fill_model in FILL_MODELS:
            tape = make_tape(book, scaling_of(policy), fill_model, work.settings.trading.rules)
            played = play(book, tape, fill_model)
            labels = {**work.arguments, **work.facts, "fill_model": fill_model, "day": span.date}
            labels["currency"] = book.units.currency
            columns = trade_columns(played, book)
            trades.append(labels | columns)
            minutes.append(labels | intraday_columns(played, book, columns))
            days.append(labels | day_totals(played, book, columns) | notes)
    for table, rows in (("daily_pnl", days), ("trades", trades), ("intraday_pnl", minutes)):
        work.write(table, rows)
    totals = {
        f"{fill_model}_{name}": sum(day[name] for day in days if day["fill_model"] == fill_model)
        for fill_model in FILL_MODELS
        for name in ("trades", "gross_ticks", "net_ticks", "net_cash")
    }
    validation = policy.info["validation"] if work.arguments["state"] or strategy == "imbalance" else {}
    return totals | {"days": len(spans), "validation_net_ticks": validation, "mlflow": run}


def _mirror_totals(work: Work, info: Info) -> None:
    """Add the test totals to the policy's MLflow run. The yardsticks share one, so their metrics are prefixed."""
    prefix = "test" if work.arguments["state"] else "{strategy}_{seed}_test".format(**work.arguments)
    totals = {f"{prefix}_{name}": total for name, total in info.items() if name.startswith(FILL_MODELS)}
    if "test" in work.facts["parts"]:
        work.tracker.add_metrics(info["mlflow"]["run_id"], totals)


BACKTESTS = Stage(
    "backtests",
    _plan_backtest,
    _backtest,
    [POLICIES, YARDSTICKS, TICKS, SNAPSHOTS],
    tracked=True,
    mirror=_mirror_totals,
)

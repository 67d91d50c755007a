"""Backtests of policies and yardsticks, under both fill models."""

import dataclasses
import datetime as dt
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from lob_pipeline.settings import FillModel
from lob_pipeline.stages.folds import day_steps, timeline
from lob_pipeline.stages.plan import Plan
from lob_pipeline.stages.policies import POLICIES, stored_weights, training_recipe
from lob_pipeline.stages.segments import TICK_SETTINGS, load_ticks, scaling_of, trading_facts
from lob_pipeline.stages.steps import Info, Job, Recipe, Stage
from lob_pipeline.store.results import Result
from lob_pipeline.trading.tape import FILL_MODELS, Tape, make_tape
from lob_pipeline.trading.ticks import Ticks

if TYPE_CHECKING:
    from lob_pipeline.trading.backtest import Played

PLAY_SETTINGS = (*TICK_SETTINGS, "trading.rules", "trading.ppo.sample_actions")
Player = Callable[[Ticks, Tape, FillModel], "Played"]


def _plan_yardsticks(plan: Plan, date: dt.date) -> Recipe:
    return dataclasses.replace(training_recipe(plan, date, []), settings=[*TICK_SETTINGS, "trading.rules"])


def _tune_yardsticks(job: Job) -> Info:
    """The imbalance rule gets its own thresholds for each fill model."""
    from lob_pipeline.trading.yardsticks import tune_imbalance

    segments, settings, started = job.input("segments"), job.settings.trading, time.perf_counter()

    def validation(fill_model: FillModel) -> Iterator[tuple[Ticks, Tape]]:
        for span in job.facts["parts"]["validation"]:
            ticks = load_ticks(job, span)
            yield ticks, make_tape(ticks, scaling_of(segments), fill_model, settings.rules)

    tuned = {fill_model: tune_imbalance(validation(fill_model)) for fill_model in FILL_MODELS}
    thresholds = {fill_model: rule for fill_model, (rule, _) in tuned.items()}
    profits = {fill_model: profit for fill_model, (_, profit) in tuned.items()}
    run = job.track("yardsticks", time.perf_counter() - started, parameters={str(k): v for k, v in thresholds.items()})
    return {**segments.info, "thresholds": thresholds, "validation": profits, "mlflow": run}


YARDSTICKS = Stage("yardsticks", _plan_yardsticks, _tune_yardsticks, tracked=True)


def player(job: Job, policy: Result, strategy: str, seed: int) -> Player:
    from lob_pipeline.trading import yardsticks
    from lob_pipeline.trading.backtest import play_policy
    from lob_pipeline.trading.play import Network

    if policy.slot.stage == YARDSTICKS.name:
        tuned = {name: yardsticks.Thresholds(*rule) for name, rule in policy.info["thresholds"].items()}
        return lambda ticks, tape, fill_model: yardsticks.play_yardstick(strategy, ticks, tape, tuned[fill_model], seed)
    network = Network.from_weights(stored_weights(policy))
    sampling_seed = seed if job.settings.trading.ppo.sample_actions else None
    return lambda _, tape, __: play_policy(tape, network, sampling_seed)


def _plan_backtest(plan: Plan, date: dt.date, fold_date: str, strategy: str, state: int | None, seed: int) -> Recipe:
    line = timeline(plan, "trading")
    fold = line.fold(dt.date.fromisoformat(fold_date))
    parts = {part: spans for part, spans in line.scored_parts(date, fold.date).items() if part != "validation"}
    policy = (
        plan.step(POLICIES, fold.date, strategy=strategy, state=state, seed=seed)
        if state
        else plan.step(YARDSTICKS, fold.date)
    )
    needs = day_steps(plan, *parts.values()) | {"policy": [policy]}
    return Recipe("trading", needs, PLAY_SETTINGS, trading_facts(plan, fold, parts))


def _backtest(job: Job) -> Info:
    from lob_pipeline.trading.backtest import day_totals, intraday_columns, trade_columns

    policy, (spans,), strategy = job.input("policy"), job.facts["parts"].values(), job.arguments["strategy"]
    play, run = player(job, policy, strategy, job.arguments["seed"]), policy.info["mlflow"]
    days, trades, minutes = [], [], []
    for span in spans:
        ticks = load_ticks(job, span)
        notes = {"ends_in_halt": job.input("ticks", span.date).info["ends_in_halt"], "mlflow_run_id": run["run_id"]}
        for fill_model in FILL_MODELS:
            tape = make_tape(ticks, scaling_of(policy), fill_model, job.settings.trading.rules)
            played = play(ticks, tape, fill_model)
            labels = {**job.arguments, **job.facts, "fill_model": fill_model, "day": span.date}
            columns = trade_columns(played, ticks)
            trades.append(labels | columns)
            minutes.append(labels | intraday_columns(played, ticks, columns))
            days.append(labels | day_totals(played, columns) | notes)
    for table, rows in (("daily_pnl", days), ("trades", trades), ("intraday_pnl", minutes)):
        job.write(table, rows)
    totals = {
        f"{fill_model}_{name}": sum(day[name] for day in days if day["fill_model"] == fill_model)
        for fill_model in FILL_MODELS
        for name in ("trades", "gross_ticks", "net_ticks")
    }
    validation = policy.info["validation"] if job.arguments["state"] or strategy == "imbalance" else {}
    return totals | {"days": len(spans), "validation_net_ticks": validation, "mlflow": run}


def _mirror_totals(job: Job, info: Info) -> None:
    """The yardsticks share one run, so theirs carry their names."""
    prefix = "test" if job.arguments["state"] else "{strategy}_{seed}_test".format(**job.arguments)
    totals = {f"{prefix}_{name}": total for name, total in info.items() if name.startswith(FILL_MODELS)}
    if "test" in job.facts["parts"]:
        job.tracker.add_metrics(info["mlflow"]["run_id"], totals)


BACKTESTS = Stage("backtests", _plan_backtest, _backtest, tracked=True, mirror=_mirror_totals)

"""Training a PPO policy on a fold, and backtesting it. Numba and PyTorch load only in the workers."""

import datetime as dt
import json
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import safetensors.numpy

from lob_pipeline.market.folds import Span
from lob_pipeline.settings import TradingSettings
from lob_pipeline.stages.folds import day_steps, timeline
from lob_pipeline.stages.plan import Plan
from lob_pipeline.stages.segments import (
    SEGMENTS,
    TICK_SETTINGS,
    day_segments,
    load_segments,
    load_ticks,
    trading_facts,
)
from lob_pipeline.stages.steps import Info, Job, Recipe, Stage, Step, read_table
from lob_pipeline.store.results import Result
from lob_pipeline.trading.segments import draw_segments
from lob_pipeline.trading.tape import FILL_MODELS, Tape, make_tape
from lob_pipeline.trading.ticks import Scaling, Ticks

if TYPE_CHECKING:
    from lob_pipeline.trading.backtest import Played
    from lob_pipeline.trading.training import Checkpoint

Player = Callable[[Ticks, Tape], "Played"]


def training_recipe(plan: Plan, date: dt.date, **more_needs: list[Step]) -> Recipe:
    fold = timeline(plan, "trading").fold(date)
    parts = {"train": fold.train, "validation": fold.validation}
    needs = day_steps(plan, *parts.values()) | {"segments": [plan.step(SEGMENTS, date)]} | more_needs
    settings = [*TICK_SETTINGS, "trading.segments", "trading.rules", "trading.ppo"]
    return Recipe("trading", needs, settings, trading_facts(plan, fold, parts))


def _plan_policy(plan: Plan, date: dt.date, strategy: str, state: int, seed: int) -> Recipe:
    return training_recipe(plan, date)


def scaling_of(result: Result) -> Scaling:
    mean, std, spread = result.info["scaling"].values()
    return Scaling(tuple(mean), tuple(std), spread)


def validation_tapes(job: Job, scaling: Scaling) -> Iterator[tuple[Ticks, Tape]]:
    settings = job.settings.trading
    for span in job.facts["parts"]["validation"]:
        day = load_ticks(job, span)
        segments = day_segments(job, span, day) if settings.ppo.validate_on == "segments" else []
        for ticks in [day.cut(part.start - span.start, part.stop - span.start) for part in segments] or [day]:
            yield ticks, make_tape(ticks, scaling, settings.ppo.fill_model, settings.rules)


def train_policy(job: Job, settings: TradingSettings, state: int, seed: int) -> tuple["Checkpoint", list[Info]]:
    """The checkpoint that did best on validation data, and the metrics of them all."""
    from lob_pipeline.trading import training

    segments = job.input("segments")
    pool = [Span(row["day"], row["start"], row["stop"]) for row in read_table(segments, "segments").to_pylist()]
    drawn, scaling = (
        load_segments(job, draw_segments(pool, settings.segments.count, seed)),
        scaling_of(segments),
    )
    checkpoints = training.train_checkpoints(training.training_envs(drawn, scaling, state, settings), settings, seed)
    tapes = (tape for _, tape in validation_tapes(job, scaling))
    best = training.choose_checkpoint(checkpoints, tapes, seed if settings.ppo.sample_actions else None)
    return best, [checkpoint.metrics for checkpoint in checkpoints]


def _train(job: Job) -> Info:
    _, state, seed = job.arguments.values()
    settings, started = job.settings.trading, time.perf_counter()
    best, curves = train_policy(job, settings, state, seed)
    seconds, folder = time.perf_counter() - started, job.out / "model"
    info = {**job.input("segments").info, **best.metrics, "train_seconds": seconds}
    folder.mkdir()
    (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(best.weights))
    setup = {"state": state, "seed": seed, "scaling": info["scaling"], "settings": settings.model_dump()}
    (folder / "setup.json").write_text(json.dumps(setup, indent=1))
    chosen = {f"chosen_{name}": best.metrics[name] for name in ("steps", "validation_net_ticks")}
    chosen["segment_pool"] = info["pool"]
    return info | {"mlflow": job.track("trading", seconds, curves=curves, metrics=chosen, artifacts=folder)}


POLICIES = Stage("policies", _plan_policy, _train, tracked=True)


def policy_player(job: Job, policy: Result) -> Player:
    from lob_pipeline.trading.backtest import play_policy
    from lob_pipeline.trading.play import Network

    network = Network.from_weights(safetensors.numpy.load_file(policy.path / "model" / "weights.safetensors"))
    seed = policy.arguments["seed"] if job.settings.trading.ppo.sample_actions else None
    return lambda _, tape: play_policy(tape, network, seed)


def backtest_recipe(plan: Plan, date: dt.date, fold_date: dt.date, policy: Step) -> Recipe:
    line = timeline(plan, "trading")
    parts = {part: spans for part, spans in line.scored_parts(date, fold_date).items() if part != "validation"}
    needs = day_steps(plan, *parts.values()) | {"policy": [policy]}
    settings = [*TICK_SETTINGS, "trading.rules", "trading.ppo.sample_actions"]
    return Recipe("trading", needs, settings, trading_facts(plan, line.fold(fold_date), parts))


def _plan_backtest(plan: Plan, date: dt.date, fold_date: str, strategy: str, state: int, seed: int) -> Recipe:
    trained_on = dt.date.fromisoformat(fold_date)
    return backtest_recipe(
        plan, date, trained_on, plan.step(POLICIES, trained_on, strategy=strategy, state=state, seed=seed)
    )


def _backtest(job: Job) -> Info:
    from lob_pipeline.trading.backtest import day_totals, trade_columns

    policy, (spans,) = job.input("policy"), job.facts["parts"].values()
    play, run = policy_player(job, policy), policy.info["mlflow"]
    days, trades = [], []
    for span in spans:
        ticks = load_ticks(job, span)
        for fill_model in FILL_MODELS:
            played = play(ticks, make_tape(ticks, scaling_of(policy), fill_model, job.settings.trading.rules))
            labels = {**job.arguments, **job.facts, "fill_model": fill_model, "day": span.date}
            columns = trade_columns(played, ticks)
            trades.append(labels | columns)
            notes = {
                "ends_in_halt": job.input("ticks", span.date).info["ends_in_halt"],
                "mlflow_run_id": run["run_id"],
            }
            days.append(labels | day_totals(played, columns) | notes)
    job.write("daily_pnl", days)
    job.write("trades", trades)
    totals = {
        f"{fill_model}_{name}": sum(day[name] for day in days if day["fill_model"] == fill_model)
        for fill_model in FILL_MODELS
        for name in ("trades", "gross_ticks", "net_ticks")
    }
    if "test" in job.facts["parts"]:
        job.tracker.add_metrics(run["run_id"], {f"test_{name}": total for name, total in totals.items()})
    return totals | {"days": len(spans), "mlflow": run}


BACKTESTS = Stage("backtests", _plan_backtest, _backtest, tracked=True)

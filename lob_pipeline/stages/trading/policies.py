"""Training PPO policies on a fold, and the trials that tune them. Numba and PyTorch load only in the workers."""

import dataclasses
import datetime as dt
import json
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.stages.market.folds import day_tasks, timeline
from lob_pipeline.stages.trading.days import ROW_SETTINGS, load_rows, trading_facts
from lob_pipeline.stages.trading.segments import (
    SEGMENTS,
    TRAINING_INPUTS,
    day_segments,
    load_segments,
    scaling_of,
    segment_pool,
)
from lob_pipeline.store.results import Result
from lob_pipeline.trading.one_share.tape import Tape, make_tape
from lob_pipeline.trading.ppo.segments import draw_segments

if TYPE_CHECKING:
    from lob_pipeline.trading.ppo.training import Checkpoint

_TRAINING_SECTIONS = ("segments", "rules", "ppo")  # of the `trading` settings
_RANDOM_TRIALS = 4  # before the Gaussian process has enough to go on


def training_recipe(plan: Plan, date: dt.date, trials: list[Task]) -> Recipe:
    fold = timeline(plan, "trading").fold(date)
    parts = {"train": fold.train, "validation": fold.validation}
    needs = day_tasks(plan, *parts.values()) | {"segments": [plan.task(SEGMENTS, date)], "trials": trials}
    settings = [*ROW_SETTINGS, *(f"trading.{name}" for name in _TRAINING_SECTIONS)]
    return Recipe("trading", needs, settings, trading_facts(plan, fold, parts))


def trial_tasks(plan: Plan, date: dt.date, state: int, count: int) -> list[Task]:
    return [plan.task(TRIALS, date, state=state, trial=number) for number in range(count)]


def _validation_tapes(work: Work) -> Iterator[Tape]:
    settings = work.settings.trading
    scaling = scaling_of(work.input("segments"))
    for span in work.facts["parts"]["validation"]:
        day = load_rows(work, span)
        segments = day_segments(work, span, day) if settings.ppo.validate_on == "segments" else []
        for book in [day.cut(part.start - span.start, part.stop - span.start) for part in segments] or [day]:
            yield make_tape(book, scaling, settings.ppo.fill_model, settings.rules)


def _with_ppo(settings: TradingSettings, values: dict[str, Any]) -> TradingSettings:
    return settings.model_copy(update={"ppo": settings.ppo.model_copy(update=values)})


def _train(work: Work, settings: TradingSettings, seed: int) -> tuple[Checkpoint, Info]:
    """The checkpoint that did best on validation data, and how the training went."""
    from lob_pipeline.trading.ppo import training

    segments = work.input("segments")
    started = time.perf_counter()
    pool = segment_pool(segments)
    drawn = load_segments(work, draw_segments(pool, settings.segments.count, seed))
    envs = training.training_envs(drawn, scaling_of(segments), work.arguments["state"], settings)
    checkpoints = training.train_checkpoints(envs, settings, seed, work.progress)
    best = training.choose_checkpoint(
        checkpoints, _validation_tapes(work), seed if settings.ppo.sample_actions else None
    )
    chosen = {f"chosen_{name}": best.metrics[name] for name in ("steps", "validation_net_ticks")}
    return best, {
        "seconds": work.seconds_since(started),
        "curves": [checkpoint.metrics for checkpoint in checkpoints],
        "metrics": chosen | {"segment_pool": len(pool)},
        "parameters": {f"trading.ppo.{name}": value for name, value in settings.ppo},
    }


def _plan_policy(plan: Plan, date: dt.date, strategy: str, state: int, seed: int) -> Recipe:
    trials = plan.settings.trading.tuning.trials if strategy == "ppo_tuned" else 0
    return training_recipe(plan, date, trial_tasks(plan, date, state, trials))


def _train_policy(work: Work) -> Info:
    trials = [trial.info for trial in work.inputs["trials"]]
    tuned = max(trials, key=lambda trial: trial["validation_net_ticks"])["values"] if trials else {}
    settings = _with_ppo(work.settings.trading, tuned)
    folder = work.out / "model"
    best, training = _train(work, settings, work.arguments["seed"])
    info = {**work.input("segments").info, **best.metrics, "train_seconds": training["seconds"]}
    info["validation"] = {settings.ppo.fill_model: info.pop("validation_net_ticks")}
    folder.mkdir()
    (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(best.weights))
    used = {name: getattr(settings, name).model_dump() for name in _TRAINING_SECTIONS}
    setup = {**work.arguments, "scaling": info["scaling"], "settings": {"edge_ticks": settings.edge_ticks, **used}}
    (folder / "setup.json").write_text(json.dumps(setup, indent=1))
    return info | {"mlflow": work.track("trading", **training, artifacts=folder)}


def stored_weights(policy: Result) -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(policy.path / "model" / "weights.safetensors")


def _plan_trial(plan: Plan, date: dt.date, state: int, trial: int) -> Recipe:
    recipe = training_recipe(plan, date, trial_tasks(plan, date, state, trial if trial >= _RANDOM_TRIALS else 0))
    return dataclasses.replace(recipe, settings=[*recipe.settings, "trading.tuning.trial_steps"])


def _run_trial(work: Work) -> Info:
    from lob_pipeline.trading.ppo.tuning import suggest

    settings = work.settings.trading
    earlier = [(trial.info["values"], trial.info["validation_net_ticks"]) for trial in work.inputs["trials"]]
    values = suggest(settings.ppo, work.arguments["trial"], earlier)
    budget = {"steps": settings.tuning.trial_steps, "segment_plays": 0} if settings.tuning.trial_steps else {}
    best, training = _train(work, _with_ppo(settings, values | budget), seed=0)
    return {"values": values, **best.metrics, "mlflow": work.track("tuning", **training)}


TRIALS = Stage("trials", _plan_trial, _run_trial, TRAINING_INPUTS, tracked=True)
POLICIES = Stage("policies", _plan_policy, _train_policy, [*TRAINING_INPUTS, TRIALS], tracked=True)

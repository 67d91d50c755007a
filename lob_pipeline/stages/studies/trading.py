"""The experiments of the trading paper, and those that its summary asks for."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lob_pipeline.configuration import Flat
from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Task, Work
from lob_pipeline.settings.trading import STATES
from lob_pipeline.stages.studies.study import Needs, Study, frame
from lob_pipeline.stages.trading.backtests import BACKTESTS
from lob_pipeline.stages.trading.policies import TRIALS, trial_tasks
from lob_pipeline.stages.trading.strategies import seeds_of
from lob_pipeline.store.results import Result
from lob_pipeline.trading.one_share.tape import FILL_MODELS
from lob_pipeline.trading.strategies import YARDSTICKS
from lob_pipeline.trading.summary import interval_of_minutes, minute_profits_by_seed, profit_verdict

if TYPE_CHECKING:
    import pandas as pd

MAIN_STATE = 202


def backtests(plan: Plan, date: dt.date, strategy: str, state: int | None = None) -> list[Task]:
    seeds = plan.settings.study.trading_seeds
    seeds = seeds if state else seeds_of(strategy, seeds)
    return [
        plan.task(BACKTESTS, date, fold_date=str(date), strategy=strategy, state=state, seed=seed) for seed in seeds
    ]


def _by_minute(results: Sequence[Result], fill_model: str) -> pd.DataFrame:
    """Each test minute's profit, in a column for each seed. It is in ticks, which are alike on all days of a fold."""
    return minute_profits_by_seed(frame(results, "intraday_pnl").query("fill_model == @fill_model"), "net_ticks")


def _summary(results: Sequence[Result], fill_model: str, profits: pd.Series) -> Info:
    days = frame(results, "daily_pnl").query("fill_model == @fill_model")
    by_seed = days.groupby("seed").sum(numeric_only=True)
    mean = by_seed.mean()
    interval = interval_of_minutes(profits)
    actions = mean.filter(like="_actions")
    validation = [result.info["validation_net_ticks"].get(fill_model) for result in results]
    return {
        **mean[["trades", "mid_ticks", "gross_ticks", "net_ticks", "net_cash"]],
        **(actions / max(actions.sum(), 1)).rename(lambda name: name.replace("_actions", "_share")),
        **interval._asdict(),
        "currency": days.currency.iloc[0],
        "fill_model": fill_model,
        "seeds": len(results),
        "idle_seeds": int((by_seed.trades == 0).sum()),
        "days": days.day.nunique(),
        "net_ticks_sd": by_seed.net_ticks.std() if len(results) > 1 else None,
        "validation_net_ticks": None if None in validation else np.mean(validation),
        "burst_share": mean.burst_fills / (2 * mean.trades) if mean.trades else None,
        "verdict": profit_verdict(mean.trades, interval),
    }


def _compare(work: Work) -> Iterator[Info]:
    """A row for each variant's mean over seeds, set against the first variant's, and one for each of its seeds."""
    unpaired = dict.fromkeys(("difference_ticks", "difference_low", "difference_high", "difference_verdict"))
    for fill_model in FILL_MODELS:
        reference: Any = None
        for variant, results in work.inputs.items():
            minutes = _by_minute(results, fill_model)
            paired = unpaired
            if reference is None:
                reference = minutes.mean(axis=1)
            else:
                difference = minutes.mean(axis=1) - reference
                interval = interval_of_minutes(difference)
                paired = dict(
                    zip(unpaired, (difference.sum(), *interval, interval.verdict("better", "worse")), strict=True)
                )
            yield {"variant": variant, "seed": None, **_summary(results, fill_model, minutes.mean(axis=1)), **paired}
            for result in results if len(results) > 1 else ():
                seed = result.arguments["seed"]
                yield {"variant": variant, "seed": seed, **_summary([result], fill_model, minutes[seed]), **unpaired}


def _states(plan: Plan, date: dt.date) -> Needs:
    needs = {name: backtests(plan, date, name) for name in YARDSTICKS}
    tuned = {f"ppo_tuned {state}": backtests(plan, date, "ppo_tuned", state) for state in STATES}
    return {
        "imbalance": needs["imbalance"],
        **tuned,
        f"ppo {MAIN_STATE}": backtests(plan, date, "ppo", MAIN_STATE),
        **needs,
    }


def _draw_states(work: Work, _: pd.DataFrame) -> dict[str, Any]:
    from lob_pipeline.report import figures

    policies = [result for state in STATES for result in work.inputs[f"ppo_tuned {state}"]]
    return figures.trading_states(frame(policies, "intraday_pnl"), frame(policies, "trades"), work.slot.symbol)


def _draw_variants(_: Work, table: pd.DataFrame) -> dict[str, Any]:
    from lob_pipeline.report import figures

    return {"profits": figures.profits_by_variant(table)}


def _variants(name: str, variants: dict[str, Flat]) -> Study:
    def needs(plan: Plan, date: dt.date) -> Needs:
        return {label: backtests(plan.variant(changes), date, "ppo", MAIN_STATE) for label, changes in variants.items()}

    return Study(name, "trading", [BACKTESTS], needs, _compare, _draw_variants, version=2)


def _trials(plan: Plan, date: dt.date) -> Needs:
    return {str(state): trial_tasks(plan, date, state, plan.settings.trading.tuning.trials) for state in STATES}


def _trial_rows(work: Work) -> Iterator[Info]:
    for trials in work.inputs.values():
        best = max(trials, key=lambda trial: trial.info["validation_net_ticks"])
        for trial in trials:
            values = {"weight_decay": 0, "shaping_horizon": 0} | trial.info["values"]
            run_id = trial.info["mlflow"]["run_id"]
            yield {**trial.arguments, **trial.info, **values, "chosen": trial is best, "mlflow_run_id": run_id}


_MASK = "trading.ppo.mask_actions"
_INTERVAL = "trading.rules.decision_interval"
STUDIES = (
    Study("tuning", "trading", [TRIALS], _trials, _trial_rows),
    Study("trading_states", "trading", [BACKTESTS], _states, _compare, _draw_states, version=2),
    _variants(
        "segment_selection",
        {name.replace("_", " "): {"trading.segments.selection": name} for name in ("largest_move", "random")},
    ),
    _variants(
        "price_features",
        {
            "volumes only": {"trading.ppo.price_features": False},
            "with past prices": {"trading.ppo.price_features": True},
        },
    ),
    _variants(
        "action_imbalance",
        {
            "every decision": {_MASK: False, _INTERVAL: 1},
            "idle actions masked": {_MASK: True, _INTERVAL: 1},
            "every 10th decision": {_MASK: False, _INTERVAL: 10},
            "every 100th decision": {_MASK: False, _INTERVAL: 100},
        },
    ),
)

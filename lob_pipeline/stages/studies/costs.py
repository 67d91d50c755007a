"""Profit against latency and fee. The strategies stay as they were trained; only the fills change."""

import collections
import datetime as dt
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Work
from lob_pipeline.settings.trading import FillModel
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS, units_of
from lob_pipeline.stages.market.folds import day_tasks, timeline
from lob_pipeline.stages.studies.study import Needs, Study
from lob_pipeline.stages.studies.trading import MAIN_STATE, backtests
from lob_pipeline.stages.trading.backtests import PLAY_SETTINGS, YARDSTICKS, player
from lob_pipeline.stages.trading.days import load_rows
from lob_pipeline.stages.trading.policies import POLICIES
from lob_pipeline.stages.trading.segments import scaling_of
from lob_pipeline.trading.one_share.tape import make_tape

if TYPE_CHECKING:
    import pandas as pd

_POLICY = f"ppo_tuned {MAIN_STATE}"
_RULES: dict[str, FillModel] = {"imbalance, tuned for paper fills": "paper", "imbalance": "realistic"}


def _needs(plan: Plan, date: dt.date) -> Needs:
    policies = [task.needs["policy"][0] for task in backtests(plan, date, "ppo_tuned", MAIN_STATE)]
    days = day_tasks(plan, timeline(plan, "trading").fold(date).test)
    return {"policies": policies, "yardsticks": [plan.task(YARDSTICKS, date)], **days}


def _sweep(work: Work) -> dict[tuple[str, float | None, float], np.ndarray]:
    """Trades and net profit, as means over seeds, by strategy, latency (None for the next row) and fee."""
    study = work.settings.study
    rules = work.settings.trading.rules
    yardsticks = work.input("yardsticks")
    players: dict[str, list[Any]] = {name: [player(work, yardsticks, "imbalance", 0)] for name in _RULES}
    players[_POLICY] = [player(work, policy, "ppo", policy.arguments["seed"]) for policy in work.inputs["policies"]]
    totals: dict[Any, np.ndarray] = collections.defaultdict(lambda: np.zeros(2))
    for span in work.facts["parts"]["test"]:
        book = load_rows(work, span)
        for latency in (None, *sorted(study.latencies_ms)):
            timing = rules.model_copy(update={"latency_ms": latency or 0})
            tape = make_tape(book, scaling_of(yardsticks), "paper" if latency is None else "realistic", timing)
            for (name, seeds), fee in itertools.product(players.items(), sorted({0, *study.fees})):
                for strategy in seeds:
                    priced = tape._replace(fee=book.cash_in_ticks(fee), fee_rate=rules.fee_rate)
                    account = strategy.act(book, priced, _RULES.get(name, "realistic")).episode.account
                    totals[name, latency, fee] += np.array([account["trades"], account["profit"]]) / len(seeds)
    return totals


def _rows(work: Work) -> Iterator[Info]:
    totals = _sweep(work)
    day = work.input("ticks").info  # all the days of a fold have the same tick
    units = units_of(day)
    for (name, latency, fee), (trades, profit) in totals.items():
        free_trades, gross = totals[name, latency, 0]
        losing = (ms for ms in sorted(work.settings.study.latencies_ms) if totals[name, ms, fee][1] <= 0)
        yield {
            "variant": name,
            "latency_ms": latency,
            "fee": fee,
            "trades": trades,
            "net_ticks": profit,
            "net_cash": units.cash(profit * day["tick_size"]),
            "currency": units.currency,
            "break_even_fee": units.cash(gross * day["tick_size"]) / (2 * free_trades) if free_trades else None,
            "break_even_latency_ms": next(losing, None),
        }


def _draw(_: Work, table: pd.DataFrame) -> dict[str, Any]:
    from lob_pipeline.report import figures

    return {"costs": figures.costs(table)}


STUDY = Study(
    "costs",
    "trading",
    [POLICIES, YARDSTICKS, TICKS, SNAPSHOTS],
    _needs,
    _rows,
    _draw,
    [*PLAY_SETTINGS, "study.latencies_ms", "study.fees"],
    version=2,
)

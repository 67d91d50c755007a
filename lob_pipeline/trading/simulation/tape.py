"""Ticks prepared for play under a fill model: where the agent may decide, and where each order would fill."""

from typing import NamedTuple

import numpy as np

from lob_pipeline.market.schema import PRICE_UNITS
from lob_pipeline.settings import FillModel, RuleSettings
from lob_pipeline.trading.simulation.book_rows import BookRows, Scaling

HISTORY = 10  # ticks in the state
CANCELLED = -1
FILL_MODELS: tuple[FillModel, ...] = ("realistic", "paper")


class Tape(NamedTuple):
    ask: np.ndarray  # [row], in ticks
    bid: np.ndarray
    volumes: np.ndarray  # [row, level], scaled
    features: np.ndarray
    marks: np.ndarray  # [row], what training values a position at; empty without shaping
    decision_rows: np.ndarray  # [decision]
    fill_rows: np.ndarray  # [decision], or CANCELLED by a halt
    next_decisions: np.ndarray  # [decision], the first one after an order is no longer in flight
    fee: float  # for each fill, in ticks
    stop_ends_day: bool


def ends_burst(time_ns: np.ndarray) -> np.ndarray:
    """Whether each row is the last of its timestamp."""
    return np.append(time_ns[1:] != time_ns[:-1], True)


def make_tape(ticks: BookRows, scaling: Scaling, fill_model: FillModel, rules: RuleSettings) -> Tape:
    time_ns, run = ticks.time_ns, ticks.run
    may_decide = np.zeros(len(ticks), bool)
    may_decide[HISTORY - 1 : -1] = run[HISTORY - 1 : -1] == run[:-HISTORY]
    if fill_model == "realistic":
        may_decide &= ends_burst(time_ns)
    rows = np.flatnonzero(may_decide)[:: rules.decision_interval].copy()
    following = np.arange(1, len(rows) + 1)

    if fill_model == "paper":
        fills, fee = np.where(run[rows + 1] == run[rows], rows + 1, CANCELLED), 0.0
    else:
        sent = time_ns[rows]
        arrival = sent + round(rules.latency_ms * 1e6)
        halted = np.searchsorted(ticks.halts_ns, sent) < np.searchsorted(ticks.halts_ns, arrival, "right")
        fills = np.where(halted, CANCELLED, np.searchsorted(time_ns, arrival, "right") - 1)
        following = np.maximum(following, np.searchsorted(sent, arrival))
        fee = rules.fee * PRICE_UNITS / ticks.tick_size
    volumes, marks = scaling.volumes(ticks), np.empty(0)
    return Tape(ticks.ask, ticks.bid, volumes, ticks.features, marks, rows, fills, following, fee, rules.stop_ends_day)

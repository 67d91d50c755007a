"""Book rows prepared for play under a fill model: where the agent may decide, and where each order would fill."""

from typing import NamedTuple

import numpy as np

from lob_pipeline.settings.trading import FillModel, RuleSettings
from lob_pipeline.trading.one_share.book_rows import BookRows, Scaling
from lob_pipeline.trading.times import ends_burst

HISTORY = 10  # book rows in the state
CANCELLED = -1
FILL_MODELS: tuple[FillModel, ...] = ("realistic", "paper")


class Tape(NamedTuple):
    ask: np.ndarray  # [row], in ticks
    bid: np.ndarray
    steps: np.ndarray  # [row], see `BookRows.steps`
    volumes: np.ndarray  # [row, level], scaled
    levels: int  # of each side that `volumes` knows
    features: np.ndarray
    marks: np.ndarray  # [row], what training values a position at; empty without shaping
    decision_rows: np.ndarray  # [decision]
    fill_rows: np.ndarray  # [decision], or CANCELLED by a halt, a break or an outage
    next_decisions: np.ndarray  # [decision], the first one after an order is no longer in flight
    fee: float  # for each fill, in ticks, before the cap of `rules.fee_at`
    fee_rate: float  # a further share of each fill's price
    dollar: float  # in ticks: the price below which `fee` is capped, or 0 if it never is
    stop_ends_day: bool
    time_ns: np.ndarray  # [row]
    tick: float  # in the currency


def make_tape(book: BookRows, scaling: Scaling, fill_model: FillModel, rules: RuleSettings) -> Tape:
    time_ns = book.time_ns
    halts_so_far = book.run
    may_decide = np.zeros(len(book), bool)
    may_decide[HISTORY - 1 : -1] = halts_so_far[HISTORY - 1 : -1] == halts_so_far[:-HISTORY]
    if fill_model == "realistic":
        # A row in an outage's first timestamp only seems to end its burst: a dropped row came after it.
        may_decide &= ends_burst(time_ns) & ~book.in_outage(time_ns)
    rows = np.flatnonzero(may_decide)[:: rules.decision_interval].copy()
    following = np.arange(1, len(rows) + 1)

    if fill_model == "paper":
        fills = np.where(halts_so_far[rows + 1] == halts_so_far[rows], rows + 1, CANCELLED)
    else:
        sent = time_ns[rows]
        arrival = sent + rules.seeing_ns + rules.acting_ns
        halted = np.searchsorted(book.pauses_ns, sent) < np.searchsorted(book.pauses_ns, arrival, "right")
        fills = np.where(halted | book.in_outage(arrival), CANCELLED, np.searchsorted(time_ns, arrival, "right") - 1)
        following = np.maximum(following, np.searchsorted(sent, arrival))
    return Tape(
        ask=book.ask,
        bid=book.bid,
        steps=book.steps,
        volumes=scaling.volumes(book),
        levels=min(book.levels, scaling.levels),
        features=book.features,
        marks=np.empty(0),
        decision_rows=rows,
        fill_rows=fills,
        next_decisions=following,
        fee=0.0 if fill_model == "paper" else book.cash_in_ticks(rules.fee),
        fee_rate=0.0 if fill_model == "paper" else rules.fee_rate,
        dollar=book.in_ticks(1.0) if book.units.is_us_stock else 0.0,
        stop_ends_day=rules.stop_ends_day,
        time_ns=time_ns,
        tick=book.in_price(1.0),
    )

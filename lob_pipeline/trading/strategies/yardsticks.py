"""Simple strategies to measure a policy against. They play by the same one-share rules."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel
from lob_pipeline.market.schema import TICK_LEVELS
from lob_pipeline.settings.trading import FillModel
from lob_pipeline.trading.one_share import rules
from lob_pipeline.trading.one_share.backtest import Played
from lob_pipeline.trading.one_share.book_rows import BookRows
from lob_pipeline.trading.one_share.rules import BUY, SELL, STAY
from lob_pipeline.trading.one_share.tape import CANCELLED, FILL_MODELS, Tape
from lob_pipeline.trading.strategies.days import Day
from lob_pipeline.trading.strategies.one_share import OneShare

_RANDOM_ORDERS = 0.002  # for each decision


@kernel
def _follow(tape: Tape, account: rules.Account, trade_log: np.ndarray, plan: np.ndarray, taken: np.ndarray) -> int:
    steps = 0
    while account["decision"] < len(tape.decision_rows):
        taken[steps] = plan[account["decision"], account["position"] + 1]
        rules.step(tape, account, taken[steps], trade_log)
        steps += 1
    return steps


def follow(tape: Tape, plan: np.ndarray | int) -> Played:
    """Take the action at `plan[decision, position + 1]`."""
    episode = rules.Episode(tape)
    taken = np.empty(len(tape.decision_rows), np.int64)
    whole_plan = np.broadcast_to(plan, (len(taken), 3)).astype(np.int64, order="C")
    return Played(episode, taken[: _follow(tape, episode.account, episode.trade_log, whole_plan, taken)])


def imbalance(book: BookRows, rows: np.ndarray, first_level: int = 1, last_level: int = 1) -> np.ndarray:
    """(bid - ask) / (bid + ask) of the volume at those levels."""
    sides = book.volumes[rows].reshape(-1, 2, TICK_LEVELS)
    ask, bid = sides[:, :, first_level - 1 : last_level].sum(axis=2).T
    return (bid - ask) / (bid + ask)


class Thresholds(NamedTuple):
    """Go long above `enter`, and close once below `leave`; the mirror image for a short."""

    enter: float
    leave: float

    def play(self, tape: Tape, signal: np.ndarray) -> Played:
        short = np.where(signal > -self.leave, BUY, STAY)
        flat = np.select([signal > self.enter, signal < -self.enter], [BUY, SELL], STAY)
        return follow(tape, np.stack([short, flat, np.where(signal < self.leave, SELL, STAY)], axis=1))


IMBALANCE_GRID = [
    Thresholds(enter, enter * share)
    for enter, share in itertools.product((0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98), (-1, -0.5, 0, 0.5))
]


def tune_imbalance(validation: Iterable[tuple[BookRows, Tape]]) -> tuple[Thresholds, float]:
    """The thresholds on top-of-book imbalance that earn most, and what they earn."""
    profits = np.zeros(len(IMBALANCE_GRID))
    for book, tape in validation:
        signal = imbalance(book, tape.decision_rows)
        profits += [rule.play(tape, signal).episode.account["profit"] for rule in IMBALANCE_GRID]
    return IMBALANCE_GRID[int(profits.argmax())], float(profits.max())


@kernel
def _hindsight_plan(tape: Tape) -> np.ndarray:
    """Dynamic programming, backwards: the most cash still to be made at each decision and position."""
    decisions = len(tape.decision_rows)
    plan = np.full((decisions, 3), STAY)
    cash = np.empty((decisions + 1, 3))
    cash[decisions, 0] = -tape.ask[-1] - rules.fee_at(tape, tape.ask[-1])
    cash[decisions, 1] = 0.0
    cash[decisions, 2] = tape.bid[-1] - rules.fee_at(tape, tape.bid[-1])
    for decision in range(decisions - 1, -1, -1):
        row = tape.fill_rows[decision]
        then = tape.next_decisions[decision]
        for held in range(3):
            cash[decision, held] = cash[decision + 1, held]
            for action, proceeds in ((SELL, tape.bid[row]), (BUY, -tape.ask[row])):
                after = held + action - STAY
                if row != CANCELLED and 0 <= after <= 2:
                    total = proceeds - rules.fee_at(tape, proceeds) + cash[then, after]
                    if total > cash[decision, held] + 1e-9:
                        cash[decision, held] = total
                        plan[decision, held] = action
    return plan


class NeverTrade(OneShare):
    def act(self, book: BookRows, tape: Tape, fill_model: FillModel) -> Played:
        return follow(tape, STAY)


class BuyAndHold(OneShare):
    def act(self, book: BookRows, tape: Tape, fill_model: FillModel) -> Played:
        return follow(tape, BUY)


class Random(OneShare):
    def act(self, book: BookRows, tape: Tape, fill_model: FillModel) -> Played:
        odds = [_RANDOM_ORDERS / 2, 1 - _RANDOM_ORDERS, _RANDOM_ORDERS / 2]
        random = np.random.default_rng([self.seed, abs(int(book.time_ns[0]))])
        return follow(tape, random.choice([SELL, STAY, BUY], (len(tape.decision_rows), 1), p=odds))


class Hindsight(OneShare):
    """The most that these rules allow. It knows the whole day, so it is a bound, and no strategy to trade."""

    def act(self, book: BookRows, tape: Tape, fill_model: FillModel) -> Played:
        return follow(tape, _hindsight_plan(tape))


class Imbalance(OneShare):
    """Enters and leaves on top-of-book imbalance, with thresholds of its own for each fill model."""

    thresholds: dict[str, Thresholds]
    validation_net_ticks: dict[str, float]

    def fit(self, train: Sequence[Day], validation: Sequence[Day]) -> None:
        self.thresholds = {}
        self.validation_net_ticks = {}
        for model in FILL_MODELS:
            tapes = ((day.rows, self.tape(day, model)) for day in validation)
            self.thresholds[model], self.validation_net_ticks[model] = tune_imbalance(tapes)

    def act(self, book: BookRows, tape: Tape, fill_model: FillModel) -> Played:
        return Thresholds(*self.thresholds[fill_model]).play(tape, imbalance(book, tape.decision_rows))

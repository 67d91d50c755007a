"""The quoting agent's actions, its view of its own orders, and its reward. It trades through a `Market`."""

import math
from typing import Any, NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel_float, kernel_leaf
from lob_pipeline.compiled.products import product
from lob_pipeline.trading.accounts import marked_profit
from lob_pipeline.trading.exchange.compiled_market import as_market
from lob_pipeline.trading.exchange.loops import View, next_decision
from lob_pipeline.trading.exchange.market import POST_ONLY
from lob_pipeline.trading.exchange.records import NEVER, Exchange
from lob_pipeline.trading.ppo.network import BLOCK, Network, Record, choose, scratch_for

# On each side it leaves the best price, joins it, or chases it: moves there from even one tick behind.
_WITHDRAW, _JOIN, _CHASE = range(3)
_BUY = 9  # at market, and the next sells. Each action before these is a pair of the choices above.
ACTIONS = _BUY + 2
_SIDE_INPUTS = 6
ACCOUNT_INPUTS = 1 + 2 * _SIDE_INPUTS
# A step adds only a few orders to the logs. Emptying them this early means that they never fill up within one.
LOGGED_AT_ONCE = 100

Progress = Any  # one record of PROGRESS
PROGRESS = np.dtype([("decision", np.int64), ("value", np.float64)])


class Course(NamedTuple):
    """What stays the same through an episode."""

    times_ns: np.ndarray  # [decision], and then NEVER
    features: np.ndarray  # [decision, input]
    marks: np.ndarray  # [decision], the stored price at which the reward values a position
    size: float  # of an order
    limit: float  # of the position
    tick_value: float  # a move of one tick on one order, in the exchange's units
    facing: int  # -1 turns the market upside down for the agent, so that it can learn no drift


def patient_logits(prior: float) -> np.ndarray:
    """Favours joining on each side by that many logits. A policy that cancels at random never nears a queue's front."""
    side = np.array([choice == _JOIN for choice in range(3)]) * prior
    return np.append(np.add.outer(side, side), [0, 0])


@kernel_leaf
def observe_account(course: Course, view: View, out: np.ndarray) -> None:
    """The position; and for each side whether it may grow, and its quote's state, price and place in the queue."""
    market = as_market(view)
    out[:] = 0
    out[0] = course.facing * market.position / course.limit
    for slot in range(2):
        side = course.facing * (1 - 2 * slot)
        first = 1 + slot * _SIDE_INPUTS
        out[first] = side * market.position >= course.limit
        for order in market.orders:
            if order.side == side and order.kind == POST_ONLY:
                best_size = market.bid_size if side > 0 else market.ask_size
                behind = market.ticks_behind(order)
                out[first + 1] = 1
                out[first + 2] = order.is_cancelling or not order.is_resting
                out[first + 3] = behind > 0
                out[first + 4] = min(order.ahead / best_size, 1.0) if behind <= 0 else 0.0
                out[first + 5] = math.log1p(min(2 * order.ahead / (market.bid_size + market.ask_size), 4.0))


@kernel_leaf
def advance(exchange: Exchange, course: Course, view: View, progress: Progress) -> float:
    """Play on to the decision that `progress` names. Returns the change in marked profit, in ticks on one order."""
    exchange.state.next_decision_ns = course.times_ns[progress.decision]
    next_decision(exchange, view)
    mark = 0.0 if course.times_ns[progress.decision] == NEVER else course.marks[progress.decision]
    before = progress.value
    progress.value = marked_profit(exchange.state, mark) / course.tick_value
    return progress.value - before


@kernel_leaf
def step(exchange: Exchange, course: Course, view: View, progress: Progress, action: int) -> float:
    market = as_market(view)
    for slot in range(2):
        side = course.facing * (1 - 2 * slot)
        if action == _BUY + slot:
            market.take(side, course.size, course.limit)
        else:
            choice = _WITHDRAW if action >= _BUY else action // 3 if slot else action % 3
            wanted = choice != _WITHDRAW
            market.quote(side, course.size, course.limit, wanted, wanted, 1 if choice == _CHASE else 2)
    progress.decision += 1
    return advance(exchange, course, view, progress)


@kernel_float
def play(
    exchange: Exchange,
    course: Course,
    view: View,
    progress: Progress,
    network: Network,
    draws: np.ndarray,
    record: Record,
    done: int,
) -> int:
    """Play on from step `done` until the record is full, the episode ends or the logs are due to be emptied."""
    state = exchange.state
    scratch = scratch_for(network, ACTIONS)
    block_start = block_end = 0
    while done < len(record.actions) and not state.is_over and max(state.ended, state.fills) < LOGGED_AT_ONCE:
        decision = progress.decision
        if decision >= block_end:
            count = min(BLOCK, len(course.features) - decision)
            block_start = decision
            block_end = decision + count
            for ahead in range(count):
                for i in range(course.features.shape[1]):
                    scratch.market[ahead, i] = course.features[decision + ahead, i]
            product(scratch.market[:count], network.from_market, scratch.first_layer[:count])
        observe_account(course, view, scratch.account)
        action = choose(network, scratch, decision - block_start, 0, draws, record, done)
        record.rewards[done] = step(exchange, course, view, progress, action)
        done += 1
    return done

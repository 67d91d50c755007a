"""What cheaper data costs a backtest: the same orders on a day's exact queues, and on less than that."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from lob_pipeline.market.clock import MINUTE, SECOND
from lob_pipeline.settings.trading import QueueModel
from lob_pipeline.trading.exchange.feed import ASK, BID, PRICE, SIZE, Feed
from lob_pipeline.trading.exchange.market import CLOSE, LIMIT, MARKET
from lob_pipeline.trading.exchange.records import NEVER, ORDER
from lob_pipeline.trading.exchange.replaying import replay_log
from lob_pipeline.trading.exchange.reporting import fills_of, mids_of
from lob_pipeline.trading.strategies.days import Day
from lob_pipeline.trading.strategies.join import Join

EXACT_DATA = "exact queues"
_NO_IDS = "depth without ids"
_SWEEPS = "market, past the best"
_RANDOM_ORDERS = 1000
_LONGEST_WAIT = 5 * MINUTE
_SWEEP_EVERY = 2 * MINUTE
_HELD = MINUTE


class Case(NamedTuple):
    orders: str
    data: str
    queue_model: QueueModel


def _random_orders(feed: Feed, random: np.random.Generator, ticks_behind: range) -> np.ndarray:
    """The smallest size, at random times, each cancelled within five minutes."""
    orders = np.zeros(_RANDOM_ORDERS, ORDER)
    orders["kind"] = LIMIT
    orders["sent_ns"] = np.sort(random.choice(feed.time_ns, len(orders)))
    orders["cancel_sent_ns"] = orders["sent_ns"] + random.integers(SECOND, _LONGEST_WAIT, len(orders))
    orders["side"] = random.choice([1, -1], len(orders))
    best = feed.book[0, feed.moment_at(orders["sent_ns"]), np.where(orders["side"] > 0, BID, ASK), PRICE]
    grid = feed.grid
    orders["price"] = grid.price(grid.position(best) - orders["side"] * random.choice(ticks_behind, len(orders)))
    orders["size"] = round(feed.units.size_unit * feed.size_scale)
    return orders


def _sweeps(feed: Feed, random: np.random.Generator) -> np.ndarray:
    """A market order every two minutes, for twice the size at the best price. Buys and sells alternate."""
    moments = np.unique(feed.moment_at(np.arange(feed.time_ns[0], feed.time_ns[-1] + 1, _SWEEP_EVERY)))
    orders = np.zeros(len(moments), ORDER)
    orders["kind"] = MARKET
    orders["sent_ns"] = feed.time_ns[moments]
    orders["cancel_sent_ns"] = NEVER
    orders["side"] = random.choice([1, -1]) * (-1) ** np.arange(len(orders))
    orders["size"] = 2 * feed.book[0, moments, np.where(orders["side"] > 0, ASK, BID), SIZE]
    return orders


def _order_results(orders: np.ndarray, feed: Feed, day: Day, queue: QueueModel) -> pd.DataFrame:
    """For each order: the share filled, when, and its profit after fees if sold at the mid a minute later."""
    estimating = day.settings.orders.model_copy(update={"queue": queue, "max_position": None})
    log = replay_log(orders, feed, day.settings.model_copy(update={"orders": estimating}))
    mids = mids_of(log)
    fills = fills_of(log, mids)
    later = mids.at(np.minimum(fills.time_ns + _HELD, mids.time_ns[-1]))
    profit = fills.side * fills.size * (later - fills.price) * fills.multiplier - fills.fee_cash
    return pd.DataFrame(
        {
            "day": day.date,
            "minute": orders["sent_ns"] // MINUTE,
            "filled": log.orders["filled"] / orders["size"],
            "fill_ns": np.where(log.orders["filled"] > 0, log.orders["ended_ns"], np.nan),
            "net_cash": np.bincount(log.fills["order"], profit, len(orders)),
        }
    )


def _each_alone(orders: np.ndarray, feed: Feed, day: Day, queue: QueueModel) -> pd.DataFrame:
    """Played together, large orders would find the shares gone that those before them took."""
    starts = feed.moment_at(orders["sent_ns"])
    stops = feed.moment_at(orders["sent_ns"] + day.settings.rules.acting_ns + _HELD) + 2
    stretches = map(feed.cut, starts, stops, strict=True)
    return pd.concat(_order_results(orders[[row]], own, day, queue) for row, own in enumerate(stretches))


def play_cases(day: Day, recreated: np.ndarray) -> Iterator[tuple[Case, pd.DataFrame]]:
    """`recreated` has the sizes at levels 2 to 5, as [moment, side, level]. Each set's exact case comes first."""
    feed = day.feed
    random = np.random.default_rng(day.date.toordinal())
    joined = Join(size=feed.units.size_unit).trade(day).orders
    sets = {
        "at the best price": _random_orders(feed, random, range(1)),
        "1 to 4 ticks behind": _random_orders(feed, random, range(1, 5)),
        "the join rule's": joined[(joined["kind"] != CLOSE) & (joined["sent_ns"] <= feed.time_ns[-1])],
    }
    cheaper = {
        _NO_IDS: feed.without_order_ids(),
        "level 1 and recreated depth": feed.with_estimated_depth(recreated),
        "level 1": feed.level_one(),
    }
    estimates: tuple[QueueModel, ...] = ("cautious", "proportional")
    for name, orders in sets.items():
        yield Case(name, EXACT_DATA, "exact"), _order_results(orders, feed, day, "exact")
        for queue, data in itertools.product(estimates, cheaper):
            yield Case(name, data, queue), _order_results(orders, cheaper[data], day, queue)
        yield Case(name, _NO_IDS, "front"), _order_results(orders, cheaper[_NO_IDS], day, "front")
    sweeps = _sweeps(feed, random)
    yield Case(_SWEEPS, EXACT_DATA, "exact"), _each_alone(sweeps, feed, day, "exact")
    for data, cheap in cheaper.items():
        yield Case(_SWEEPS, data, "cautious"), _each_alone(sweeps, cheap, day, "cautious")

"""One play of a feed: setting the exchange up, and gathering the log of what happened on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lob_pipeline.errors import LobError
from lob_pipeline.market.clock import MILLISECOND
from lob_pipeline.market.schema import TICK_LEVELS
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.exchange.feed import Feed
from lob_pipeline.trading.exchange.market import MOST_OPEN_ORDERS, Market
from lob_pipeline.trading.exchange.records import FILL, NEVER, ORDER, QUEUE_MODELS, STATE, Exchange

VIEW = np.dtype(Market)


@dataclass(frozen=True)
class Log:
    """Every order and fill of one play, in the feed's units."""

    feed: Feed
    orders: np.ndarray  # by id
    fills: np.ndarray  # in order of time
    profit: float  # realized, by the exchange's own account
    queue_model: str
    acting_ns: int

    @property
    def net_cash(self) -> float:
        return self.feed.units.cash(self.profit) / self.feed.size_scale


def queue_model(feed: Feed, settings: TradingSettings) -> str:
    chosen = settings.orders.queue
    if chosen == "exact" and not feed.has_order_ids:
        raise LobError("trading.orders.queue is 'exact', but this day has no order ids. Use 'auto' to estimate.")
    return chosen if chosen != "auto" else "exact" if feed.has_order_ids else "cautious"


def open_exchange(
    feed: Feed, settings: TradingSettings, most_open: int = MOST_OPEN_ORDERS, every_ms: float = 0
) -> Exchange:
    rules = settings.rules
    orders = settings.orders
    units = feed.units
    state = np.zeros(1, STATE)[0]
    state["seeing_ns"] = rules.seeing_ns
    state["acting_ns"] = rules.acting_ns
    state["every_ns"] = round(every_ms * MILLISECOND)
    state["queue_model"] = QUEUE_MODELS.index(queue_model(feed, settings))
    state["true_levels"] = feed.true_levels
    state["max_position"] = NEVER if orders.max_position is None else round(orders.max_position * feed.size_scale)
    state["taker_fee"] = units.stored_move(rules.fee)
    state["taker_fee_rate"] = rules.fee_rate
    state["maker_fee"] = units.stored_move(rules.fee if orders.maker_fee is None else orders.maker_fee)
    state["maker_fee_rate"] = rules.fee_rate if orders.maker_fee_rate is None else orders.maker_fee_rate
    state["fee_cap_below"] = units.price_scale if units.is_us_stock else 0
    state["moment"] = -1
    state["last_moment"] = len(feed) - 1
    state["is_paused"] = True
    state["due_ns"] = state["next_decision_ns"] = -NEVER
    # In one moment, an order can take from each level on arrival and again while resting, and end with one more
    # fill. Beyond that, each execution can leave one order partly filled.
    most_fills = (most_open + 1) * (2 * TICK_LEVELS + 2) + len(feed.trades)
    return Exchange(
        state,
        feed.moments,
        np.ascontiguousarray(feed.book),
        feed.trades,
        feed.cancels,
        np.append(feed.pauses_ns, NEVER).astype(np.int64),
        open=np.zeros(most_open + 1, ORDER),
        ended=np.empty(2 * (most_open + 1), ORDER),
        fills=np.empty(2 * most_fills, FILL),
    )


def open_market(feed: Feed, levels: int = TICK_LEVELS) -> tuple[Market, np.void]:
    """A strategy's view, and the same memory as a record for the kernels."""
    memory = np.zeros(1, VIEW)
    market = Market.from_buffer(memory)
    market.levels = min(levels, len(feed.book))
    market._price_scale = feed.units.price_scale
    market._size_scale = feed.size_scale
    market._multiplier = feed.units.multiplier
    grid = feed.grid
    market._dollar = grid.dollar
    market._step_below_dollar = grid.below_dollar
    market._step_from_dollar = grid.from_dollar
    return market, memory[0]


def play_to_the_end(feed: Feed, exchange: Exchange, play: Callable[[], object]) -> Log:
    """`play` returns when the day is over, and also each time that the exchange's logs are full."""
    state = exchange.state
    ended = []
    fills = []
    while not state["is_over"]:
        play()
        ended.append(exchange.ended[: state["ended"]].tobytes())
        fills.append(exchange.fills[: state["fills"]].tobytes())
        state["ended"] = state["fills"] = 0
    orders = np.frombuffer(b"".join(ended), ORDER)
    return Log(
        feed,
        orders.take(np.argsort(orders["id"])),
        np.frombuffer(b"".join(fills), FILL),
        float(state["profit"]),
        QUEUE_MODELS[state["queue_model"]],
        int(state["acting_ns"]),
    )

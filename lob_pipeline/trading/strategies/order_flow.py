"""The yardstick that follows order-flow imbalance."""

import math
from typing import ClassVar

from lob_pipeline.market.clock import SECOND
from lob_pipeline.trading.exchange.market import Market
from lob_pipeline.trading.strategies.join import Join


class OrderFlow(Join):
    """Quotes as `Join` does, on the recent order-flow imbalance at the best prices in place of their sizes.

    Size that joins the bid or leaves the ask counts as buying, and the reverse as selling.
    """

    memory_seconds = 5.0  # over which flow fades by a factor of e
    grid: ClassVar = {"memory_seconds": (1, 5, 30), "enter": (0, 0.2, 0.4, 0.7), "leave": (-0.6, -0.2, 0, 0.2)}

    def start(self) -> None:
        self.flow = 0.0
        self.last_ns = 0
        self.last_bid = 0.0
        self.last_ask = 0.0
        self.last_bid_size = 0.0
        self.last_ask_size = 0.0

    def lean(self, market: Market) -> float:
        if self.last_bid:
            self.flow *= math.exp((self.last_ns - market.time_ns) / (self.memory_seconds * SECOND))
            self.flow += market.bid_size * (market.bid >= self.last_bid)
            self.flow -= self.last_bid_size * (market.bid <= self.last_bid)
            self.flow -= market.ask_size * (market.ask <= self.last_ask)
            self.flow += self.last_ask_size * (market.ask >= self.last_ask)
        self.last_ns = market.time_ns
        self.last_bid = market.bid
        self.last_ask = market.ask
        self.last_bid_size = market.bid_size
        self.last_ask_size = market.ask_size
        return self.flow / (abs(self.flow) + (market.bid_size + market.ask_size) / 2)

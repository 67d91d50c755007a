"""The yardstick for resting orders."""

from typing import ClassVar

from lob_pipeline.trading.exchange.market import BUY, SELL, Market
from lob_pipeline.trading.strategies.base import Strategy


class Join(Strategy):
    """Joins the best price of a side while the book leans that way by more than `enter`.

    It cancels when the lean falls below `leave` at the best price, or when the price has moved two ticks away.
    """

    enter = 0.3
    leave = 0.0
    size = 1.0
    inventory = 1.0  # the largest position, in orders
    grid: ClassVar = {"enter": (-1, -0.3, 0, 0.3, 0.5, 0.7, 0.9), "leave": (-1, -0.6, -0.3, 0, 0.3)}
    compiled = True
    levels = 1

    def lean(self, market: Market) -> float:
        """From -1 to +1, which expects a rise."""
        return market.imbalance

    def on_book(self, market: Market) -> None:
        lean = self.lean(market)
        for side in (BUY, SELL):
            stay = side * lean >= self.leave
            market.quote(side, self.size, self.inventory * self.size, stay and side * lean > self.enter, stay)

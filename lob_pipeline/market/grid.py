"""The prices at which a stock can be quoted, and how a day's quotes show them."""

from dataclasses import dataclass

import numpy as np

from lob_pipeline.market.schema import CENT, PRICE_UNITS

DOLLAR = PRICE_UNITS
SUB_DOLLAR_TICK = 1  # $0.0001
_NICKEL = 5 * CENT
_US_TICKS = (_NICKEL, CENT, CENT // 2)  # coarsest first; below $1, each gives way to SUB_DOLLAR_TICK
_MOST_STRAYS = 0.01  # the share of quotes that may lie off the grid without changing the day's tick
_FEWEST_NICKEL_PRICES = 4  # with fewer, a stock quoted in cents could well sit on multiples of five by chance


@dataclass(frozen=True)
class PriceGrid:
    """The step between neighbouring prices on each side of $1. Prices and steps are in 1/10,000 dollar."""

    below_dollar: int
    from_dollar: int

    @classmethod
    def of(cls, tick_size: int, ask: np.ndarray, bid: np.ndarray) -> "PriceGrid":
        """The grid of a day with this tick and these best quotes."""
        if tick_size == SUB_DOLLAR_TICK:
            # A penny stock goes over to cents at $1, but an instrument that keeps the fine tick there does not.
            above = np.concatenate([ask[ask >= DOLLAR], bid[bid >= DOLLAR]])
            return cls(tick_size, int(np.gcd.reduce(above, initial=CENT)))
        return cls(SUB_DOLLAR_TICK if tick_size in _US_TICKS else tick_size, tick_size)

    def step_at(self, price: np.ndarray) -> np.ndarray:
        return np.where(price < DOLLAR, self.below_dollar, self.from_dollar)

    def position(self, price: np.ndarray) -> np.ndarray:
        """Numbers the grid's prices consecutively. A price off the grid takes the nearest one's number."""
        position = (2 * price + self.from_dollar) // (2 * self.from_dollar)
        if self.below_dollar == self.from_dollar or price.min(initial=DOLLAR) >= DOLLAR:
            return position
        return np.where(price < DOLLAR, DOLLAR // self.from_dollar - (DOLLAR - price) // self.below_dollar, position)

    def price(self, position: np.ndarray) -> np.ndarray:
        """The reverse of `position`."""
        price = position * self.from_dollar
        if self.below_dollar == self.from_dollar or price.min(initial=DOLLAR) >= DOLLAR:
            return price
        return np.where(price < DOLLAR, DOLLAR - (DOLLAR // self.from_dollar - position) * self.below_dollar, price)

    def ladder(self, best: np.ndarray, side: str, levels: int) -> list[np.ndarray]:
        """The prices 0, 1, ... steps deeper than `best` on that side of the book, one array a level."""
        position = self.position(best)
        deeper = 1 if side == "ask" else -1
        return [best, *(self.price(position + deeper * level) for level in range(1, levels))]


def infer_tick(prices: np.ndarray, counts: np.ndarray) -> int | None:
    """The tick of a day that quoted each of `prices` on that many rows, or None if no US tick fits.

    It is $0.0001 if most quotes are below $1, and else the coarsest tick that nearly all the others lie on.
    """
    above = prices >= DOLLAR
    if counts[~above].sum() > counts[above].sum():
        return SUB_DOLLAR_TICK
    prices = prices[above]
    counts = counts[above]
    for tick in _US_TICKS:
        fits = counts[prices % tick != 0].sum() <= _MOST_STRAYS * counts.sum()
        if fits and (tick != _NICKEL or len(np.unique(prices)) >= _FEWEST_NICKEL_PRICES):
            return tick
    return None

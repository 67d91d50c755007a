"""The prices at which an instrument can be quoted. Prices and steps are as stored: see `Units`."""

from dataclasses import dataclass

import numpy as np

from lob_pipeline.market.units import US_STOCK, Units


def us_ticks(units: Units) -> tuple[int, int, int]:
    """$0.05, $0.01 and $0.005. Below $1, each gives way to `sub_dollar_tick`."""
    cent = units.price_scale // 100
    return 5 * cent, cent, cent // 2


def sub_dollar_tick(units: Units) -> int:
    return units.price_scale // 10_000


@dataclass(frozen=True)
class PriceGrid:
    """The step between neighbouring prices. Only a US stock has another one below $1."""

    below_dollar: int
    from_dollar: int
    dollar: int

    @classmethod
    def of(cls, tick_size: int, ask: np.ndarray, bid: np.ndarray, units: Units = US_STOCK) -> PriceGrid:
        """The grid of a day with this tick and these best quotes."""
        dollar = units.price_scale
        if units.is_us_stock and tick_size == sub_dollar_tick(units):
            # A penny stock goes over to cents at $1, but an instrument that keeps the fine tick there does not.
            above = np.concatenate([ask[ask >= dollar], bid[bid >= dollar]])
            return cls(tick_size, max(int(np.gcd.reduce(above, initial=dollar // 100)), tick_size), dollar)
        if units.is_us_stock and tick_size in us_ticks(units):
            return cls(sub_dollar_tick(units), tick_size, dollar)
        return cls(tick_size, tick_size, dollar)

    def step_at(self, price: np.ndarray) -> np.ndarray:
        return np.where(price < self.dollar, self.below_dollar, self.from_dollar)

    def position(self, price: np.ndarray) -> np.ndarray:
        """Numbers the grid's prices consecutively. A price off the grid takes the nearest one's number."""
        dollar = self.dollar
        position = (2 * price + self.from_dollar) // (2 * self.from_dollar)
        if self.below_dollar == self.from_dollar or price.min(initial=dollar) >= dollar:
            return position
        return np.where(price < dollar, dollar // self.from_dollar - (dollar - price) // self.below_dollar, position)

    def price(self, position: np.ndarray) -> np.ndarray:
        """The reverse of `position`."""
        dollar = self.dollar
        price = position * self.from_dollar
        if self.below_dollar == self.from_dollar or price.min(initial=dollar) >= dollar:
            return price
        return np.where(price < dollar, dollar - (dollar // self.from_dollar - position) * self.below_dollar, price)

    def ladder(self, best: np.ndarray, side: str, levels: int) -> list[np.ndarray]:
        """The prices 0, 1, ... steps deeper than `best` on that side of the book, one array a level."""
        position = self.position(best)
        deeper = 1 if side == "ask" else -1
        return [best, *(self.price(position + deeper * level) for level in range(1, levels))]

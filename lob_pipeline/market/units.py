"""What the numbers of a cleaned day mean.

Prices are whole numbers of 1 / `price_scale`, which may differ between a symbol's days. Sizes are the instrument's
own: integers, or floats on a day with `size_decimals`.
"""

import decimal
from dataclasses import dataclass
from typing import Any

import numpy as np

from lob_pipeline.market.schema import FEWEST_PRICE_DECIMALS


@dataclass(frozen=True)
class Units:
    """The defaults are a US stock's. Each method takes a number or an array."""

    price_decimals: int = FEWEST_PRICE_DECIMALS
    size_decimals: int = 0
    size_unit: float = 1.0  # the step between sizes
    multiplier: float = 1.0
    currency: str = "USD"
    timezone: str = "America/New_York"
    is_us_stock: bool = True  # if so, its tick and its fee are smaller below $1

    @property
    def price_scale(self) -> int:
        """A price of 1, as it is stored."""
        return 10**self.price_decimals

    def price(self, stored: Any) -> Any:
        """In the currency."""
        return stored / self.price_scale

    def cash(self, stored: Any) -> Any:
        """What a price move of this much gains on a size of 1."""
        return self.price(stored) * self.multiplier

    def stored_move(self, cash: Any) -> Any:
        """The reverse of `cash`."""
        return cash / self.multiplier * self.price_scale

    def price_text(self, stored: float) -> str:
        amount = np.format_float_positional(self.price(stored), trim="-")
        return f"${amount}" if self.currency == "USD" else f"{amount} {self.currency}"

    def whole_sizes(self, sizes: np.ndarray) -> np.ndarray:
        """As integers of the last decimal place, which add up without rounding."""
        return np.rint(sizes * 10**self.size_decimals).astype(np.int64) if self.size_decimals else sizes

    def sizes(self, whole: np.ndarray) -> np.ndarray:
        """The reverse of `whole_sizes`."""
        return whole / 10**self.size_decimals if self.size_decimals else whole

    def rounded_sizes(self, sizes: np.ndarray) -> np.ndarray:
        """To the nearest multiple of `size_unit`."""
        step = round(self.size_unit * 10**self.size_decimals)
        return self.sizes(np.rint(sizes / self.size_unit).astype(np.int64) * step)


US_STOCK = Units()


def decimals_of(number: float | None) -> int:
    """How many decimal places it takes to write it."""
    return max(-int(decimal.Decimal(repr(number or 0)).normalize().as_tuple().exponent), 0)

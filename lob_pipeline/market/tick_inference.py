"""Telling a day's tick from its quotes. Prices are as stored: see `Units`."""

import numpy as np

from lob_pipeline.market.grid import sub_dollar_tick, us_ticks
from lob_pipeline.market.schema import FEWEST_PRICE_DECIMALS
from lob_pipeline.market.units import Units

_MOST_STRAYS = 0.01  # the share of quotes that may lie off the grid without changing the day's tick
_FEWEST_PRICES = 4  # with fewer, quotes could well sit on a coarser grid than their own by chance
_FEWEST_PRICES_AGAINST_US_RULES = 8
_GAPS_TRIED = 8


def infer_tick(prices: np.ndarray, counts: np.ndarray, usual_spread: int, units: Units) -> int | None:
    """The tick of a day that quoted each of `prices` on that many rows, or None if a US stock's fit none of its own."""
    prices, places = np.unique(prices, return_inverse=True)
    counts = np.bincount(places, counts)
    step = _coarsest_step(prices, counts, units)
    if not units.is_us_stock:
        return step
    # Any symbol without settings counts as a US stock, but a future on quarters must not pass for one on nickels.
    is_beyond_doubt = step == usual_spread and len(prices) >= _FEWEST_PRICES_AGAINST_US_RULES
    if is_beyond_doubt and step not in us_ticks(units) and not (prices % step).any():
        return step
    return _us_tick(prices, counts, units) or (step if units.price_decimals > FEWEST_PRICE_DECIMALS else None)


def _fits(tick: int, prices: np.ndarray, counts: np.ndarray) -> bool:
    return counts[prices % tick != 0].sum() <= _MOST_STRAYS * counts.sum()


def _coarsest_step(prices: np.ndarray, counts: np.ndarray, units: Units) -> int:
    """The largest step that nearly all quotes are multiples of."""
    if len(prices) < _FEWEST_PRICES:
        return int(np.gcd.reduce(prices, initial=units.price_scale))
    # A stray price spoils a common divisor, so the commonest gaps between prices are tried too.
    gaps, times_seen = np.unique(np.diff(prices), return_counts=True)
    divisors = np.gcd.accumulate(prices[np.argsort(-counts)])
    candidates = {*gaps[np.argsort(-times_seen)[:_GAPS_TRIED]].tolist(), *divisors.tolist()}
    return max(step for step in candidates if _fits(step, prices, counts))


def _us_tick(prices: np.ndarray, counts: np.ndarray, units: Units) -> int | None:
    """$0.0001 if most quotes are below $1, and else the coarsest US tick that nearly all the others lie on."""
    above = prices >= units.price_scale
    if counts[~above].sum() > counts[above].sum():
        return sub_dollar_tick(units) if _fits(sub_dollar_tick(units), prices, counts) else None
    ticks = us_ticks(units)[0 if above.sum() >= _FEWEST_PRICES else 1 :]
    return next((tick for tick in ticks if _fits(tick, prices[above], counts[above])), None)

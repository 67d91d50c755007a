"""Judging a day's quotes: which ones nobody could trade on, and what the rest say about the tick."""

from collections.abc import Sequence

import numpy as np

from lob_pipeline.market.faults import DataError
from lob_pipeline.market.grid import PriceGrid
from lob_pipeline.market.schema import EMPTY_PRICE
from lob_pipeline.market.tick_inference import infer_tick
from lob_pipeline.market.units import US_STOCK, Units

QUOTE_FAULTS = ("one_sided", "crossed", "locked", "stub")
# The second level helps on a day whose best quotes visit only two or three prices.
TICK_EVIDENCE = ("ask_price_1", "bid_price_1", "ask_price_2", "bid_price_2")
_STUB_RATIO = 1.5
_NARROWEST_STUB = 0.001  # at the lowest prices, even a spread of one tick passes the ratio
_NARROWEST_STUB_TICKS = 10  # the same, for a known tick


class QuoteJudge:
    """Judges one day's quotes a batch at a time. It keeps the usable ones, with one entry for each change of price."""

    def __init__(self, units: Units = US_STOCK, configured_tick: float | None = None) -> None:
        self._units = units
        self._configured_tick = round((configured_tick or 0) * units.price_scale)
        self._narrowest_stub = _NARROWEST_STUB * units.price_scale
        if self._configured_tick and not units.is_us_stock:
            self._narrowest_stub = _NARROWEST_STUB_TICKS * self._configured_tick
        self._batches: list[np.ndarray] = []

    def is_stub(self, higher: np.ndarray, lower: np.ndarray) -> np.ndarray:
        """Whether two neighbouring quotes are so far apart that one is a placeholder, such as a bid of $0.01.

        Each row is judged on its own, so no later data decides what is kept.
        """
        return (higher > _STUB_RATIO * lower) & (higher - lower > self._narrowest_stub)

    def faults(self, ask: np.ndarray, ask_size: np.ndarray, bid: np.ndarray, bid_size: np.ndarray) -> list[np.ndarray]:
        """For each of `QUOTE_FAULTS`, the rows that have it. A row may have several."""
        one_sided = (ask == EMPTY_PRICE) | (bid <= 0) | (ask_size <= 0) | (bid_size <= 0)
        return [one_sided, ask < bid, ask == bid, self.is_stub(ask, bid)]

    def add(self, prices: Sequence[np.ndarray], rows: np.ndarray, stood_ns: np.ndarray) -> None:
        """`prices` are those columns of `TICK_EVIDENCE` that the file has; `rows` number them in the file."""
        moved = np.logical_or.reduce([column[1:] != column[:-1] for column in prices])
        starts = np.flatnonzero(np.append(True, moved))
        entries = [rows[starts], np.diff(starts, append=len(rows)), np.add.reduceat(stood_ns, starts)]
        self._batches.append(np.stack(entries + [column[starts] for column in prices]))

    def tick_size(self) -> int:
        """The configured tick, which every best quote must fit (a US stock's from $1 up); else the quotes' own."""
        units = self._units
        rows, _, _, ask, bid, *_ = np.concatenate(self._batches, axis=1)
        if not self._configured_tick and (inferred := self._inferred_tick()):
            return inferred
        tick = self._configured_tick or units.price_scale // 100
        off_grid = ((ask % tick != 0) | (bid % tick != 0)) & (bid >= units.price_scale * units.is_us_stock)
        if off_grid.any():
            at = off_grid.argmax()
            raise DataError(
                f"row {rows[at] + 1}: the quotes {units.price_text(bid[at])} and {units.price_text(ask[at])} are not "
                f"multiples of the {units.price_text(tick)} tick. Set market.tick_size for this symbol in lob.toml."
            )
        return tick

    def _inferred_tick(self) -> int | None:
        _, counts, _, ask, bid, *second = np.concatenate(self._batches, axis=1)
        prices = np.array([ask, bid, *second])
        evidence = np.abs(prices) != EMPTY_PRICE
        if second:
            evidence[2:] &= [~self.is_stub(second[0], ask), ~self.is_stub(bid, second[1])]
        spreads, places = np.unique(ask - bid, return_inverse=True)
        usual_spread = spreads[np.bincount(places, counts).argmax()]
        return infer_tick(prices[evidence], (counts * evidence)[evidence], usual_spread, self._units)

    def one_tick_share(self, tick_size: int) -> float | None:
        """The share of the time in which ask and bid were neighbours on the price grid."""
        _, _, stood_ns, ask, bid, *_ = np.concatenate(self._batches, axis=1)
        _, just_above_bid = PriceGrid.of(tick_size, ask, bid, self._units).ladder(bid, "ask", 2)
        one_tick = ask == just_above_bid
        return int(stood_ns @ one_tick) / int(stood_ns.sum()) if stood_ns.any() else None

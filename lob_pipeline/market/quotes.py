"""Judging a day's quotes: which ones nobody could trade on, and what the rest say about the tick."""

from collections.abc import Sequence

import numpy as np

from lob_pipeline.market.faults import DataError
from lob_pipeline.market.grid import DOLLAR, PriceGrid, infer_tick
from lob_pipeline.market.schema import CENT, EMPTY_PRICE, PRICE_UNITS

QUOTE_FAULTS = ("one_sided", "crossed", "locked", "stub")
# The second level helps on a day whose best quotes visit only two or three prices.
TICK_EVIDENCE = ("ask_price_1", "bid_price_1", "ask_price_2", "bid_price_2")
_STUB_RATIO = 1.5
_NARROWEST_STUB = 10  # $0.001: on the cheapest stocks, even a spread of one tick passes the ratio


def is_stub(higher: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """Whether two neighbouring quotes are so far apart that one is a placeholder, such as a bid of $0.01.

    Each row is judged on its own, so no later data decides what is kept.
    """
    return (higher > _STUB_RATIO * lower) & (higher - lower > _NARROWEST_STUB)


def quote_faults(ask: np.ndarray, ask_size: np.ndarray, bid: np.ndarray, bid_size: np.ndarray) -> list[np.ndarray]:
    """For each of `QUOTE_FAULTS`, the rows that have it. A row may have several."""
    one_sided = (ask >= EMPTY_PRICE) | (bid <= 0) | (ask_size <= 0) | (bid_size <= 0)
    return [one_sided, ask < bid, ask == bid, is_stub(ask, bid)]


class QuoteTally:
    """A day's usable quotes, gathered a batch at a time. Neighbouring rows with the same prices become one entry."""

    def __init__(self) -> None:
        self._batches: list[np.ndarray] = []

    def add(self, prices: Sequence[np.ndarray], rows: np.ndarray, stood_ns: np.ndarray) -> None:
        """`prices` are those columns of `TICK_EVIDENCE` that the file has; `rows` number them in the file."""
        moved = np.logical_or.reduce([column[1:] != column[:-1] for column in prices])
        starts = np.flatnonzero(np.append(True, moved))
        entries = [rows[starts], np.diff(starts, append=len(rows)), np.add.reduceat(stood_ns, starts)]
        self._batches.append(np.stack(entries + [column[starts] for column in prices]))

    def tick_size(self, configured: float | None = None) -> int:
        """The `configured` tick, in dollars, which every best quote from $1 up must fit; else the quotes' own."""
        rows, counts, _, ask, bid, *second = np.concatenate(self._batches, axis=1)
        prices = [ask, bid]
        shown = [np.ones(len(ask), bool)] * 2
        if second:
            prices += second
            shown += [~is_stub(second[0], ask), ~is_stub(bid, second[1])]  # an empty level counts as a stub
        evidence = np.array(shown)
        if not configured and (tick := infer_tick(np.array(prices)[evidence], (counts * evidence)[evidence])):
            return tick
        tick = round((configured or 0) * PRICE_UNITS) or CENT
        off_grid = ((ask % tick != 0) | (bid % tick != 0)) & (bid >= DOLLAR)
        if off_grid.any():
            at = off_grid.argmax()
            raise DataError(
                f"row {rows[at] + 1}: the quotes ${bid[at] / PRICE_UNITS} and ${ask[at] / PRICE_UNITS} are "
                f"not multiples of the ${tick / PRICE_UNITS} tick. Set market.tick_size for this symbol in lob.toml."
            )
        return tick

    def one_tick_share(self, tick_size: int) -> float | None:
        """The share of the time in which ask and bid were neighbours on the price grid."""
        _, _, stood_ns, ask, bid, *_ = np.concatenate(self._batches, axis=1)
        _, just_above_bid = PriceGrid.of(tick_size, ask, bid).ladder(bid, "ask", 2)
        one_tick = ask == just_above_bid
        return int(stood_ns @ one_tick) / int(stood_ns.sum()) if stood_ns.any() else None

"""Models that take a day's quotes in order and keep a state of fixed size, so that they can also run live."""

from typing import Protocol

import numpy as np

from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.taq import Taq

# Prices are in ticks, signed so that deeper is higher, and both pairs are [ask, bid].
# "traded" is the size of the trades since the quote before.
QUOTE = np.dtype([("time_ns", np.int64), ("prices", np.int64, 2), ("sizes", np.float64, 2), ("traded", np.float64)])
SIZE, LOW, HIGH = range(3)


class Follower(Protocol):
    """One side's state during a day. A whole day and a single quote go through the same code, so they agree."""

    def advance(self, quotes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Take the next `quotes` up to the last of the ascending `rows`, and estimate the depth after each of those.

        The result is shaped [row, level, SIZE], or [row, level, SIZE to HIGH] if it has intervals of its own.
        """


def quote_records(taq: Taq) -> np.ndarray:
    quotes = np.empty(len(taq), QUOTE)
    quotes["time_ns"] = taq.time_ns
    quotes["traded"] = taq.trade_size
    for index, side in enumerate(SIDES):
        quotes["prices"][:, index], quotes["sizes"][:, index] = taq.quotes(side)
    return quotes

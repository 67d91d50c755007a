"""The days that a strategy fits on, tunes on and plays."""

import datetime as dt
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.exchange.feed import ASK, BID, PRICE, SIZE, Feed
from lob_pipeline.trading.one_share.book_rows import BookRows


@dataclass(frozen=True)
class Day:
    """A day, or a fold's part of one. Its arrays have a row for each timestamp, and are read on first use."""

    date: dt.date
    settings: TradingSettings
    load_feed: Callable[[], Feed]
    load_rows: Callable[[], BookRows]
    breaks_ns: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    currency: str = "USD"
    ends_in_halt: bool = False

    @functools.cached_property
    def feed(self) -> Feed:
        return self.load_feed()

    @functools.cached_property
    def rows(self) -> BookRows:
        """As the paper's one-share rules read it: a row for each event."""
        return self.load_rows()

    @property
    def labels(self) -> dict[str, Any]:
        """What the rows of its results say of it."""
        return {"day": self.date, "currency": self.currency, "ends_in_halt": self.ends_in_halt}

    def with_feed(self, feed: Feed) -> Day:
        return replace(self, load_feed=lambda: feed)

    @property
    def time_ns(self) -> np.ndarray:
        return self.feed.time_ns

    @property
    def mid(self) -> np.ndarray:
        return self.feed.units.price(self.feed.mid)

    @property
    def tick(self) -> np.ndarray:
        """The price step at the mid."""
        return self.feed.units.price(self.feed.grid.step_at(self.feed.mid))

    def prices(self, side: int) -> np.ndarray:
        """[timestamp, level] of the bids for BUY, and of the asks for SELL. An empty level has 0."""
        levels = self.feed.book[:, :, BID if side > 0 else ASK]
        return np.where(levels[..., SIZE] > 0, self.feed.units.price(levels[..., PRICE]), 0).T

    def sizes(self, side: int) -> np.ndarray:
        """Likewise."""
        return self.feed.book[:, :, BID if side > 0 else ASK, SIZE].T / self.feed.size_scale

    def traded(self, side: int) -> np.ndarray:
        """The size that aggressive orders of that side traded at each timestamp."""
        trades = self.feed.trades
        so_far = np.append(0, np.cumsum(trades["size"] * (trades["side"] == -side)))
        return np.diff(so_far[self.feed.moments["trades_end"]], prepend=0) / self.feed.size_scale


class Days(Sequence[Day]):
    """Gives each day unread, so that going through months of them holds only one in memory."""

    def __init__(self, days: Sequence[Day]) -> None:
        self._days = days

    def __len__(self) -> int:
        return len(self._days)

    def __getitem__(self, index: Any) -> Any:
        return Days(self._days[index]) if isinstance(index, slice) else replace(self._days[index])

    def __iter__(self) -> Iterator[Day]:
        return map(replace, self._days)

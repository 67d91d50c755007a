"""Recreating depth from quotes as they arrive."""

import math
from collections.abc import Mapping

import numpy as np

from lob_pipeline.errors import LobError
from lob_pipeline.market.grid import PriceGrid
from lob_pipeline.market.quotes import QuoteJudge
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.units import Units
from lob_pipeline.recreation.following import QUOTE, SIZE
from lob_pipeline.recreation.models.base import FollowingModel
from lob_pipeline.recreation.uncertainty import stretched
from lob_pipeline.recreation.warming import is_warm

_ONLY_ROW = np.zeros(1, np.int64)


class Recreator:
    """One instrument's deep sizes, a quote at a time, in constant time and memory. See `api.recreator`."""

    def __init__(self, models: Mapping[str, FollowingModel], grid: PriceGrid, units: Units, judge: QuoteJudge) -> None:
        self.models = {side: model.setup.name for side, model in models.items()}
        self._models = [models[side] for side in SIDES]
        self._grid = grid
        self._units = units
        self._judge = judge
        self._quote = np.zeros(1, QUOTE)
        # The first call loads compiled code, which a live feed should not wait for.
        self._quote[0] = (0, (2, -1), (1, 1), 0)
        for model in self._models:
            model.follow(units.size_unit).advance(self._quote, _ONLY_ROW)
        self.reset()

    def reset(self) -> None:
        """Forget all that was seen. Call it before each trading day."""
        self._followers = [model.follow(self._units.size_unit) for model in self._models]
        self._estimates: list[np.ndarray] = []
        self._sizes = self._units.rounded_sizes(np.zeros((len(SIDES), DEEP_LEVELS)))
        self._prices = (0.0, 0.0)
        self._ticks = (0, 0)
        self._best_sizes = (0.0, 0.0)
        self._first_ns = 0
        self._latest_ns: int | None = None
        self._reveals = 0
        self._traded = 0.0

    @property
    def is_warm(self) -> bool:
        """Whether it has seen enough to be trusted, as in the column `is_warm` of a recreated book."""
        return bool(self._estimates) and bool(is_warm(self._quote["time_ns"][0] - self._first_ns, self._reveals))

    def quote(self, time_ns: int, ask_price: float, ask_size: float, bid_price: float, bid_size: float) -> np.ndarray:
        """Take the best quotes, with prices in the currency. Returns sizes shaped [ask and bid, levels 2 to 5].

        A one-sided, crossed, locked or stub quote is passed over, as in cleaning, and the last sizes are returned.
        """
        self._move_clock(time_ns)
        if not (0 < bid_price < ask_price < math.inf and 0 < ask_size < math.inf and 0 < bid_size < math.inf):
            return self._sizes.copy()
        if (ask_price, bid_price) != self._prices and not self._take_prices(ask_price, bid_price):
            return self._sizes.copy()
        if not self._estimates:
            self._first_ns = time_ns
        self._best_sizes = (ask_size, bid_size)
        self._advance()
        sizes = np.array([estimates[:, SIZE] for estimates in self._estimates])
        self._sizes = self._units.rounded_sizes(np.maximum(sizes, 0))
        return self._sizes.copy()

    def trade(self, time_ns: int, price: float, size: float, direction: int = 0) -> None:
        """Take a trade, before or after the quotes of its timestamp. `direction` is +1 if the bid was hit.

        The built-in models use only its time and size.
        """
        if not 0 <= size < math.inf:
            raise LobError(f"A trade cannot have the size {size}. Give its side as `direction`.")
        self._move_clock(time_ns)
        self._traded += size

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends of the 80% intervals at the latest quote, shaped as its sizes."""
        if not self._estimates:
            raise LobError("There is no interval before the first quote.")
        if lacking := [model.setup.name for model in self._models if not model.has_own_intervals]:
            raise LobError(f"{lacking[0]} has intervals only in `api.recreate`. Use that, or the model `ladder`.")
        ask, bid = map(stretched, self._models, self._estimates, strict=True)
        rounded = self._units.rounded_sizes
        return rounded(np.array([ask.low, bid.low])), rounded(np.array([ask.high, bid.high]))

    def _move_clock(self, time_ns: int) -> None:
        if self._latest_ns is not None and not time_ns >= self._latest_ns:
            raise LobError(
                f"time_ns {time_ns} is before {self._latest_ns}. Give quotes and trades in the order of time, "
                "and call `reset()` before a new day."
            )
        if self._traded and time_ns != self._latest_ns:
            # No quote followed these trades in their timestamp. In a table they have a row that repeats the last one.
            if self._estimates:
                self._advance()
            self._traded = 0.0
        self._latest_ns = time_ns

    def _advance(self) -> None:
        self._quote[0] = (self._latest_ns, self._ticks, self._best_sizes, self._traded)
        self._traded = 0.0
        self._estimates = [follower.advance(self._quote, _ONLY_ROW)[0] for follower in self._followers]

    def _take_prices(self, ask_price: float, bid_price: float) -> bool:
        """Returns whether they are usable."""
        ask = round(ask_price * self._units.price_scale)
        bid = round(bid_price * self._units.price_scale)
        if self._judge.is_stub(ask, bid):  # type: ignore[arg-type]
            return False
        stored = np.array([ask, bid])
        positions = self._grid.position(stored)
        if (self._grid.price(positions) != stored).any():
            raise LobError(
                f"The quotes {bid_price} and {ask_price} are not multiples of the tick, "
                f"{self._units.price_text(self._grid.from_dollar)}. Give `tick_size`, and prices in the currency."
            )
        ticks = (int(positions[0]), -int(positions[1]))
        if self._estimates:
            self._reveals += (ticks[0] > self._ticks[0]) + (ticks[1] > self._ticks[1])
        self._prices = (ask_price, bid_price)
        self._ticks = ticks
        return True

"""Rolling windows over snapshots and their sparse encoding (eq. 3-4 and 11-12).

A window is only the index of its last snapshot. It is encoded when a batch asks for it.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lob_pipeline.errors import LobError
from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.scaling import Scales, column_matrix
from lob_pipeline.settings.recreation import BUSY_DAY_WINDOWS, SampleSettings

_INPUT_SIZES = ("ask_size_1", "bid_size_1", "trade_size")


class OneHots(NamedTuple):
    """Vectors of `width` that are zero but for `value[..., k]` at `position[..., k]`."""

    position: np.ndarray  # [step, window, k]
    value: np.ndarray
    width: int

    def append(self, feature: np.ndarray) -> OneHots:
        return OneHots(
            np.dstack([self.position, np.full_like(feature, self.width, self.position.dtype)]),
            np.dstack([self.value, feature]),
            self.width + 1,
        )


class Batch(NamedTuple):
    events: OneHots  # eq. 3-4, for ES
    history: OneHots  # eq. 11, for HC
    mask: OneHots  # eq. 12, for WS
    phi: np.ndarray  # [step, window]: the smoothed time since the step before


def smooth_interval(seconds: np.ndarray) -> np.ndarray:
    """The paper's Φ: 1 up to 1.7 s, 2 up to 6.4 s, 3 up to 19 s, and so on."""
    return np.ceil(np.log(seconds + 1.001))


def first_rows_since_halt(halts_so_far: np.ndarray) -> np.ndarray:
    """For each row of a day, the first row since the latest halt or break."""
    return np.searchsorted(halts_so_far, halts_so_far)


def window_ends(halts_so_far: np.ndarray, window: int) -> np.ndarray:
    """The snapshots of a day that end a full window."""
    return np.flatnonzero(np.arange(len(halts_so_far)) - first_rows_since_halt(halts_so_far) >= window - 1)


def thinned(windows: int, settings: SampleSettings) -> np.ndarray:
    """Which of a day's windows to train on. Neighbours share all but one step, so a busy day needs few of its own."""
    if windows <= BUSY_DAY_WINDOWS or not 0 < settings.busy_day_windows < windows:
        return np.arange(windows)
    return np.arange(settings.busy_day_windows) * windows // settings.busy_day_windows


def encoded_width(settings: SampleSettings) -> int:
    return 4 * (2 * settings.price_range - 1)


def _input_sizes(snapshots: Taq, scales: Scales) -> np.ndarray:
    sizes = ("top", snapshots.ask_size), ("top", snapshots.bid_size), ("trade", snapshots.trade_size)
    return np.stack([scales[group].winsorized_z(size) for group, size in sizes], axis=1)


class Windows:
    """The windows that end at the given rows of each day's `Taq`, which must be trade times.

    A window that would reach back over the open, a halt or a break repeats the first snapshot after it instead.
    `standardized` holds each day's stored z-scores, or None for a day whose z-scores are to be worked out here.
    """

    def __init__(
        self,
        days: Sequence[tuple[Taq, np.ndarray]],
        side: str,
        scales: Scales,
        settings: SampleSettings,
        standardized: Sequence[pa.Table | None] = (),
    ) -> None:
        self._side = side
        self._settings = settings
        columns = []
        offset = 0
        for (taq, rows), stored in itertools.zip_longest(days, standardized):
            if not np.isin(rows, taq.trades.row).all():
                raise LobError("This model predicts at trade times only. Choose rows from taq.trades.row.")
            shots = taq.snapshots
            quotes = (shots.ask_price, shots.bid_price, shots.trade_price)
            columns.append(
                (
                    np.searchsorted(taq.trades.row, rows) + offset,
                    first_rows_since_halt(shots.run) + offset,
                    np.stack([shots.in_ticks(price) for price in quotes], axis=1).astype(np.int32),
                    _input_sizes(shots, scales) if stored is None else column_matrix(stored, _INPUT_SIZES),
                    shots.trade_direction > 0,
                    smooth_interval(np.diff(shots.time_ns, prepend=shots.time_ns[:1]) / SECOND).astype(np.float32),
                )
            )
            offset += len(shots)
        self._ends, self._first, self.prices, self.sizes, self.hit_bid, self._phi = map(
            np.concatenate, zip(*columns, strict=True)
        )

    def __len__(self) -> int:
        return len(self._ends)

    def steps(self, windows: np.ndarray | slice) -> np.ndarray:
        """The snapshot at each [step, window]."""
        ends = self._ends[windows]
        return np.maximum(ends + np.arange(1 - self._settings.window, 1)[:, None], self._first[ends])

    def batch(self, windows: np.ndarray | slice) -> Batch:
        steps = self.steps(windows)
        prices = self.prices.take(steps, axis=0)
        sizes = self.sizes.take(steps, axis=0)
        hit_bid = self.hit_bid[steps]
        offset = prices - prices[-1]
        offset[..., 2] = prices[..., 2] - np.where(hit_bid, prices[-1, :, 1], prices[-1, :, 0])

        reach = self._settings.price_range - 1
        block = 2 * reach + 1
        position = offset + (reach + block * np.arange(3, dtype=np.int32))
        position[..., 2] += block * hit_bid
        in_range = np.abs(offset) <= reach
        events = OneHots(position * in_range, sizes * in_range, 4 * block)

        own = slice(0, 1) if self._side == "ask" else slice(1, 2)
        behind = offset[..., own] if self._side == "ask" else -offset[..., own]
        deep = (behind >= 1) & (behind <= DEEP_LEVELS)
        level = (behind - 1) * deep
        # Time before the window's first snapshot is not part of the window.
        phi = np.where(steps == steps[0], np.float32(1), self._phi[steps])
        return Batch(
            events,
            OneHots(level, sizes[..., own] * deep, DEEP_LEVELS),
            OneHots(level, deep.astype(np.float32), DEEP_LEVELS),
            phi,
        )

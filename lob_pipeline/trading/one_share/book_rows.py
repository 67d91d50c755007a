"""A day's cleaned rows as the arrays that trading reads, and the scaling of their volumes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lob_pipeline.market.grid import PriceGrid
from lob_pipeline.market.schema import SIDES, TICK_LEVELS
from lob_pipeline.market.units import US_STOCK, Units
from lob_pipeline.trading.times import pause_starts, within

VOLUME_COLUMNS = [f"{side}_size_{level}" for side in SIDES for level in range(1, TICK_LEVELS + 1)]
TICK_COLUMNS = ["time_ns", "run", "ask_price_1", "bid_price_1", *VOLUME_COLUMNS]
_PER_ROW = ("time_ns", "run", "ask", "bid", "volumes", "features")


@dataclass(frozen=True)
class BookRows:
    """Consecutive cleaned rows of one day. Prices are in the day's ticks, so they are proportional to cash."""

    tick_size: int
    time_ns: np.ndarray
    run: np.ndarray  # the number of halts and breaks so far; named as in the views
    ask: np.ndarray
    bid: np.ndarray
    volumes: np.ndarray  # [row, VOLUME_COLUMNS]; 0 beyond `levels`
    features: np.ndarray  # [row, feature]: further inputs of the state, usually none
    halts_ns: np.ndarray  # when each of the day's halts began
    # [outage, start and end]: when the book was one-sided, crossed, locked or a stub. Those rows are not among these.
    outages_ns: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    breaks_ns: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))  # likewise, between sessions
    levels: int = TICK_LEVELS  # that the file has
    units: Units = US_STOCK

    def __len__(self) -> int:
        return len(self.time_ns)

    @property
    def mid(self) -> np.ndarray:
        return (self.ask + self.bid) / 2

    @property
    def steps(self) -> np.ndarray:
        """The price grid's step at each row's mid, in the day's ticks. It is 1 unless a stock crosses $1."""
        ask, bid = (np.rint(np.abs(price) * self.tick_size).astype(np.int64) for price in (self.ask, self.bid))
        return PriceGrid.of(self.tick_size, ask, bid, self.units).step_at((ask + bid) // 2) / self.tick_size

    @property
    def pauses_ns(self) -> np.ndarray:
        return pause_starts(self.halts_ns, self.breaks_ns)

    def in_ticks[Amount: (float, np.ndarray)](self, price: Amount) -> Amount:
        return price * self.units.price_scale / self.tick_size

    def in_price[Amount: (float, np.ndarray)](self, ticks: Amount) -> Amount:
        return self.units.price(ticks * self.tick_size)

    def cash_in_ticks(self, cash: float) -> float:
        return self.units.stored_move(cash) / self.tick_size

    def in_cash[Amount: (float, np.ndarray)](self, ticks: Amount) -> Amount:
        """On a size of 1."""
        return self.units.cash(ticks * self.tick_size)

    def in_outage(self, time_ns: np.ndarray) -> np.ndarray:
        return within(self.outages_ns, time_ns)

    def cut(self, start: int, stop: int) -> BookRows:
        """A copy, so that a segment does not keep its whole day in memory."""
        return replace(self, **{name: getattr(self, name)[start:stop].copy() for name in _PER_ROW})

    def mirrored(self) -> BookRows:
        """The same market upside down: buyers become sellers."""
        volumes = np.roll(self.volumes, TICK_LEVELS, axis=1)
        return replace(self, ask=-self.bid, bid=-self.ask, volumes=volumes, features=-self.features)


def rows_from_table(table: pa.Table, tick_size: int, halts_ns: Sequence[int] = ()) -> BookRows:
    time_ns, halts_so_far, ask, bid = (table[name].to_numpy() for name in TICK_COLUMNS[:4])
    levels = sum(not table[name].null_count for name in VOLUME_COLUMNS[:TICK_LEVELS])
    known = [f"{side}_size_{level}" for side in SIDES for level in range(1, levels + 1)]
    volumes = np.zeros((len(table), len(SIDES), TICK_LEVELS), np.float32)
    start = 0
    for batch in table.select(known).to_batches(8192):  # transposing in pieces stays in the cache
        sizes = np.stack([column.to_numpy() for column in batch.columns]).reshape(len(SIDES), levels, len(batch))
        volumes[start : start + len(batch), :, :levels] = sizes.transpose(2, 0, 1)
        start += len(batch)
    return BookRows(
        tick_size,
        time_ns,
        halts_so_far,
        ask / tick_size,
        bid / tick_size,
        volumes.reshape(len(table), len(VOLUME_COLUMNS)),
        features=np.empty((len(table), 0), np.float32),
        halts_ns=np.array(halts_ns, np.int64),
        levels=levels,
    )


def with_price_features(day: BookRows, past_opens: Sequence[float]) -> BookRows:
    """Add the mid's change over three look-backs, and its distance from the mean of recent opening mids.

    `past_opens` are earlier days' first mids, in ticks. Each feature is in `steps`, compressed by arcsinh.
    """
    mid = day.mid
    rows = np.arange(len(day))
    since_halt = np.searchsorted(day.run, day.run)
    changes = [mid - mid[np.maximum(rows - back, since_halt)] for back in (100, 1000, 10_000)]
    changes.append(mid - np.mean(past_opens or mid[:1]))
    return replace(day, features=np.arcsinh(np.stack(changes, axis=1) / day.steps[:, None]).astype(np.float32))


@dataclass(frozen=True)
class Scaling:
    """Statistics of the training part: each level's log volume, pooled over both sides, and the spread."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    spread: float
    levels: int = TICK_LEVELS  # that every training day has
    size_unit: float = 1.0  # the first training day's

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Scaling:
        return cls(**{**stored, "mean": tuple(stored["mean"]), "std": tuple(stored["std"])})

    def volumes(self, book: BookRows) -> np.ndarray:
        """A level that the book or the training part lacks reads as 0, the usual volume."""
        scaled = _log_volumes(book, self.size_unit)
        scaled -= np.array(2 * self.mean, np.float32)
        scaled /= np.array(2 * self.std, np.float32)
        clear_deeper_levels(scaled, min(self.levels, book.levels))
        return scaled


UNSCALED = Scaling((0.0,) * TICK_LEVELS, (1.0,) * TICK_LEVELS, 1.0)


def clear_deeper_levels(volumes: np.ndarray, levels: int) -> None:
    volumes.reshape(-1, TICK_LEVELS)[:, levels:] = 0


def _log_volumes(book: BookRows, size_unit: float) -> np.ndarray:
    logs = (book.volumes if size_unit == 1 else book.volumes / size_unit) + 1
    return np.log(logs, out=logs)


def fit_scaling(training_days: Iterable[BookRows]) -> Scaling:
    rows = 0
    spread = 0.0
    levels = TICK_LEVELS
    size_unit = 0.0
    sums = np.zeros((2, TICK_LEVELS))
    for day in training_days:
        levels = min(levels, day.levels)
        size_unit = size_unit or day.units.size_unit
        logs = _log_volumes(day, size_unit).reshape(-1, TICK_LEVELS)
        sums += [logs.sum(axis=0, dtype=np.float64), np.einsum("ij,ij->j", logs, logs, dtype=np.float64)]
        rows += len(day)
        spread += float((day.ask - day.bid).sum())
    mean, square = sums / (2 * rows)
    std = np.sqrt(np.maximum(square - mean**2, 0))
    return Scaling(tuple(mean.tolist()), tuple(np.where(std > 1e-3, std, 1).tolist()), spread / rows, levels, size_unit)

"""The floors that any model has to beat."""

from collections.abc import Sequence

import numpy as np

from lob_pipeline.compiled import kernel_leaf
from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.following import SIZE, Follower, quote_records
from lob_pipeline.recreation.ladder.running_means import MEAN, fields, hold
from lob_pipeline.recreation.models.base import Curves, FollowingModel

_PRICES = 2**16  # that `last_seen` remembers; a price displaces the one this many ticks away
_SIGHTING = np.dtype(fields(np.int64, "price") + fields(np.float64, "size"))
_BEST_SECONDS = 600.0
_LONGEST_QUOTE_SECONDS = 60.0  # the last quote before a break must not fill the mean
_BEST = np.dtype(fields(np.int64, "time_ns") + fields(np.float64, "size") + fields(MEAN, "mean"))


class _Constant:
    def __init__(self, sizes: np.ndarray) -> None:
        self._sizes = sizes

    def advance(self, quotes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._sizes[None, :, None].repeat(len(rows), axis=0)


class Median(FollowingModel):
    """Each level's median over the training samples."""

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        self.weights = {"median": np.median(np.concatenate([day.labels for day in train]), axis=0)}
        return []

    def follow(self, size_unit: float) -> Follower:
        return _Constant(self.weights["median"].astype(np.float64))


@kernel_leaf
def _recall(sightings: np.ndarray, side: int, quotes: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    taken = 0
    for wanted, row in enumerate(rows):
        for quote in quotes[taken : row + 1]:
            sighting = sightings[quote["prices"][side] % _PRICES]
            sighting["price"] = quote["prices"][side]
            sighting["size"] = quote["sizes"][side]
        taken = row + 1
        for level in range(DEEP_LEVELS):
            price = quotes[row]["prices"][side] + level + 1
            sighting = sightings[price % _PRICES]
            if sighting["price"] == price and sighting["size"]:
                out[wanted, level, SIZE] = sighting["size"]


class _Sightings:
    def __init__(self, side: str, otherwise: Follower) -> None:
        self._side = SIDES.index(side)
        self._otherwise = otherwise
        self._sightings = np.zeros(_PRICES, _SIGHTING)

    def advance(self, quotes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        sizes = self._otherwise.advance(quotes, rows)
        _recall(self._sightings, self._side, quotes, rows, sizes)
        return sizes


class LastSeen(Median):
    """The last best-quote size seen at that price, on that side, that day; else the median."""

    def follow(self, size_unit: float) -> Follower:
        return _Sightings(self.setup.side, super().follow(size_unit))


@kernel_leaf
def _mean_best_sizes(state: np.ndarray, quotes: np.ndarray, out: np.ndarray) -> None:
    best = state[0]
    for row, quote in enumerate(quotes):
        if best["size"]:
            elapsed = min((quote["time_ns"] - best["time_ns"]) / SECOND, _LONGEST_QUOTE_SECONDS)
            hold(best["mean"], best["size"], elapsed, _BEST_SECONDS)
        best["time_ns"] = quote["time_ns"]
        best["size"] = (quote["sizes"][0] + quote["sizes"][1]) / 2
        out[row] = best["mean"]["value"] if best["mean"]["weight"] else best["size"]


class _BestSizes:
    def __init__(self, ratios: np.ndarray) -> None:
        self._ratios = ratios[:, None]
        self._state = np.zeros(1, _BEST)

    def advance(self, quotes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        means = np.empty(rows[-1] + 1)
        _mean_best_sizes(self._state, quotes[: len(means)], means)
        return means[rows, None, None] * self._ratios


class BestSize(FollowingModel):
    """The best size's mean over both sides and about ten minutes, times a constant for each level."""

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        """Each constant has the least absolute error: the median ratio, weighted by the mean size."""
        by_day = [_BestSizes(np.ones(1)).advance(quote_records(day.taq), day.rows)[..., SIZE] for day in train]
        means = np.concatenate(by_day)
        ratios = np.concatenate([day.labels for day in train]) / means
        self.weights = {"ratios": np.quantile(ratios, 0.5, axis=0, weights=means[:, 0], method="inverted_cdf")}
        return []

    def follow(self, size_unit: float) -> Follower:
        return _BestSizes(self.weights["ratios"])

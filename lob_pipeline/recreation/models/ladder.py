"""The models that read the ladder's memory: for the instrument itself, pooled over others, and with no training."""

import abc
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lob_pipeline.market.clock import MINUTE
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.following import SIZE, Follower, quote_records
from lob_pipeline.recreation.ladder import linear
from lob_pipeline.recreation.ladder.features import (
    BOOK_SIZES,
    FEATURES,
    PRICE_SIZES,
    Describer,
    as_matrix,
)
from lob_pipeline.recreation.ladder.network import Capacity, Layers, Lessons, blend_network, train_layers
from lob_pipeline.recreation.models.base import Curves, FollowingModel, Weights

_MOST_LINEAR_ROWS = 40_000  # of each side
_MOST_NETWORK_ROWS = 100_000
_MOST_ROWS_OF_A_DAY = 10_000
_RESTARTS = 8
_RESTART_NS = 3 * MINUTE
_RIDGE_MOVES = 200  # the penalty is this over the number of moves of the best prices in training
_POOLED_RIDGE = 0.03

Estimator = Callable[[np.ndarray, np.ndarray], None]  # from a matrix of features, fills the estimates of its rows


class _Samples(NamedTuple):
    """One entry for each side, row and level."""

    x: np.ndarray  # `FEATURES` in half precision, so that months of them fit in memory
    shares: np.ndarray


def _training_rows(day: Examples, most: int) -> np.ndarray:
    """Clock times too, so that it serves quiet moments as well as trade times."""
    rows = np.union1d(day.rows, day.rows_on_the_clock())
    return rows[:: -(-len(rows) // most)]


def _samples(day: Examples, quotes: np.ndarray, rows: np.ndarray, size_unit: float, first_row: int = 0) -> _Samples:
    """As seen by a memory that starts at `first_row`."""
    blocks = [
        as_matrix(block)
        for side in SIDES
        for block in Describer(side, size_unit).blocks(quotes[first_row:], rows - first_row)
    ]
    shares = np.concatenate([day.depth[side][rows] for side in SIDES]).ravel() / size_unit
    return _Samples(np.concatenate(blocks, dtype=np.float16), shares)


def _cold_starts(day: Examples, quotes: np.ndarray, rows: np.ndarray) -> Iterator[_Samples]:
    """The first minutes after starts in mid-day. A day's one true start is too few to learn a short table from."""
    time_ns = day.taq.time_ns[rows]
    for first in np.linspace(0, len(rows), _RESTARTS, endpoint=False, dtype=int)[1:]:
        stop = min(np.searchsorted(time_ns, time_ns[first] + _RESTART_NS), first + 1 + len(rows) // _RESTARTS // 10)
        yield _samples(day, quotes, rows[first:stop], 1.0, rows[first])


class _LadderFollower:
    def __init__(self, side: str, size_unit: float, estimator: Estimator, has_intervals: bool) -> None:
        self._describer = Describer(side, size_unit)
        self._size_unit = size_unit
        self._estimator = estimator
        self._outputs = 3 if has_intervals else 1

    def advance(self, quotes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        estimates = np.zeros((len(rows) * DEEP_LEVELS, self._outputs))
        done = 0
        for features in self._describer.blocks(quotes, rows):
            self._estimator(as_matrix(features), estimates[done : done + features.size])
            done += features.size
        if self._size_unit != 1:
            estimates *= self._size_unit
        return estimates.reshape(len(rows), DEEP_LEVELS, self._outputs)


class _LadderBase(FollowingModel):
    """Learns from all levels of both sides at once."""

    linear_inputs: tuple[str, ...] = ()

    @property
    def has_own_intervals(self) -> bool:
        return "trees" not in self.weights  # see `Ladder._estimator_with_trees`

    @abc.abstractmethod
    def _estimator(self) -> Estimator: ...

    def _counted_in(self, size_unit: float) -> float:
        """Instruments share what is learned of the scale, so a queue of 0.002 coins must count as two shares do."""
        return size_unit

    def _linear(self) -> linear.Linear:
        return linear.Linear(linear.columns_of(self.linear_inputs), self.weights["centre"], self.weights["linear"])

    def follow(self, size_unit: float) -> Follower:
        return _LadderFollower(self.setup.side, self._counted_in(size_unit), self._estimator(), self.has_own_intervals)


class Ladder(_LadderBase):
    """For the instrument that it was trained on: a linear blend, which gives way to a network as the data grows."""

    linear_inputs = (*PRICE_SIZES, *BOOK_SIZES, "is_ask", "is_level_2", "distance", "neared", "moves", "covered")

    def _counted_in(self, size_unit: float) -> float:
        return 1.0

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        most_rows = min(_MOST_NETWORK_ROWS // len(train), _MOST_ROWS_OF_A_DAY)
        whole_days = []
        with_cold_starts = []
        moves = 0
        for day in train:  # each is read once, since a long history loads its days on demand
            quotes = quote_records(day.taq)
            rows = _training_rows(day, most_rows)
            moves += int(np.count_nonzero(np.diff(quotes["prices"][day.start :], axis=0)))
            whole_days.append(_samples(day, quotes, rows, 1.0))
            with_cold_starts += [whole_days[-1], *_cold_starts(day, quotes, rows)]

        capacity = Capacity.for_moves(moves)
        self.weights = {"trust": np.array([capacity.trust]), **self._fit_linear(whole_days, moves)}
        lessons = Lessons(*map(np.concatenate, zip(*map(self._lessons, with_cold_starts), strict=True)))
        self.weights |= train_layers(lessons, capacity, self.setup.seed)._asdict()
        return []

    def _fit_linear(self, days: Sequence[_Samples], moves: int) -> Weights:
        entries = sum(len(day.x) for day in days)
        stride = entries // (_MOST_LINEAR_ROWS * len(SIDES) * DEEP_LEVELS) | 1  # odd, so that it meets every level
        columns = linear.columns_of(self.linear_inputs)
        inputs = np.concatenate([day.x[::stride, columns] for day in days], dtype=np.float32)
        y = np.concatenate([linear.targets(day.shares[::stride], day.x[::stride].astype(np.float32)) for day in days])
        centre = linear.centre_of(inputs, self.linear_inputs)
        penalty = _RIDGE_MOVES / (moves + 1)
        prior = linear.prior(self.linear_inputs)
        return {
            "centre": centre,
            "linear": linear.least_absolute_ridge(linear.centred(inputs, centre), y, penalty, prior),
        }

    def _lessons(self, samples: _Samples) -> Lessons:
        x = samples.x.astype(np.float32)
        estimates = np.empty((len(x), 1))
        linear.linear_sizes(x, self._linear(), estimates)
        steady_scale = np.exp(x[:, FEATURES.index("steady_scale")])
        return Lessons(samples.x, estimates[:, SIZE] / steady_scale, (samples.shares / steady_scale).astype(np.float32))

    def _estimator(self) -> Estimator:
        blend = self._linear()
        if "trees" in self.weights:
            return self._estimator_with_trees(blend)
        layers = Layers(*(self.weights[name] for name in Layers._fields))
        trust = float(self.weights["trust"][0])

        def estimator(x: np.ndarray, estimates: np.ndarray) -> None:
            linear.linear_sizes(x, blend, estimates)
            blend_network(x, layers, trust, estimates)

        return estimator

    def _estimator_with_trees(self, blend: linear.Linear) -> Estimator:
        """A model stored in data format 1 has boosted trees, fitted to the blend's misses, in place of a network."""
        from lob_pipeline.recreation.models.boosting import load_booster

        trees = load_booster(self.weights["trees"])
        columns = linear.columns_of((*self.linear_inputs, "level", "standing", "emptied", "filled"))

        def estimator(x: np.ndarray, estimates: np.ndarray) -> None:
            linear.linear_sizes(x, blend, estimates)
            correction = trees.inplace_predict(linear.centred(x[:, columns], self.weights["centre"]))
            estimates[:, SIZE] = linear.corrected(estimates[:, SIZE], x, self.weights["trust"] * correction)

        return estimator


class Filter(_LadderBase):
    """A Kalman filter that learns from the day's own quotes, and so needs no depth data of any instrument."""

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        return []

    def _estimator(self) -> Estimator:
        return lambda x, estimates: linear.blend_filter(x, 1.0, estimates)


class PooledLadder(_LadderBase):
    """For a stock that it has never seen: linear, on each price's own sizes and the scale, from variation within days.

    The scale's slope draws a thick book's depth down and a thin book's up. Given more, or variation between days, a
    model learns to tell its few training stocks apart, which misleads it badly on a new one. Even so it inherits their
    ratio of deep queues to revealed ones, so it is averaged with the filter's estimate, which owes nothing to them.
    """

    linear_inputs = (*PRICE_SIZES, "scale")

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        most_rows = _MOST_LINEAR_ROWS // len(train)
        days = [
            _samples(day, quote_records(day.taq), _training_rows(day, most_rows), day.taq.units.size_unit)
            for day in train
        ]
        days = [day._replace(x=day.x.astype(np.float32)) for day in days]
        # It learns the size of a queue that is there; `blend_filter` accounts for the gaps of a sparse book.
        days = [day for day in days if np.median(linear.density(day.x)) == 1] or days
        columns = linear.columns_of(self.linear_inputs)
        centre = linear.centre_of(np.concatenate([day.x[:, columns] for day in days]), self.linear_inputs)
        pairs = [(linear.centred(day.x[:, columns], centre), linear.targets(day.shares, day.x)) for day in days]
        within_x = np.concatenate([x - x.mean(axis=0) for x, _ in pairs])
        within_y = np.concatenate([y - np.median(y) for _, y in pairs])
        coefficients = linear.least_absolute_ridge(within_x, within_y, _POOLED_RIDGE, linear.prior(self.linear_inputs))
        coefficients[-1] = np.mean([np.median(y - x @ coefficients[:-1]) for x, y in pairs])
        self.weights = {"centre": centre, "linear": coefficients}
        return []

    def _estimator(self) -> Estimator:
        blend = self._linear()

        def estimator(x: np.ndarray, estimates: np.ndarray) -> None:
            linear.linear_sizes(x, blend, estimates)
            linear.blend_filter(x, 0.5, estimates)

        return estimator

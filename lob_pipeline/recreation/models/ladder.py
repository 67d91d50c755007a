"""The ladder model: a robust linear blend of `price_memory`'s size estimates, corrected by boosted trees."""

import abc
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import xgboost

from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.ladder.price_memory import BOOK_SIZES, FEATURES, PRICE_SIZES, feature_blocks
from lob_pipeline.recreation.models.base import Curves, Model
from lob_pipeline.recreation.models.boosting import booster_bytes, load_booster

_CLOCK = 5 * SECOND  # it also learns at these intervals, so that it serves quiet moments as well as trade times
_MOST_ROWS = 40_000  # of each side
_OFFSET = 0.3  # keeps the logarithm of an empty level finite
_LARGEST_INPUT = 1.5
# A day holds too few independent queues to rank the size estimates, so ridge pulls them to one weight, not to 0.
_EVEN_WEIGHT = 0.08
_RIDGE_MOVES = 200  # the penalty is this over the number of moves of the best prices in training
_POOLED_RIDGE = 0.03
_HALF_TRUST_MOVES = 2000  # the trees' correction counts half at this number
_TREES = 100
_TREE_PARAMETERS = {
    "objective": "reg:pseudohubererror",
    "base_score": 0.0,
    "huber_slope": 0.15,
    "max_delta_step": 0.3,
    "learning_rate": 0.1,
    "max_depth": 4,
    "max_bin": 32,
    "min_child_weight": 300,
    "subsample": 0.5,
    "colsample_bynode": 0.3,
}


def least_absolute_ridge(x: np.ndarray, y: np.ndarray, penalty: float, prior: np.ndarray) -> np.ndarray:
    """Coefficients, pulled towards `prior`, and then the intercept.

    By reweighted least squares: scikit-learn's solvers take minutes here.
    """
    design = np.column_stack([x, np.ones(len(x))])
    weights = np.ones(len(y))
    ridge = np.diag(np.append(np.full(x.shape[1], penalty * len(y)), 0))
    for _ in range(8):
        weighted = design.T * weights
        coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ y + ridge @ np.append(prior, 0))
        weights = 1 / np.maximum(np.abs(design @ coefficients - y), 0.05)
    return coefficients


def _prior(names: Sequence[str]) -> np.ndarray:
    return _EVEN_WEIGHT * np.isin(names, PRICE_SIZES + BOOK_SIZES)


def _linear(x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """On the leading columns of `x`, as many as there are coefficients before the intercept."""
    slopes = coefficients[:-1].astype(np.float32)
    return np.einsum("ij,j->i", x[:, : len(slopes)], slopes) + np.float32(coefficients[-1])


def _training_rows(day: Examples, most: int) -> np.ndarray:
    time_ns = day.taq.time_ns
    on_the_clock = np.searchsorted(time_ns, np.arange(time_ns[day.start], time_ns[-1], _CLOCK), "right") - 1
    rows = np.union1d(day.rows, on_the_clock)
    return rows[:: -(-len(rows) // most)]


class _Day(NamedTuple):
    """One entry for each side, training row and level."""

    features: np.ndarray
    targets: np.ndarray


def _training_day(day: Examples, most_rows: int, size_unit: float) -> _Day:
    rows = _training_rows(day, most_rows)
    blocks = [block for side in SIDES for block in feature_blocks(day.taq, side, rows, size_unit)]
    features = np.concatenate(blocks).ravel()
    shares = np.concatenate([day.depth[side][rows] for side in SIDES]).ravel() / size_unit
    return _Day(features, np.log(shares / np.exp(features["scale"]) + _OFFSET))


def _shares(targets: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.maximum(np.exp(targets, dtype=np.float64) - _OFFSET, 0) * np.exp(features["scale"])


class _LadderBase(Model):
    """Learns from all levels of both sides at once. Its target is a level's size relative to the running scale."""

    any_row = True
    inputs: tuple[str, ...]

    @abc.abstractmethod
    def _predictor(self) -> Callable[[np.ndarray], np.ndarray]:
        """From a block of features to shares."""

    def _size_unit(self, taq: Taq) -> float:
        """What the features count sizes in."""
        return 1.0

    def _training_days(self, train: Sequence[Examples]) -> list[_Day]:
        return [_training_day(day, _MOST_ROWS // len(train), self._size_unit(day.taq)) for day in train]

    def _learn_centre(self, days: Sequence[_Day]) -> None:
        """A price's own sizes are centred already: 0 means that nothing is known."""
        medians = [np.median(np.concatenate([day.features[name] for day in days])) for name in self.inputs]
        self.weights["centre"] = np.where(np.isin(self.inputs, PRICE_SIZES), 0, medians).astype(np.float32)

    def _matrix(self, features: np.ndarray) -> np.ndarray:
        columns = [FEATURES.index(name) for name in self.inputs]
        x = features.view(np.float32).reshape(-1, len(FEATURES)).take(columns, axis=1)
        x -= self.weights["centre"]
        return np.clip(x, -_LARGEST_INPUT, _LARGEST_INPUT, out=x)

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        predictor = self._predictor()
        size_unit = self._size_unit(taq)
        blocks = [predictor(block.ravel()) for block in feature_blocks(taq, self.setup.side, rows, size_unit)]
        return size_unit * np.concatenate([np.empty(0), *blocks]).reshape(-1, DEEP_LEVELS)


class Ladder(_LadderBase):
    """For the stock that it was trained on."""

    linear_inputs = (*PRICE_SIZES, *BOOK_SIZES, "is_ask", "is_level_2", "distance", "neared", "moves", "covered")
    inputs = (*linear_inputs, "level", "standing", "emptied", "filled")

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        days = self._training_days(train)
        self._learn_centre(days)
        x = np.concatenate([self._matrix(day.features) for day in days])
        y = np.concatenate([day.targets for day in days])
        # Rows between two moves repeat the same queues, so the moves measure how much there is to learn from.
        moves = sum(np.count_nonzero(np.diff(day.taq.quotes(side)[0][day.start :])) for day in train for side in SIDES)
        penalty = _RIDGE_MOVES / (moves + 1)
        linear = least_absolute_ridge(x[:, : len(self.linear_inputs)], y, penalty, _prior(self.linear_inputs))
        misses = xgboost.QuantileDMatrix(x, y - _linear(x, linear), max_bin=32)
        trees = xgboost.train(_TREE_PARAMETERS | {"seed": self.setup.seed}, misses, _TREES)
        trust = np.array([moves / (moves + _HALF_TRUST_MOVES)])
        self.weights |= {"linear": linear, "trees": booster_bytes(trees), "trust": trust}
        return []

    def _predictor(self) -> Callable[[np.ndarray], np.ndarray]:
        trees = load_booster(self.weights["trees"])

        def predictor(features: np.ndarray) -> np.ndarray:
            x = self._matrix(features)
            correction = self.weights["trust"] * trees.inplace_predict(x)
            return _shares(_linear(x, self.weights["linear"]) + correction, features)

        return predictor


def _presence(features: np.ndarray) -> np.ndarray:
    """1 in a dense book. Where most prices are empty, so is the median one, unless its queue was just seen."""
    return np.maximum(np.clip(3 * (features["filled"] - 0.5), 0, 1), features["covered"])


class PooledLadder(_LadderBase):
    """For a stock that it has never seen: linear, on each price's own sizes and the scale, from variation within days.

    The scale's slope draws a thick book's depth down and a thin book's up. Given more, or variation between days, a
    model learns to tell its few training stocks apart, which misleads it badly on a new one. Even so it inherits their
    ratio of deep queues to revealed ones, so it is averaged with the filter's estimate, which owes nothing to them.
    """

    inputs = (*PRICE_SIZES, "scale")

    def _size_unit(self, taq: Taq) -> float:
        """Instruments share the scale's slope, so a queue of 0.002 coins must count as two, as two shares do."""
        return taq.units.size_unit

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        days = self._training_days(train)
        # It learns the size of a queue that is there; `_presence` accounts for the gaps of a sparse book.
        days = [day for day in days if np.median(_presence(day.features)) == 1] or days
        self._learn_centre(days)
        pairs = [(self._matrix(day.features), day.targets) for day in days]
        within_x = np.concatenate([x - x.mean(axis=0) for x, _ in pairs])
        within_y = np.concatenate([y - np.median(y) for _, y in pairs])
        linear = self.weights["linear"] = least_absolute_ridge(within_x, within_y, _POOLED_RIDGE, _prior(self.inputs))
        linear[-1] = np.mean([np.median(y - x @ linear[:-1]) for x, y in pairs])
        return []

    def _predictor(self) -> Callable[[np.ndarray], np.ndarray]:
        def predictor(features: np.ndarray) -> np.ndarray:
            learned = _shares(_linear(self._matrix(features), self.weights["linear"]), features)
            filtered = np.exp(features["scale"] + np.minimum(features["filtered"], _LARGEST_INPUT))
            return _presence(features) * (learned + filtered) / 2

        return predictor

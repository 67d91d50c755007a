"""The ladder model: a robust linear model and boosted trees on `price_memory`'s features, averaged."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xgboost

from lob_pipeline.market.calendar import SECOND
from lob_pipeline.market.lobster import SIDES
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Curves, Model
from lob_pipeline.recreation.models.boosting import booster_bytes, load_booster
from lob_pipeline.recreation.price_memory import PRICE_FEATURES, ladder_features

_CLOCK = 5 * SECOND  # it also learns at these intervals, so that it serves quiet moments as well as trade times
_MOST_ROWS = 40_000  # of each side
_OFFSET = 0.3  # keeps the logarithm of an empty level finite
_LARGEST_FEATURE = 1.5
_RIDGE = 0.07
_TREES = 200
_TREE_PARAMETERS = {
    "objective": "reg:pseudohubererror",
    "huber_slope": 0.15,
    "max_delta_step": 0.3,
    "learning_rate": 0.06,
    "max_depth": 3,
    "max_bin": 32,
    "min_child_weight": 300,
    "subsample": 0.5,
    "colsample_bynode": 0.3,
}


def least_absolute_ridge(x: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """Coefficients and then the intercept, by reweighted least squares; scikit-learn's solvers take minutes here."""
    design, weights = np.column_stack([x, np.ones(len(x))]), np.ones(len(y))
    ridge = np.diag(np.append(np.full(x.shape[1], penalty * len(y)), 0))
    for _ in range(8):
        weighted = design.T * weights
        coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ y)
        weights = 1 / np.maximum(np.abs(design @ coefficients - y), 0.05)
    return coefficients


def _training_rows(day: Examples, most: int) -> np.ndarray:
    time_ns = day.taq.time_ns
    on_the_clock = np.searchsorted(time_ns, np.arange(time_ns[day.start], time_ns[-1], _CLOCK), "right") - 1
    rows = np.union1d(day.rows, on_the_clock)
    return rows[:: -(-len(rows) // most)]


class _Piece(NamedTuple):
    """One side of one training day."""

    side: str
    features: np.ndarray
    scales: np.ndarray
    targets: np.ndarray  # for each row and level


def _pieces(train: Sequence[Examples]) -> list[_Piece]:
    pieces = []
    for day, side in itertools.product(train, SIDES):
        rows = _training_rows(day, _MOST_ROWS // len(train))
        features, scales = ladder_features(day.taq, side, rows)
        targets = np.log(day.depth[side][rows] / scales[:, None] + _OFFSET).ravel()
        pieces.append(_Piece(side, features, scales, targets))
    return pieces


def _shares(opinions: Sequence[np.ndarray], scales: np.ndarray) -> np.ndarray:
    return np.maximum(np.exp(opinions).mean(axis=0).reshape(-1, DEEP_LEVELS) - _OFFSET, 0) * scales[:, None]


def _linear(x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.einsum("ij,j->i", x, coefficients[:-1].astype(np.float32)) + np.float32(coefficients[-1])


class Ladder(Model):
    """Learns from all levels of both sides at once. Its target is a level's size relative to the running scale."""

    any_row = True

    def _inputs(self, features: np.ndarray, scales: np.ndarray, side: str) -> np.ndarray:
        """One row for each row and level. The side, and the scale against its usual size, are this stock's own."""
        x = np.empty((*features.shape[:2], features.shape[2] + 2), np.float32)
        x[..., :-2], x[..., -2] = features, 0.5 if side == "ask" else -0.5
        x[..., -1] = np.log(scales / self.weights["usual_scale"])[:, None]
        return np.clip(x, -_LARGEST_FEATURE, _LARGEST_FEATURE, out=x).reshape(-1, x.shape[2])

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        pieces = _pieces(train)
        self.weights["usual_scale"] = np.median(np.concatenate([piece.scales for piece in pieces]), keepdims=True)
        x = np.concatenate([self._inputs(piece.features, piece.scales, piece.side) for piece in pieces])
        y = np.concatenate([piece.targets for piece in pieces])
        parameters = _TREE_PARAMETERS | {"base_score": float(np.median(y)), "seed": self.setup.seed}
        trees = xgboost.train(parameters, xgboost.QuantileDMatrix(x, y, max_bin=32), _TREES)
        self.weights |= {"linear": least_absolute_ridge(x, y, _RIDGE), "trees": booster_bytes(trees)}
        return []

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        features, scales = ladder_features(taq, self.setup.side, rows)
        x = self._inputs(features, scales, self.setup.side)
        trees = load_booster(self.weights["trees"])
        return _shares([_linear(x, self.weights["linear"]), trees.inplace_predict(x)], scales)


class PooledLadder(Model):
    """For a stock that it has never seen: linear, on each price's own features, from variation within days.

    Given more, a model learns to tell its few training stocks apart, which misleads it badly on a new one.
    """

    any_row = True

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        own = features[..., PRICE_FEATURES].reshape(-1, len(PRICE_FEATURES))
        return np.clip(own, -_LARGEST_FEATURE, _LARGEST_FEATURE, order="C")

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        days = [(self._inputs(piece.features), piece.targets) for piece in _pieces(train)]
        centred = zip(*((x - x.mean(axis=0), y - np.median(y)) for x, y in days), strict=True)
        x, y = map(np.concatenate, centred)
        linear = self.weights["linear"] = least_absolute_ridge(x, y, _RIDGE)
        linear[-1] = np.mean([np.median(y - x @ linear[:-1]) for x, y in days])
        return []

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        features, scales = ladder_features(taq, self.setup.side, rows)
        return _shares([_linear(self._inputs(features), self.weights["linear"])], scales)

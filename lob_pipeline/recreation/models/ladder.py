"""The ladder model: a robust linear model and boosted trees on `price_memory`'s features, averaged."""

from collections.abc import Sequence

import numpy as np
import xgboost

from lob_pipeline.market.calendar import SECOND
from lob_pipeline.market.lobster import SIDES
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Curves, Model
from lob_pipeline.recreation.models.boosting import booster_bytes, load_booster
from lob_pipeline.recreation.price_memory import ladder_features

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


class Ladder(Model):
    """Learns from all levels of both sides at once. Its target is a level's size relative to the running scale."""

    any_row = True
    one_stock = True

    def _inputs(self, features: np.ndarray, scales: np.ndarray, side: str) -> np.ndarray:
        """One row for each row and level. The side, and the scale against its usual size, are this stock's own."""
        x = np.empty((*features.shape[:2], features.shape[2] + 2), np.float32)
        x[..., :-2], x[..., -2] = features, 0.5 if side == "ask" else -0.5
        x[..., -1] = np.log(scales / self.weights["usual_scale"])[:, None]
        x[..., -2:] *= self.one_stock
        return np.clip(x, -_LARGEST_FEATURE, _LARGEST_FEATURE, out=x).reshape(-1, x.shape[2])

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        pieces = [
            (*ladder_features(day.taq, side, rows), side, day.depth[side][rows])
            for day in train
            for rows in [_training_rows(day, _MOST_ROWS // len(train))]
            for side in SIDES
        ]
        self.weights["usual_scale"] = np.median(np.concatenate([piece[1] for piece in pieces]), keepdims=True)
        x = np.concatenate([self._inputs(features, scales, side) for features, scales, side, _ in pieces])
        y = np.concatenate([np.log(depth / scales[:, None] + _OFFSET).ravel() for _, scales, _, depth in pieces])
        parameters = _TREE_PARAMETERS | {"base_score": float(np.median(y)), "seed": self.setup.seed}
        trees = xgboost.train(parameters, xgboost.QuantileDMatrix(x, y, max_bin=32), _TREES)
        self.weights |= {"linear": least_absolute_ridge(x, y, _RIDGE), "trees": booster_bytes(trees)}
        return []

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        features, scales = ladder_features(taq, self.setup.side, rows)
        x, linear = self._inputs(features, scales, self.setup.side), self.weights["linear"].astype(np.float32)
        opinions = (
            np.einsum("ij,j->i", x, linear[:-1]) + linear[-1],
            load_booster(self.weights["trees"]).inplace_predict(x),
        )
        relative = np.exp(opinions).mean(axis=0).reshape(-1, DEEP_LEVELS) - _OFFSET
        return np.maximum(relative, 0) * scales[:, None]


class PooledLadder(Ladder):
    """Without what is particular to one stock, so that it can learn from many and serve any."""

    one_stock = False

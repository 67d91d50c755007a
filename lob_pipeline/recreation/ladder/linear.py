"""The estimates that need little data or none: a robust linear blend of the memory's sizes, and the filter's own."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel_leaf
from lob_pipeline.recreation.following import HIGH, LOW, SIZE
from lob_pipeline.recreation.ladder.features import BOOK_SIZES, FEATURES, PRICE_SIZES

_OFFSET = 0.3  # keeps the logarithm of an empty level finite
_LARGEST_INPUT = 1.5
# A day holds too few independent queues to rank the size estimates, so ridge pulls them to one weight, not to 0.
_EVEN_WEIGHT = 0.08
_SCALE, _FILTERED, _FILLED, _COVERED, _STANDING, _MISS, _NOVICE = map(
    FEATURES.index, ("scale", "filtered", "filled", "covered", "standing", "miss", "novice")
)


class Linear(NamedTuple):
    columns: np.ndarray  # of `FEATURES`
    centre: np.ndarray
    coefficients: np.ndarray  # one for each column, and then the intercept


def columns_of(names: Sequence[str]) -> np.ndarray:
    return np.array([FEATURES.index(name) for name in names], np.int64)


def centre_of(inputs: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """A price's own sizes are centred already: 0 means that nothing is known."""
    return np.where(np.isin(names, PRICE_SIZES), 0, np.median(inputs, axis=0)).astype(np.float32)


def centred(inputs: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.clip(inputs - centre, -_LARGEST_INPUT, _LARGEST_INPUT)


def targets(shares: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.log(shares / np.exp(x[:, _SCALE]) + _OFFSET)


def corrected(shares: np.ndarray, x: np.ndarray, correction: np.ndarray) -> np.ndarray:
    """The shares whose target is higher by `correction`."""
    offset = _OFFSET * np.exp(x[:, _SCALE])
    return (shares + offset) * np.exp(correction) - offset


def prior(names: Sequence[str]) -> np.ndarray:
    return _EVEN_WEIGHT * np.isin(names, PRICE_SIZES + BOOK_SIZES)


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


@kernel_leaf
def linear_sizes(x: np.ndarray, linear: Linear, estimates: np.ndarray) -> None:
    """Fill the sizes of `estimates`. They can be slightly negative."""
    for row in range(len(x)):
        target = linear.coefficients[-1]
        for index, column in enumerate(linear.columns):
            value = min(max(x[row, column] - linear.centre[index], -_LARGEST_INPUT), _LARGEST_INPUT)
            target += linear.coefficients[index] * value
        estimates[row, SIZE] = (math.exp(target) - _OFFSET) * math.exp(x[row, _SCALE])


def density(x: np.ndarray) -> np.ndarray:
    """1 in a dense book, and 0 where half of the steps back skip a price."""
    return np.clip(3 * (x[:, _FILLED] - 0.5), 0, 1)


@kernel_leaf
def blend_filter(x: np.ndarray, trust: float, estimates: np.ndarray) -> None:
    """Move the sizes of `estimates` towards the filter's by `trust`, allow for empty prices, and give an interval."""
    for row in range(len(x)):
        filtered = math.exp(x[row, _SCALE] + min(x[row, _FILTERED], _LARGEST_INPUT))
        queue = trust * filtered + (1 - trust) * max(estimates[row, SIZE], 0.0)
        # Where most prices are empty, so is the median one, unless its queue was just seen.
        dense = min(max(3 * (x[row, _FILLED] - 0.5), 0.0), 1.0)
        size = estimates[row, SIZE] = max(dense, x[row, _COVERED]) * queue
        # As wide as the filter's misses on this day, and narrower at a price whose queue was seen lately.
        width = x[row, _MISS] * (1.6 - 0.5 * x[row, _STANDING] + x[row, _NOVICE])
        # Below 0 in a sparse book, so that a calibration on dense ones cannot rule out an empty price.
        estimates[row, LOW] = size * (math.exp(-width) - 2 * (1 - dense))
        estimates[row, HIGH] = max(size, queue * math.exp(1.25 * width * dense))  # queues are skewed upwards

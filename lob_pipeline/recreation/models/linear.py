"""The linear baselines of Table 2."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning

from lob_pipeline.recreation.models.base import Weights
from lob_pipeline.recreation.models.flat import FlatModel


class _Linear(FlatModel):
    def apply(self, weights: Weights, x: Any) -> np.ndarray:
        return x @ weights["coefficients"] + weights["intercept"]


class Ridge(_Linear):
    def candidates(self, x: Any, y: np.ndarray, validation_x: Any, validation_y: np.ndarray) -> Iterator[Weights]:
        for alpha in (1e1, 1e2, 3e2, 1e3, 3e3, 1e4, 1e5):
            fitted = linear_model.Ridge(alpha, tol=1e-3).fit(x, y)
            yield {"coefficients": fitted.coef_.T, "intercept": fitted.intercept_}


class LinearSvr(_Linear):
    def candidates(self, x: Any, y: np.ndarray, validation_x: Any, validation_y: np.ndarray) -> Iterator[Weights]:
        for cost in (1e-4, 1e-3, 1e-2, 1e-1):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                levels = [
                    svm.LinearSVR(C=cost, intercept_scaling=10, tol=1e-2, max_iter=300, random_state=0).fit(x, level)
                    for level in y.T
                ]
            yield {
                "coefficients": np.stack([level.coef_ for level in levels], axis=1),
                "intercept": np.concatenate([level.intercept_ for level in levels]),
            }

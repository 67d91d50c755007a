"""Windows as flat vectors, for the baselines that have no notion of sequence."""

import abc
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.decomposition import PCA

from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Curves, Model, Weights
from lob_pipeline.recreation.windows import Windows

_COMPONENTS = 60
_WINDOWS_AT_ONCE = 4096


def _flat_blocks(windows: Windows) -> Iterator[scipy.sparse.csr_matrix]:
    for start in range(0, len(windows), _WINDOWS_AT_ONCE):
        position, value, width = windows.batch(slice(start, start + _WINDOWS_AT_ONCE)).events
        step, window, k = (index.astype(np.int32) for index in np.nonzero(value))
        entries = value[step, window, k], (window, step * width + position[step, window, k])
        yield scipy.sparse.csr_matrix(entries, shape=(value.shape[1], len(value) * width))


def flatten(windows: Windows) -> scipy.sparse.csr_matrix:
    """One row a window: its encoded steps, end to end."""
    return scipy.sparse.vstack(list(_flat_blocks(windows)), format="csr")


def _project(flat: Any, weights: Weights) -> Any:
    return flat @ weights["components"] - weights["centre"] if "components" in weights else flat


class FlatModel(Model):
    """Tries its candidates on the whole window and on its principal components; validation picks one."""

    @abc.abstractmethod
    def candidates(self, x: Any, y: np.ndarray, validation_x: Any, validation_y: np.ndarray) -> Iterator[Weights]:
        """Fitted weights, one set for each value of the hyperparameters."""

    @abc.abstractmethod
    def apply(self, weights: Weights, x: Any) -> np.ndarray:
        """Standardized volumes."""

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        most = self.setup.settings.samples.flat_windows
        windows, y = self.labelled_windows(train, most)
        later_windows, later_y = self.labelled_windows(validation, most)
        flat = flatten(windows)
        later_flat = flatten(later_windows)
        projections: list[Weights] = [{}]
        if min(flat.shape) > _COMPONENTS:
            pca = PCA(_COMPONENTS, svd_solver="arpack", random_state=0).fit(flat)
            projections.append({"components": pca.components_.T, "centre": pca.components_ @ pca.mean_})
        least = np.inf
        for projection in projections:
            later_x = _project(later_flat, projection)
            for weights in self.candidates(_project(flat, projection), y, later_x, later_y):
                error = np.abs(self.apply(weights, later_x) - later_y).mean()
                if error < least:
                    least = error
                    self.weights = projection | weights
        return []

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        blocks = _flat_blocks(self.windows([(taq, rows)]))
        return self.scale.shares(np.concatenate([self.apply(self.weights, _project(x, self.weights)) for x in blocks]))

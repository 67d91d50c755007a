"""The two floors that any model has to beat."""

from collections.abc import Sequence

import numpy as np

from lob_pipeline.market.snapshots import LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Curves, Model


class Median(Model):
    """Each level's median over the training samples."""

    any_row = True

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        self.weights = {"median": np.median(np.concatenate([day.labels for day in train]), axis=0)}
        return []

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        return np.tile(self.weights["median"], (len(rows), 1))


class LastSeen(Median):
    """The last best-quote size seen at that price, on that side, that day; else the median."""

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        price, size = taq.quotes(self.setup.side)
        order = np.argsort(price, kind="stable")
        by_price_then_row = price[order] * len(taq) + order
        wanted = price[rows, None] + np.arange(1, LEVELS)
        found = np.searchsorted(by_price_then_row, wanted * len(taq) + rows[:, None]) - 1
        seen = (found >= 0) & (price[order[found]] == wanted)
        return np.where(seen, size[order[found]], super().predict(taq, rows))

"""The XGBoost baseline of Table 2."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xgboost

from lob_pipeline.recreation.models.base import Weights
from lob_pipeline.recreation.models.flat import FlatModel

_BINS = 16
_RAREST_COLUMN = 0.03  # the share of windows in which it is not 0; most of a sparse window's columns are rarer


def booster_bytes(booster: xgboost.Booster) -> np.ndarray:
    return np.frombuffer(booster.save_raw("ubj"), np.uint8)


def load_booster(stored: np.ndarray) -> xgboost.Booster:
    return xgboost.Booster(model_file=bytearray(stored))


class XGBoost(FlatModel):
    def candidates(self, x: Any, y: np.ndarray, validation_x: Any, validation_y: np.ndarray) -> Iterator[Weights]:
        columns = np.flatnonzero(np.asarray((x != 0).mean(axis=0)).ravel() >= _RAREST_COLUMN)
        train = xgboost.QuantileDMatrix(x[:, columns], y, max_bin=_BINS)
        validation = xgboost.QuantileDMatrix(validation_x[:, columns], validation_y, max_bin=_BINS, ref=train)
        parameters = {
            "objective": "reg:absoluteerror",
            "max_depth": 4,
            "max_bin": _BINS,
            "min_child_weight": 10,
            "learning_rate": 0.15,
            "subsample": 0.7,
            "colsample_bytree": 0.3,
            "seed": self.setup.seed,
        }
        stop = xgboost.callback.EarlyStopping(rounds=10, save_best=True)
        booster = xgboost.train(
            parameters, train, 200, evals=[(validation, "validation")], callbacks=[stop], verbose_eval=False
        )
        yield {"trees": booster_bytes(booster), "columns": columns}

    def apply(self, weights: Weights, x: Any) -> np.ndarray:
        # A model of data format 1 has no "columns", and reads them all.
        return load_booster(weights["trees"]).inplace_predict(x[:, weights["columns"]] if "columns" in weights else x)

"""A recreation model as an MLflow pyfunc. It is stored as weights and JSON, and loaded by this module."""

from pathlib import Path
from typing import Any

import pandas as pd

from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation import book
from lob_pipeline.recreation.models.base import load_model


def save_pyfunc(model_folder: Path, target: Path) -> None:
    import mlflow.pyfunc

    # Left to itself, MLflow would spend seconds inferring requirements. The one need is this package.
    mlflow.pyfunc.save_model(str(target), loader_module=__name__, data_path=str(model_folder), pip_requirements=[])


class _Pyfunc:
    def __init__(self, folder: Path) -> None:
        self._model = load_model(folder)

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """From the table that `lob_pipeline.api.trades_and_quotes` gives, to one side's sizes."""
        taq = Taq.from_table(model_input)
        rows = book.recreated_rows(taq, [self._model])
        return pd.DataFrame(book.row_columns(taq, rows) | book.side_columns(self._model, taq, rows))


def _load_pyfunc(path: str) -> _Pyfunc:
    return _Pyfunc(Path(path))

"""A recreated five-level book, with an 80% interval for each deep size."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from lob_pipeline.market.schema import LOT, SIDES
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Model

_COVERAGE = 0.8
_WIDTHS = "interval_widths"


def _offset(predicted: np.ndarray, taq: Taq) -> np.ndarray:
    """Errors grow with the size predicted, but do not vanish for a level that is predicted to be empty."""
    return predicted.mean(axis=1, keepdims=True) / 2 + LOT * taq.units.size_unit


def calibrate(model: Model, validation: Sequence[Examples]) -> float:
    """Give the model intervals that cover 80% of the validation labels. Returns its mean absolute error there."""
    by_day = [model.sizes(day.taq, day.rows) for day in validation]
    offset = np.concatenate([_offset(sizes, day.taq) for sizes, day in zip(by_day, validation, strict=True)])
    predicted = np.concatenate(by_day)
    actual = np.concatenate([day.labels for day in validation])
    misses = np.abs(np.log((actual + offset) / (predicted + offset)))
    model.weights[_WIDTHS] = np.quantile(misses, _COVERAGE, axis=0)
    return float(np.abs(predicted - actual).mean())


def interval(predicted: np.ndarray, model: Model, taq: Taq) -> tuple[np.ndarray, np.ndarray]:
    factor = np.exp(model.weights[_WIDTHS])
    offset = _offset(predicted, taq)
    return np.maximum((predicted + offset) / factor - offset, 0), (predicted + offset) * factor - offset


def recreated_rows(taq: Taq, models: Sequence[Model]) -> np.ndarray:
    """Every quote change if all the models can serve those, else the trade times."""
    return np.arange(len(taq)) if all(model.any_row for model in models) else taq.trades.row


def side_columns(model: Model, taq: Taq, rows: np.ndarray) -> dict[str, np.ndarray]:
    side = model.setup.side
    predicted = model.sizes(taq, rows)
    columns = {f"{side}_size_1": taq.quotes(side)[1][rows]}
    for suffix, sizes in zip(("", "_low", "_high"), (predicted, *interval(predicted, model, taq)), strict=True):
        rounded = taq.units.rounded_sizes(sizes).T
        columns |= {f"{side}_size_{level}{suffix}": column for level, column in enumerate(rounded, 2)}
    return columns


def row_columns(taq: Taq, rows: np.ndarray) -> dict[str, np.ndarray]:
    return {"time_ns": taq.time_ns[rows], "is_trade": np.isin(rows, taq.trades.row)}


def recreate_book(taq: Taq, models: Mapping[str, Model]) -> pa.Table:
    """`models` has a calibrated model for each side. Prices are as stored: see `taq.units`."""
    rows = recreated_rows(taq, list(models.values()))
    columns = row_columns(taq, rows) | {"ask_price": taq.ask_price[rows], "bid_price": taq.bid_price[rows]}
    for side in SIDES:
        columns |= side_columns(models[side], taq, rows)
    return pa.table(columns)

"""A recreated five-level book, with an 80% interval for each deep size."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.models.base import Model
from lob_pipeline.recreation.uncertainty import estimate
from lob_pipeline.recreation.warming import warm_rows


def recreated_rows(taq: Taq, models: Sequence[Model]) -> np.ndarray:
    """Every quote change if all the models can serve those, else the trade times."""
    return np.arange(len(taq)) if all(model.any_row for model in models) else taq.trades.row


def side_columns(model: Model, taq: Taq, rows: np.ndarray) -> dict[str, np.ndarray]:
    side = model.setup.side
    columns = {f"{side}_size_1": taq.quotes(side)[1][rows]}
    for suffix, sizes in zip(("", "_low", "_high"), estimate(model, taq, rows), strict=True):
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
    return pa.table(columns | {"is_warm": warm_rows(taq)[rows]})

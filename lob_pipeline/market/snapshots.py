"""The five-level book on a one-tick price ladder, and its snapshots at trade times."""

import numpy as np
import pyarrow as pa

from lob_pipeline.market.grid import PriceGrid
from lob_pipeline.market.schema import SIDES, book_columns
from lob_pipeline.market.taq import TAQ_TICK_COLUMNS, taq_from_ticks
from lob_pipeline.market.units import US_STOCK, Units

LEVELS = 5
DEEP_LEVELS = LEVELS - 1
DEPTH_TICK_COLUMNS = TAQ_TICK_COLUMNS + book_columns(LEVELS)[4:]


def ladder_sizes(
    rows: pa.Table, side: str, tick_size: int, units: Units = US_STOCK, levels: int = LEVELS
) -> np.ndarray:
    """The size resting exactly 0, 1, ... steps of the price grid behind the best price, one column a level."""
    grid = PriceGrid.of(tick_size, rows["ask_price_1"].to_numpy(), rows["bid_price_1"].to_numpy(), units)
    ladder = grid.ladder(rows[f"{side}_price_1"].to_numpy(), side, levels)
    sizes = np.zeros((levels, len(rows)), np.float64 if units.size_decimals else np.int64)
    for occupied in range(1, levels + 1):
        price = rows[f"{side}_price_{occupied}"].to_numpy()
        size = rows[f"{side}_size_{occupied}"].to_numpy()
        for level in range(levels):
            sizes[level] += size * (price == ladder[level])
    return sizes.T


def snapshots(executions: pa.Table, tick_size: int, levels: int, units: Units = US_STOCK) -> pa.Table:
    """One row for each timestamp among `executions`, the cleaned rows that are visible executions.

    Sizes deeper than the file's `levels` are unknown, and null.
    """
    taq = taq_from_ticks(executions, tick_size, units)
    book = executions.take(taq.trades.row)
    columns = taq.snapshots.columns()
    for side in SIDES:
        del columns[f"{side}_size"]
        known = list(ladder_sizes(book, side, tick_size, units, min(levels, LEVELS)).T)
        sizes = known + [pa.nulls(len(book), pa.int64())] * (LEVELS - len(known))
        columns |= {f"{side}_size_{level}": size for level, size in enumerate(sizes, 1)}
    return pa.table(columns)

"""The five-level book on a one-tick price ladder, and its snapshots at trade times."""

import numpy as np
import pyarrow as pa

from lob_pipeline.market.schema import SIDES, book_columns
from lob_pipeline.market.taq import TAQ_TICK_COLUMNS, taq_from_ticks

LEVELS = 5
DEEP_LEVELS = LEVELS - 1
DEPTH_TICK_COLUMNS = TAQ_TICK_COLUMNS + book_columns(LEVELS)[4:]


def ladder_sizes(ticks: pa.Table, side: str, tick_size: int, levels: int = LEVELS) -> np.ndarray:
    """Shares resting exactly 0, 1, ... ticks behind the best price, one column a level."""
    best = ticks[f"{side}_price_1"].to_numpy()
    sizes = np.zeros((levels, len(ticks)), np.int64)
    for occupied in range(levels):
        behind = np.abs(ticks[f"{side}_price_{occupied + 1}"].to_numpy() - best)
        size = ticks[f"{side}_size_{occupied + 1}"].to_numpy()
        for level in range(levels):
            sizes[level] += size * (behind == level * tick_size)
    return sizes.T


def snapshots(executions: pa.Table, tick_size: int, levels: int) -> pa.Table:
    """One row for each timestamp among `executions`, the cleaned ticks that are visible executions.

    Sizes deeper than the file's `levels` are unknown, and null.
    """
    taq = taq_from_ticks(executions, tick_size)
    book = executions.take(taq.trades.row)
    columns = taq.snapshots.columns()
    for side in SIDES:
        del columns[f"{side}_size"]
        known = list(ladder_sizes(book, side, tick_size, min(levels, LEVELS)).T)
        sizes = known + [pa.nulls(len(book), pa.int64())] * (LEVELS - len(known))
        columns |= {f"{side}_size_{level}": size for level, size in enumerate(sizes, 1)}
    return pa.table(columns)

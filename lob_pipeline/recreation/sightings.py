"""When each deep price was last the best one."""

import numpy as np

from lob_pipeline.market.snapshots import LEVELS
from lob_pipeline.market.taq import Taq


def last_sightings(taq: Taq, side: str, rows: np.ndarray) -> np.ndarray:
    """At [row, level], the latest earlier row in which that level's price was the side's best; -1 if there is none."""
    price = taq.quotes(side)[0]
    order = np.argsort(price, kind="stable")
    by_price_then_row = price[order] * len(taq) + order
    wanted = price[rows, None] + np.arange(1, LEVELS)
    found = np.searchsorted(by_price_then_row, wanted * len(taq) + rows[:, None]) - 1
    return np.where((found >= 0) & (price[order[found]] == wanted), order[found], -1)

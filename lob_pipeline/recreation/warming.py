"""When enough of a day has been seen for recreated sizes to be trusted."""

from typing import Any

import numpy as np

from lob_pipeline.market.clock import MINUTE
from lob_pipeline.market.taq import Taq

WARM_MINUTES = 5
WARM_REVEALS = 10  # steps back of a best price, each of which shows a queue that was deep


def is_warm(elapsed_ns: Any, reveals: Any) -> Any:
    """For numbers or arrays, counted from the first quote."""
    return (elapsed_ns >= WARM_MINUTES * MINUTE) & (reveals >= WARM_REVEALS)


def warm_rows(taq: Taq) -> np.ndarray:
    rises = np.diff(taq.ask_price, prepend=taq.ask_price[:1]) > 0
    falls = np.diff(taq.bid_price, prepend=taq.bid_price[:1]) < 0
    return is_warm(taq.time_ns - taq.time_ns[:1], rises.cumsum() + falls.cumsum())

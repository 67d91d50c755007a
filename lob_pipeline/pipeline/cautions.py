"""What a user should know before trusting a recreated book."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from lob_pipeline.market.clock import clock
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.warming import WARM_MINUTES, WARM_REVEALS
from lob_pipeline.stages.recreation.pooling import POOLED
from lob_pipeline.store.results import Result

# From docs/results.md.
FILTER_ACCURACY = (
    "On our data its mean error was 15 to 24% of the mean deep size on three Nasdaq stocks with a day each, and 27% on "
    "20 days of a future, where its 80% intervals covered 66%. With 60 days of depth, `lob run` brought that to 19%."
)
OUT_OF_DATE = "Files or settings have changed since these models were trained. `lob run` retrains them."
_LEAST_SHARE = 0.5


def cautions(taq: Taq, book: pa.Table, packages: Mapping[str, Result]) -> Iterator[str]:
    if len(book) and np.mean(book["is_warm"].to_numpy()) < _LEAST_SHARE:
        warm_ns = book["time_ns"].filter(book["is_warm"])
        rows = f"The rows before {clock(warm_ns[0].as_py())}" if len(warm_ns) else "All rows"
        yield (
            f"{rows} rest on too little to be trusted, and have is_warm = false: it takes {WARM_MINUTES} minutes "
            f"and {WARM_REVEALS} steps back of a best price. Give quotes that start earlier."
        )
    is_own = bool(packages) and packages["ask"].slot.symbol != POOLED
    one_tick = np.mean(taq.in_ticks(taq.ask_price) - taq.in_ticks(taq.bid_price) == 1)
    if not is_own and one_tick < _LEAST_SHARE:
        yield (
            f"The spread is one tick in only {one_tick:.0%} of these quotes. Most deep prices of such a book are "
            "empty, and this model was not calibrated on one, so its sizes and intervals are rough."
        )

"""`api.recreator` on one quote, against recreating the day so far again, which is all that a table's model can do."""

import itertools
import time
from collections.abc import Callable

import numpy as np

from benchmarks.days import Day
from lob_pipeline.market.quotes import QuoteJudge
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.taq import Taq, is_taq_row
from lob_pipeline.recreation import models
from lob_pipeline.recreation.examples import make_examples
from lob_pipeline.recreation.live import Recreator
from lob_pipeline.recreation.models.base import FollowingModel, Setup
from lob_pipeline.stages.market.days import read_depth

_QUOTES = 50_000
_REPLAYS = 50


def _trained(day: Day) -> tuple[dict[str, FollowingModel], Taq]:
    windows = np.arange(day.result("snapshots").info["snapshots"])
    examples = make_examples(read_depth(day.result("ticks"), is_taq_row), 100, "ask", 0, windows)
    model = models.create(Setup(name=models.LADDER, side="ask", scales={}))
    model.fit([examples], [])
    return {side: model.for_side(side) for side in SIDES}, examples.taq.select(slice(_QUOTES))


def replaying(day: Day) -> Callable:
    sides, taq = _trained(day)

    def replay() -> tuple[int, np.ndarray]:
        for row in np.linspace(0, len(taq) - 1, _REPLAYS, dtype=int):
            sizes = [model.sizes(taq.select(slice(row + 1)), np.array([row]))[0] for model in sides.values()]
        return _REPLAYS, taq.units.rounded_sizes(np.array(sizes))

    return replay


def streaming(day: Day) -> Callable:
    sides, taq = _trained(day)
    recreator = Recreator(sides, taq.grid, taq.units, QuoteJudge())
    rows = list(taq.to_table().to_pandas().itertuples())

    def stream() -> tuple[int, tuple[np.ndarray, float]]:
        """Its outcome is the last sizes, and the median microseconds of a row."""
        recreator.reset()
        clock = [time.perf_counter()]
        for row in rows:
            if row.trade_size:
                recreator.trade(row.time_ns, row.trade_price, row.trade_size, row.trade_direction)
            sizes = recreator.quote(row.time_ns, row.ask_price, row.ask_size, row.bid_price, row.bid_size)
            clock.append(time.perf_counter())
        return len(rows), (sizes, 1e6 * np.median([after - before for before, after in itertools.pairwise(clock)]))

    return stream

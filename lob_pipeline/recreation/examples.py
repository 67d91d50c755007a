"""What a model learns from: a day's trades and quotes, with the depth that it should recreate."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.snapshots import ladder_sizes
from lob_pipeline.market.taq import Taq, is_taq_row, taq_from_ticks
from lob_pipeline.market.units import US_STOCK, Units
from lob_pipeline.recreation.scaling import Scale, column_matrix, size_columns

_CLOCK_NS = 5 * SECOND


@dataclass(frozen=True)
class Examples:
    """One day's share of a fold's part, for one side. It holds nothing later than the part."""

    taq: Taq
    side: str
    depth: dict[str, np.ndarray]  # by side: [taq row, level 2 to 5]
    start: int  # the part's first row; earlier rows are history, and their depth is not the part's
    rows: np.ndarray  # the samples: trade times that end a full window
    standardized: pa.Table | None = None  # the z-scores of `taq.snapshots`, if a fold has stored them

    @property
    def labels(self) -> np.ndarray:
        return self.depth[self.side][self.rows]

    def rows_on_the_clock(self) -> np.ndarray:
        """The row in force every five seconds of the part, outside halts and breaks. A quiet row may come again."""
        time_ns = self.taq.time_ns
        rows = np.searchsorted(time_ns, np.arange(time_ns[self.start], time_ns[-1], _CLOCK_NS), "right") - 1
        return rows[self.taq.run[rows] == self.taq.run[rows + 1]]

    def standardized_labels(self, scale: Scale) -> np.ndarray:
        if self.standardized is None:
            return scale.winsorized_z(self.labels)
        return column_matrix(self.standardized, size_columns()[self.side])[
            np.searchsorted(self.taq.trades.row, self.rows)
        ]


def make_examples(
    ticks: pa.Table, tick_size: int, side: str, first_snapshot: int, samples: np.ndarray, units: Units = US_STOCK
) -> Examples:
    """`first_snapshot` starts the part and `samples` end its windows; both count the day's snapshots."""
    ticks = ticks.filter(is_taq_row(ticks))
    trade_rows = taq_from_ticks(ticks, tick_size, units).trades.row
    ticks = ticks.slice(0, trade_rows[samples[-1]] + 1)
    start = trade_rows[first_snapshot - 1] + 1 if first_snapshot else 0
    depth = {each: ladder_sizes(ticks, each, tick_size, units)[:, 1:] for each in SIDES}
    return Examples(taq_from_ticks(ticks, tick_size, units), side, depth, int(start), trade_rows[samples])

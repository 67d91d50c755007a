"""A picture of the book."""

import datetime as dt
from typing import TYPE_CHECKING

from lob_pipeline.api.folder import Data, opened
from lob_pipeline.configuration import Flat

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lob_pipeline.api.backtest_result import Backtest


def plot(
    symbol: str,
    date: dt.date | str,
    time: str | int,
    seconds: float = 60,
    *,
    recreated: bool = False,
    strategy: "str | Backtest | None" = None,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "Figure":
    """The book around a moment, with its trades, as a Matplotlib figure.

    :param time: on the instrument's clock, such as "10:15:30", or a `time_ns` from a view
    :param seconds: the time that the picture spans
    :param recreated: also draw the book that the champions recreate. A day without depth shows only that
    :param strategy: draw its orders and fills: a name in `walk_forward_pnl`, or what `backtest` returned
    """
    import pandas as pd

    from lob_pipeline.api.moments import OrdersAndFills, find_moment, stored_play
    from lob_pipeline.report.book_figure import draw_moment

    day = pd.Timestamp(date).date()
    with opened(symbol, preset, settings, data) as (pipeline, known):
        played = None
        if isinstance(strategy, str):
            played = stored_play(pipeline, known, day, strategy)
        elif strategy:
            tables = (rows[rows.date == day] for rows in (strategy.orders, strategy.fills))
            played = OrdersAndFills(type(strategy.strategy).__name__, *tables)
        moment = time if isinstance(time, str) else int(time)
        return draw_moment(find_moment(pipeline, known, day, moment, seconds, recreated, played))

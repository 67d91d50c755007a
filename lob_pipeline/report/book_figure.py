"""The book around one moment, with its trades and a strategy's orders."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from lob_pipeline.market.clock import DAY, MILLISECOND, SECOND
from lob_pipeline.report.drawing import legend_below, panels

_COLUMNS = 500
_MOST_PRICES = 300
_BUY = "#0a8f3c"
_SELL = "#d62728"


@dataclass(frozen=True)
class DrawnBook:
    """A book's rows. Prices and sizes are shaped [row, level], the best ask first and the best bid second."""

    name: str
    time_ns: np.ndarray
    prices: np.ndarray
    sizes: np.ndarray


@dataclass(frozen=True)
class Moment:
    title: str
    start_ns: int
    end_ns: int
    clock_shift_ns: int  # from `time_ns` to the local clock
    tick_size: float
    currency: str
    books: list[DrawnBook]
    trades: pd.DataFrame  # time_ns, price, direction
    orders: pd.DataFrame  # time_ns, end_time_ns, side, price
    fills: pd.DataFrame  # time_ns, side, price


def draw_moment(moment: Moment) -> Figure:
    figure, column = panels(moment.title, len(moment.books), height=4.2, sharex=True, sharey=True)
    figure.set_figwidth(10)
    figure.suptitle(moment.title, fontsize=11, fontweight="bold", parse_math=False)
    edges = np.linspace(moment.start_ns, moment.end_ns, _COLUMNS + 1)
    shown = [(book, np.searchsorted(book.time_ns, edges[1:], "right") - 1) for book in moment.books]
    prices = _price_rows(moment, shown[0][0].prices[shown[0][1].clip(0)])
    grids = [_cells(book, rows, prices) for book, rows in shown]
    darkest = np.nanquantile(grids[0], 0.98)
    step = prices[1] - prices[0]
    for axes, (book, rows), cells in zip(column, shown, grids, strict=True):
        picture = axes.pcolormesh(
            edges, np.append(prices, prices[-1] + step) - step / 2, cells, cmap="Blues", vmin=0, vmax=darkest
        )
        best = np.where(rows[:, None] >= 0, book.prices[rows, :2], np.nan)
        axes.step(edges[:-1], best.mean(axis=1), where="post", color="black", linewidth=0.8, label="mid")
        _draw_trades_and_orders(axes, moment)
        axes.set(title=book.name, ylabel=f"price ({moment.currency})", xlim=edges[[0, -1]])
        axes.set_ylim(prices[0] - step / 2, prices[-1] + step / 2)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.grid(False)
    _mark_clock(column[-1], moment)
    figure.colorbar(picture, ax=column, label="resting size", extend="max", aspect=30)
    legend_below(figure, column[0])
    return figure


def _price_rows(moment: Moment, prices: np.ndarray) -> np.ndarray:
    """Five ticks beyond the best quotes, or as far again as the spread if it is wide."""
    asks = prices[:, 0]
    bids = prices[:, 1]
    reach = max(round(np.median(asks - bids) / moment.tick_size), 5) * moment.tick_size
    ticks = round((asks.max() - bids.min() + 2 * reach) / moment.tick_size)
    return bids.min() - reach + moment.tick_size * np.arange(0, ticks + 1, ticks // _MOST_PRICES + 1)


def _cells(book: DrawnBook, rows: np.ndarray, prices: np.ndarray) -> np.ndarray:
    cells = np.full((len(prices), len(rows)), np.nan)
    places = np.rint((book.prices[rows] - prices[0]) / (prices[1] - prices[0]))
    is_shown = (places >= 0) & (places < len(prices)) & (rows[:, None] >= 0)
    np.fmax.at(cells, (places[is_shown].astype(int), np.nonzero(is_shown)[0]), book.sizes[rows][is_shown])
    return cells


def _draw_trades_and_orders(axes: Any, moment: Moment) -> None:
    if len(trades := moment.trades):
        axes.plot(trades.time_ns, trades.price, "o", color="#f2a900", mec="black", mew=0.4, ms=4, label="trades")
    for side, colour, name, marker in ((1, _BUY, "buy", "^"), (-1, _SELL, "sell", "v")):
        if len(orders := moment.orders[moment.orders.side == side]):
            axes.hlines(orders.price, orders.time_ns, orders.end_time_ns, colour, linewidth=2, label=f"{name} orders")
        if len(fills := moment.fills[moment.fills.side == side]):
            axes.plot(fills.time_ns, fills.price, marker, color=colour, mec="white", ms=10, label=f"{name} fills")


def _mark_clock(axes: Any, moment: Moment) -> None:
    is_short = moment.end_ns - moment.start_ns < 10 * SECOND

    def label(time_ns: float, _: object) -> str:
        clock = pd.Timestamp(round((time_ns + moment.clock_shift_ns) % DAY / MILLISECOND), unit="ms")
        return f"{clock:%H:%M:%S.%f}"[:-3] if is_short else f"{clock:%H:%M:%S}"

    span = moment.end_ns - moment.start_ns
    round_steps = (seconds * SECOND for seconds in (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 14_400))
    step = next((step for step in round_steps if span / step <= 7), DAY)
    if is_short:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    else:
        axes.set_xticks(np.arange(-(-moment.start_ns // step) * step, moment.end_ns + 1, step))
    axes.xaxis.set_major_formatter(FuncFormatter(label))
    axes.set_xlabel("local time")

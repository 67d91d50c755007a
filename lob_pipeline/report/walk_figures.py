"""The figures of one symbol's walk forward."""

from collections.abc import Iterator

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lob_pipeline.recreation.models import FLOORS
from lob_pipeline.report import strategy_figures
from lob_pipeline.report.drawing import BLUE, GREY, ORANGE, legend_below, panels
from lob_pipeline.report.figures import without_breaks
from lob_pipeline.report.walks import Walk
from lob_pipeline.trading.summary import minute_profits

_FEWEST_DAYS_FOR_LINES = 3
_MOST_DAYS_WITH_DOTS = 30
_MOST_POINTS = 250


def _errors_by_day(walk: Walk) -> Figure:
    assert walk.recreation
    by_day = walk.recreation.rows.pivot(index="date", columns="model", values="mae_shares")[walk.errors.model]
    figure, (axes,) = panels(f"{walk.symbol}: error of recreation")
    if len(by_day) < _FEWEST_DAYS_FOR_LINES:
        colours = [GREY if model in FLOORS else BLUE for model in walk.errors.model]
        axes.barh(walk.errors.model, walk.errors.mae_shares, color=colours)
        axes.invert_yaxis()
        axes.locator_params(axis="x", nbins=4)
        figure.supxlabel("mean absolute error (size); floors in grey", fontsize=10)
        return figure
    marker = "o" if len(by_day) <= _MOST_DAYS_WITH_DOTS else ""
    for model, errors in by_day.items():
        axes.plot(
            errors, linestyle=":" if model in FLOORS else "-", linewidth=1, marker=marker, markersize=3, label=model
        )
    axes.set(ylabel="mean absolute error (size)", ylim=(0, None))
    axes.xaxis.set_major_locator(locator := matplotlib.dates.AutoDateLocator(minticks=2, maxticks=5))
    axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))
    legend_below(figure, axes)
    return figure


def _depth(walk: Walk) -> Iterator[Figure]:
    date, depth = walk.last_depth()
    if depth.empty:
        return
    shown = depth.iloc[:: len(depth) // _MOST_POINTS + 1]
    figure, (axes,) = panels(f"{walk.symbol}: true and recreated depth, {date}")
    places = without_breaks(axes, shown.time_ns.to_numpy())
    axes.plot(places, shown.actual, color=GREY, linewidth=1, label="true")
    axes.plot(places, shown.recreated, color=ORANGE, linewidth=1, label=f"recreated by {walk.leading_model}")
    axes.set(xlabel="local time, at trades", ylabel="size at ask levels 2 to 5", ylim=(0, None))
    legend_below(figure, axes)
    yield figure


def _profits(walk: Walk) -> Iterator[Figure]:
    assert walk.trading
    summaries = walk.strategies
    if not summaries.trades.any():
        return
    if walk.minutes.keys() == {*summaries.strategy}:
        profits = {name: minute_profits(minutes) for name, minutes in walk.minutes.items()}
    else:
        profits = {name: own.groupby("date").net_cash.mean() for name, own in walk.trading.rows.groupby("strategy")}
    yield strategy_figures.profit_so_far(walk.symbol, pd.DataFrame(profits), summaries.currency.iloc[0])
    if summaries.fills.notna().any():
        yield strategy_figures.sources_of_profit(walk.symbol, summaries)
        yield strategy_figures.markouts(walk.symbol, summaries)


def recreation_figures(walk: Walk) -> list[Figure]:
    return [_errors_by_day(walk), *_depth(walk)]


def trading_figures(walk: Walk) -> list[Figure]:
    return list(_profits(walk))


def across_symbols(walks: list[Walk]) -> Iterator[Figure]:
    against = [walk.against_floor for walk in walks if walk.recreation]
    if ratios := [100 * each.variant / each.baseline for each in against if each and each.baseline]:
        figure, (axes,) = panels("The leading model's error, by symbol")
        axes.hist(ratios, np.histogram_bin_edges([*ratios, 100], 20), color=BLUE)
        axes.axvline(100, color="black", linewidth=0.8)
        axes.set(xlabel="% of the best floor's error", ylabel="symbols")
        axes.locator_params(axis="y", integer=True)
        yield figure
    if traded := [walk.trading.rows for walk in walks if walk.trading]:
        days = pd.concat(traded).groupby(["currency", "strategy", "symbol", "date"]).net_cash.mean()
        for currency, own in days.groupby("currency"):
            profits = own.groupby(["date", "strategy"]).sum().unstack()
            yield strategy_figures.profit_so_far(f"All symbols in {currency}", profits, currency)

"""The figures of strategies and their fills."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lob_pipeline.report.drawing import legend_below, panels
from lob_pipeline.report.figures import without_breaks
from lob_pipeline.trading.outcomes import MARKOUTS_NS

_MOST_DATE_MARKS = 3
_PARTS = {
    "spread": ("spread_cash", 1),
    "move": ("move_cash", 1),
    "fees": ("fee_cash", -1),
    "net": ("net_cash", 1),
}


def _one_panel(title: str) -> tuple[Figure, Any]:
    figure, (axes,) = panels(title)
    axes.axhline(0, color="black", linewidth=0.8)
    return figure, axes


def profit_so_far(name: str, profits: pd.DataFrame, currency: str) -> Figure:
    """`profits` has a column for each strategy, and a row for each day, or for each day and minute."""
    figure, axes = _one_panel(f"{name}: net profit so far")
    totals = profits.sort_index().fillna(0).cumsum()
    for strategy, total in totals.items():
        axes.plot(np.append(0, total), label=strategy)
    days = pd.DatetimeIndex(totals.index.get_level_values(0))
    if days.nunique() == 1 and totals.index.nlevels > 1:
        without_breaks(axes, totals.index.get_level_values(1).to_numpy())
        axes.set_xlabel(f"local time, trading day {days[0].date()}")
    else:
        starts = np.flatnonzero(~days.duplicated())
        marked = starts[:: -(-len(starts) // _MOST_DATE_MARKS)]
        axes.set_xticks(marked, days[marked].strftime("%Y-%m-%d"))
        axes.set_xlabel("start of the test day")
    axes.set_ylabel(currency)
    legend_below(figure, axes)
    return figure


def sources_of_profit(name: str, summaries: pd.DataFrame) -> Figure:
    figure, axes = _one_panel(f"{name}: where the profit came from")
    width = 0.8 / len(summaries)
    for index, row in enumerate(summaries.to_dict("records")):
        heights = np.array([row[part] for part, _ in _PARTS.values()], float) * [sign for _, sign in _PARTS.values()]
        axes.bar(np.arange(len(_PARTS)) - 0.4 + (index + 0.5) * width, heights, width, label=row["strategy"])
    axes.set_ylabel(summaries.currency.iloc[0])
    axes.set_xticks(range(len(_PARTS)), list(_PARTS))
    legend_below(figure, axes)
    return figure


def markouts(name: str, summaries: pd.DataFrame) -> Figure:
    figure, axes = _one_panel(f"{name}: markouts, before fees")
    for row in summaries.to_dict("records"):
        axes.plot(np.array([row[later] for later in MARKOUTS_NS], float), "o-", markersize=3, label=row["strategy"])
    axes.set(xlabel="time after a fill", ylabel=f"{summaries.currency.iloc[0]} on a size of 1")
    axes.set_xticks(range(len(MARKOUTS_NS)), [later.removeprefix("markout_") for later in MARKOUTS_NS])
    legend_below(figure, axes)
    return figure


def cheap_data(table: pd.DataFrame) -> Figure:
    cheap = table[table.queue_model.isin(["cautious", "proportional"])]
    sets = cheap.groupby("orders", sort=False)
    title = f"{table.symbol.iloc[0]}: orders whose fill differs from that on exact queues"
    figure, row = panels(title, len(sets), height=2.4, sharey=True)
    data = list(cheap.data.unique())
    for axes, (name, own) in zip(row, sets, strict=True):
        for index, (queue_model, rows) in enumerate(own.groupby("queue_model")):
            places = np.array(list(map(data.index, rows.data))) - 0.2 + 0.4 * index
            bars = axes.barh(places, 100 * rows.wrongly_filled, 0.4, color=f"C{index}", label=f"{queue_model} queue")
            axes.bar_label(bars, fmt="%.1f", padding=2)
        axes.set(title=name, xlabel="% of the size sent")
        axes.margins(x=0.2)
    row[0].set_yticks(range(len(data)), [name.replace(" and ", " and\n") for name in data])
    row[0].invert_yaxis()
    legend_below(figure, row[0])
    return figure

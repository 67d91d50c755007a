"""The figures of strategies and their fills."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lob_pipeline.report.figures import panels
from lob_pipeline.trading.outcomes import MARKOUTS_NS

_PARTS = {
    "spread": ("spread_cash", 1),
    "move": ("move_cash", 1),
    "fees": ("fee_cash", -1),
    "net": ("net_cash", 1),
}


def strategies(title: str, summaries: pd.DataFrame, profits: Mapping[str, pd.Series], unit: str) -> Figure:
    """`profits` has each strategy's profit in each minute or day, which `unit` names."""
    currency = summaries.currency.iloc[0]
    figure, ((so_far, parts, markouts),) = panels(title, 1, 3, height=3.6)
    totals = pd.DataFrame(profits).sort_index().fillna(0).cumsum()
    width = 0.8 / len(summaries)
    for index, row in enumerate(summaries.to_dict("records")):
        colour = f"C{index}"
        so_far.plot(np.append(0, totals[row["strategy"]]), color=colour, label=row["strategy"])
        heights = np.array([row[name] for name, _ in _PARTS.values()], float) * [sign for _, sign in _PARTS.values()]
        parts.bar(np.arange(len(_PARTS)) - 0.4 + (index + 0.5) * width, heights, width, color=colour)
        markouts.plot(np.array([row[name] for name in MARKOUTS_NS], float), "o-", markersize=3, color=colour)
    so_far.set(title="profit so far", xlabel=unit, ylabel=currency)
    so_far.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    parts.set(title="where it came from", ylabel=currency)
    parts.set_xticks(range(len(_PARTS)), list(_PARTS))
    markouts.set(title="markouts", xlabel="time after a fill", ylabel=f"{currency} on a size of 1, before fees")
    markouts.set_xticks(range(len(MARKOUTS_NS)), [name.removeprefix("markout_") for name in MARKOUTS_NS], fontsize=8)
    for axes in (so_far, parts, markouts):
        axes.axhline(0, color="black", linewidth=0.8)
    figure.legend(loc="outside lower center", ncols=min(len(summaries), 5), frameon=False)
    return figure


def cheap_data(table: pd.DataFrame) -> Figure:
    cheap = table[table.queue_model.isin(["cautious", "proportional"])]
    sets = cheap.groupby("orders", sort=False)
    title = f"{table.symbol.iloc[0]}: orders whose fill differs from that on exact queues"
    figure, (row,) = panels(title, 1, len(sets), height=2.8, sharey=True)
    data = list(cheap.data.unique())
    for axes, (name, own) in zip(row, sets, strict=True):
        for index, (queue_model, rows) in enumerate(own.groupby("queue_model")):
            places = np.array(list(map(data.index, rows.data))) - 0.2 + 0.4 * index
            bars = axes.barh(places, 100 * rows.wrongly_filled, 0.4, color=f"C{index}", label=f"{queue_model} queue")
            axes.bar_label(bars, fmt="%.1f", fontsize=8, padding=2)
        axes.set(title=name, xlabel="% of the size sent")
        axes.margins(x=0.2)
    row[0].set_yticks(range(len(data)), [name.replace(" and ", " and\n") for name in data])
    row[0].invert_yaxis()
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure

"""The figures, as functions of the tables behind them."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lob_pipeline.market.clock import DAY, HOUR, MINUTE
from lob_pipeline.market.snapshots import DEEP_LEVELS, LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.report.drawing import BLUE, GREY, ORANGE, legend_below, panels
from lob_pipeline.report.statistics import correlation
from lob_pipeline.trading.summary import minute_profits_by_seed

_COLOURS = {"ask": ORANGE, "bid": BLUE, "realistic": BLUE, "paper": ORANGE}
_MOST_PRICE_BANDS = 400  # in a heat map; over a wider range, neighbouring prices share a band
_MOST_HOUR_MARKS = 5
_MOST_NAMED_SYMBOLS = 10


def _profit_label(table: pd.DataFrame) -> str:
    return f"net profit ({table.currency.iloc[0]}, on a size of 1)"


def _time_of_day(time_ns: np.ndarray) -> np.ndarray:
    """Moves an evening that lies before a weekend or holiday to the eve of its trading date."""
    return np.where(time_ns < -DAY // 2, (time_ns + DAY // 2) % DAY - DAY // 2, time_ns)


def without_breaks(axes: Any, time_ns: np.ndarray) -> np.ndarray:
    """Places the sorted times side by side, so that a weekend takes no room, and marks the first of some hours."""
    hour_starts = np.flatnonzero(np.diff(time_ns // HOUR)) + 1
    marked = hour_starts[:: len(hour_starts) // _MOST_HOUR_MARKS + 1] if len(hour_starts) > 1 else np.array([0, -1])
    places = np.arange(len(time_ns))
    axes.set_xticks(places[marked], [f"{time // HOUR % 24}:{time // MINUTE % 60:02}" for time in time_ns[marked]])
    return places


def _paired_bars(title: str, values: pd.DataFrame, label: str) -> tuple[Figure, Any]:
    figure, (axes,) = panels(title, height=1.1 + 0.34 * len(values))
    for shift, column in zip((-0.2, 0.2), values, strict=True):
        axes.barh(np.arange(len(values)) + shift, values[column], 0.4, color=_COLOURS[column], label=column)
    axes.set_yticks(range(len(values)), [textwrap.fill(str(name), 20) for name in values.index])
    axes.invert_yaxis()
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel(textwrap.fill(label, 30))
    legend_below(figure, axes)
    return figure, axes


def errors_by_variant(table: pd.DataFrame) -> Figure:
    errors = table.pivot_table("mae_shares", "variant", "side", sort=False)
    return _paired_bars(f"{table.symbol.iloc[0]}: test error", errors, "mean absolute error (size)")[0]


def profits_by_variant(table: pd.DataFrame) -> Figure:
    profits = table[table.seed.isna()].pivot_table("net_cash", "variant", "fill_model", sort=False)
    figure, axes = _paired_bars(f"{table.symbol.iloc[0]}: test profit (dots: seeds)", profits, _profit_label(table))
    seeds = table[table.seed.notna()]
    heights = profits.index.get_indexer(seeds.variant) + 0.4 * profits.columns.get_indexer(seeds.fill_model) - 0.2
    axes.plot(seeds.net_cash, heights, ".", color="black", markersize=4)
    return figure


def loss_curves(curves: pd.DataFrame, symbol: str) -> Figure:
    figure, row = panels(f"{symbol}: loss of LOBRM Decay-T, a pair of lines for each seed", 2, height=2.3)
    for axes, (side, own) in zip(row, curves.groupby("side"), strict=True):
        for _, seed in own.groupby("seed"):
            (training,) = axes.plot(seed.epoch, seed.train_loss, "--", color=GREY)
            (validation,) = axes.plot(seed.epoch, seed.validation_loss, color=_COLOURS[side])
        axes.set(title=f"{side} side", xlabel="epoch", ylabel="loss (l1_z)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend([training, validation], ["training", "validation"], frameon=False)
    return figure


def hourly_loss(hours: pd.DataFrame) -> Figure:
    rho, p_value = correlation(hours.volume_std_shares, hours.l1_z)
    verdict = "too few hours to correlate" if rho is None else f"ρ = {rho:.2f}, p = {p_value:.2g}"
    figure, (axes,) = panels(f"Hourly test loss against volume volatility ({verdict})", height=3.4)
    for symbol, own in hours.groupby("symbol"):
        axes.scatter(own.volume_std_shares, own.l1_z, label=symbol)
    axes.set(xlabel="deviation of deep volumes in the hour (size)", ylabel="L1 loss (standard deviations)")
    if hours.symbol.nunique() <= _MOST_NAMED_SYMBOLS:
        legend_below(figure, axes)
    return figure


def trading_states(minutes: pd.DataFrame, trades: pd.DataFrame, symbol: str) -> dict[str, Figure]:
    """The paper's three figures, together for each state. Bands are one deviation over seeds and days."""
    currency = minutes.currency.iloc[0]
    drawn = {}
    for state in sorted(minutes.state.unique()):
        figure, (cumulative, intraday, returns) = panels(f"{symbol}: tuned PPO with state {state}, test part", 3, 2.2)
        made = trades[trades.state == state]
        bins = np.histogram_bin_edges(made.net_cash, 25)
        for fill_model, own in minutes[minutes.state == state].groupby("fill_model"):
            colour = _COLOURS[fill_model]
            total = minute_profits_by_seed(own, "net_cash").cumsum()
            cumulative.plot(total.to_numpy(), color=colour, alpha=0.3, linewidth=0.7)
            cumulative.plot(total.mean(axis=1).to_numpy(), color=colour, label=f"{fill_model} fills")
            by_time = own.groupby(_time_of_day(own.time_ns.to_numpy())).net_cash
            mean = by_time.mean()
            spread = by_time.std(ddof=0)
            places = without_breaks(intraday, mean.index.to_numpy())
            intraday.plot(places, mean, color=colour)
            intraday.fill_between(places, mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0)
            returns.hist(made.net_cash[made.fill_model == fill_model], bins, color=colour, alpha=0.6)
        cumulative.set(title="cumulative, by seed", xlabel="test time (minutes)", ylabel=f"net profit ({currency})")
        intraday.set(title="intraday, ± one deviation", xlabel="local time", ylabel=f"net profit ({currency})")
        returns.set(title="trade returns", xlabel=f"net return ({currency})", ylabel="trades, all seeds")
        returns.yaxis.set_major_locator(MaxNLocator(integer=True))
        returns.set_ylim(0, max(returns.get_ylim()[1], 1))
        if made.empty:
            returns.text(0.5, 0.5, "never trades", ha="center", transform=returns.transAxes)
        legend_below(figure, cumulative)
        drawn[f"state_{state}"] = figure
    return drawn


def costs(table: pd.DataFrame) -> Figure:
    strategies = table.groupby("variant", sort=False)
    figure, row = panels(f"{table.symbol.iloc[0]}: test profit against latency and fee", len(strategies), height=2.3)
    for axes, (name, own) in zip(row, strategies, strict=True):
        for fee, line in own.groupby("fee"):
            latencies = ["next\nrow" if pd.isna(ms) else f"{ms:g}" for ms in line.latency_ms]
            axes.plot(latencies, line.net_cash, "o-", markersize=3, label=f"fee {fee:g} {table.currency.iloc[0]}")
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(title=name, xlabel="latency (ms)", ylabel=f"net profit ({table.currency.iloc[0]})")
    legend_below(figure, row[0])
    return figure


def depth_heat_maps(title: str, time_ns: np.ndarray, quotes: Taq, depths: dict[str, dict[str, np.ndarray]]) -> Figure:
    """`depths` has levels 2 to 5 of each side, at the rows of `quotes`, for each panel. Level 1 is the quotes' own."""
    figure, row = panels(f"{title}: depth in the test part", len(depths), sharey=True)
    lowest = quotes.in_ticks(quotes.bid_price).min() - DEEP_LEVELS
    highest = quotes.in_ticks(quotes.ask_price).max() + DEEP_LEVELS
    band_ticks = (highest - lowest) // _MOST_PRICE_BANDS + 1
    prices = quotes.units.price(quotes.grid.price(np.arange(lowest, highest + 1, band_ticks)))
    brightest = np.quantile(np.concatenate([*next(iter(depths.values())).values()]), 0.98)
    for axes, (name, depth) in zip(row, depths.items(), strict=True):
        cells = np.full((len(prices), len(time_ns)), np.nan)
        for side, sign in (("ask", 1), ("bid", -1)):
            best, size = quotes.quotes(side)
            bands = (sign * (best[:, None] + np.arange(LEVELS)) - lowest) // band_ticks
            np.fmax.at(cells, (bands, np.arange(len(time_ns))[:, None]), np.column_stack([size, depth[side]]))
        places = without_breaks(axes, time_ns)
        picture = axes.pcolormesh(places, prices, cells, vmin=0, vmax=max(brightest, quotes.units.size_unit))
        axes.plot(places, quotes.units.price((quotes.ask_price + quotes.bid_price) / 2), color="white", linewidth=0.8)
        axes.set(title=name, xlabel=f"time in {quotes.units.timezone}", ylabel=f"price ({quotes.units.currency})")
    figure.colorbar(picture, ax=row, label="resting size", extend="max", location="bottom", shrink=0.9)
    return figure

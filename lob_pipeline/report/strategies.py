"""The report's tables of strategies in a trader's terms: walking forward, and in the studies."""

import io

import pandas as pd

from lob_pipeline.intervals import FEWEST_BLOCKS
from lob_pipeline.report import strategy_figures
from lob_pipeline.report.collecting import Gathered
from lob_pipeline.report.figures import save_png
from lob_pipeline.report.tables import Shown, formatted, with_interval
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.querying import query
from lob_pipeline.trading.outcomes import MARKOUTS_NS
from lob_pipeline.trading.summary import minute_profits, summarize

_MOST_FIGURES = 12
_GROUP = ["symbol", "settings_id", "strategy"]
_REALISTIC = "SELECT * REPLACE (concat_ws(' ', strategy, state) AS strategy) FROM {} WHERE fill_model = 'realistic'"
_DAYS = _REALISTIC.format("walk_forward_pnl")
# With enough days, an interval needs no minutes.
_MINUTES = f"""
WITH few AS (FROM ({_DAYS}) QUALIFY count(DISTINCT date) OVER (PARTITION BY {", ".join(_GROUP)}) < {FEWEST_BLOCKS})
FROM ({_REALISTIC.format("intraday_pnl")}) SEMI JOIN few USING ({", ".join(_GROUP)}, seed, fold_date, date)
"""
_NAMES = {"symbol": ("symbol", ""), "strategy": ("strategy", "")}


def _frame(folder: DataFolder, sql: str) -> pd.DataFrame:
    return query(folder, sql, lambda result: result.df())


def walking_forward(folder: DataFolder, settings_id: str | None) -> Gathered:
    """Each strategy's days in `walk_forward_pnl`, summed up."""
    days = _frame(folder, _DAYS)
    days = days[days.settings_id == settings_id] if settings_id else days
    if days.empty:
        return Gathered()
    minutes = dict(iter(_frame(folder, _MINUTES).groupby(_GROUP)))
    rows = [
        dict(zip(_GROUP, group, strict=True), currency=own.currency.iloc[0], is_ppo=own.state.notna().all())
        | summarize(own, minutes.get(group)).as_row()
        for group, own in days.groupby(_GROUP)
    ]
    gathered = Gathered(pd.DataFrame(rows))
    compared = [(group, own) for group, own in gathered.table.groupby(_GROUP[:2]) if not own.is_ppo.all()]
    for (symbol, settings), summaries in compared[:_MOST_FIGURES]:
        by_minute = {name: minutes.get((symbol, settings, name)) for name in summaries.strategy}
        if any(each is None for each in by_minute.values()):
            own = days[(days.symbol == symbol) & (days.settings_id == settings)]
            profits = {name: each.groupby("date").net_cash.mean() for name, each in own.groupby("strategy")}
            unit = "days"
        else:
            profits = {name: minute_profits(each) for name, each in by_minute.items()}
            unit = "minutes"
        figure = strategy_figures.strategies(f"{symbol} ({settings}), walking forward", summaries, profits, unit)
        save_png(figure, picture := io.BytesIO())
        gathered.pictures.append(picture.getvalue())
    return gathered


def _profit(table: pd.DataFrame, names: dict[str, tuple[str, str]]) -> pd.DataFrame:
    shown = formatted(table, names | {"days": ("days", "d"), "currency": ("currency", "")})
    shown["net [95%]"] = with_interval(table, "net_cash", "net_low", "net_high", "+size")
    parts = {
        "spread_cash": ("spread", "+size"),
        "move_cash": ("price move", "+size"),
        "fee_cash": ("fees paid", "size"),
    }
    return shown.join(formatted(table, parts))


def _risk_and_fills(table: pd.DataFrame, names: dict[str, tuple[str, str]]) -> Shown:
    risk = formatted(table, names)
    risk["daily Sharpe [95%]"] = with_interval(table, "sharpe", "sharpe_low", "sharpe_high", "+.2f")
    fills = {"drawdown_cash": ("drawdown", "size"), "fills": ("fills", ",.0f"), "fill_rate": ("fill rate", ".1%")}
    fills |= {"queue_seconds": ("time in queue (s)", "size"), "queue_model": ("queue", "")}
    markouts = {name: (name.removeprefix("markout_"), "+size") for name in MARKOUTS_NS}
    return {
        "Risk and fills": risk.join(formatted(table, fills)),
        "Markouts: cash on a size of 1, from a fill's price to the mid that much later": formatted(
            table, names | markouts
        ),
    }


def walked(table: pd.DataFrame) -> Shown:
    names = _NAMES | ({"settings_id": ("settings", "")} if table.settings_id.nunique() > 1 else {})
    return {"Profit, as means over seeds": _profit(table, names), **_risk_and_fills(table, names)}


def compared(_: str, table: pd.DataFrame) -> Shown:
    means = table[table.seed.isna()]
    against = formatted(means, _NAMES | {"validation_net_ticks": ("validation (ticks)", "+.1f")})
    against["test (ticks)"] = formatted(means, {"net_ticks": ("", "+.1f")})
    against["test, less join's [95%]"] = with_interval(
        means, "difference_cash", "difference_low", "difference_high", "+size"
    )
    short = means[means.net_low.isna() & means.rough_net_low.notna()]
    rough = formatted(short, _NAMES)
    for title, name in (("net", "net"), ("less join's", "difference")):
        rough[title] = with_interval(short, f"{name}_cash", f"rough_{name}_low", f"rough_{name}_high", "+size")
    return {
        "Test profit, as means over seeds": _profit(means, _NAMES),
        "Against the tuned join rule": against.assign(verdict=means.difference_verdict.to_numpy()),
        "Short test parts: rough 95% intervals, from one-minute blocks": rough,
        **_risk_and_fills(means, _NAMES),
        "Each seed on its own": _profit(table[table.seed.notna()], _NAMES | {"seed": ("seed", ".0f")}),
    }


def cheap_data(_: str, table: pd.DataFrame) -> Shown:
    def arranged(rows: pd.DataFrame) -> pd.DataFrame:
        columns = {name: (name, "") for name in ("symbol", "data")} | {"queue_model": ("queue", "")}
        columns |= {"filled": ("filled", ".1%"), "wrongly_filled": ("wrongly, or missed", ".1%")}
        columns |= {"delay_seconds": ("later by (s)", "+.1f"), "net_cash": ("profit", "+size")}
        shown = formatted(rows, columns)
        shown["its error [95%]"] = with_interval(rows, "error_cash", "low", "high", "+size")
        return shown

    return {f"Orders: {name}": arranged(rows) for name, rows in table.groupby("orders", sort=False)}

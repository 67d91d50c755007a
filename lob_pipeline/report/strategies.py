"""The report's tables of strategies in a trader's terms: walking forward, and in the studies."""

import pandas as pd

from lob_pipeline.report.tables import Shown, formatted, with_interval
from lob_pipeline.trading.outcomes import MARKOUTS_NS

_NAMES = {"symbol": ("symbol", ""), "strategy": ("strategy", "")}


def _profit(table: pd.DataFrame, names: dict[str, tuple[str, str]]) -> pd.DataFrame:
    shown = formatted(table, names)
    shown["net [95%]"] = with_interval(table, "net_cash", "net_low", "net_high", "+size")
    parts = {
        "currency": ("currency", ""),
        "days": ("days", "d"),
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
    names = {"strategy": ("strategy", "")}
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

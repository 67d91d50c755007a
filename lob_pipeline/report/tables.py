"""The studies' rows, arranged for reading. A column or row marked "paper" is from different data."""

from typing import Any

import pandas as pd

from lob_pipeline.report import published

Shown = dict[str, pd.DataFrame]  # by caption
PAPER = "paper (other data)"


def text(value: Any, form: str) -> str:
    """A `form` that ends in "size" gives a large size as a whole number, and keeps the digits of a small one."""
    if pd.isna(value):
        return "–"
    return format(value, form.replace("size", ",.0f" if abs(value) >= 100 else ".3g") if "size" in form else form)


def formatted(table: pd.DataFrame, columns: dict[str, tuple[str, str]]) -> pd.DataFrame:
    """`columns` gives each source column's heading and format."""
    return pd.DataFrame(
        {title: [text(value, form) for value in table[name]] for name, (title, form) in columns.items()}
    )


def with_interval(table: pd.DataFrame, value: str, low: str, high: str, form: str) -> list[str]:
    return [
        text(centre, form) + ("" if pd.isna(start) else f" [{text(start, form)}, {text(end, form)}]")
        for centre, start, end in zip(table[value], table[low], table[high], strict=True)
    ]


def volumes(_: str, table: pd.DataFrame) -> Shown:
    ours = {
        symbol: dict(zip(own.volumes, zip(own["mean"], own["std"], strict=True), strict=True))
        for symbol, own in table.groupby("symbol")
    }
    theirs = {f"{symbol}, {PAPER}": groups for symbol, groups in published.VOLUMES.items()}
    titles = {"top": "best quotes", "ask": "ask, levels 2-5", "bid": "bid, levels 2-5"}
    rows = [
        {"symbol": symbol}
        | {title: " ± ".join(text(size, "size") for size in groups[name]) for name, title in titles.items()}
        for symbol, groups in (ours | theirs).items()
    ]
    return {"Time-weighted mean ± deviation of the size": pd.DataFrame(rows)}


def errors(study: str, table: pd.DataFrame) -> Shown:
    if study == "transfer":
        table = table.assign(variant=table.variant.str.replace(r".*'s model", "other stock's model", regex=True))
    means = table.groupby("variant", sort=False).mean(numeric_only=True).reset_index()
    columns = {"variant": ("", ""), "l1_z": ("l1_z", ".3f"), "l1_pct": ("% of volume", ".1f")}
    columns |= {"mae_shares": ("error (size)", "size"), "r2_corr": ("R²", ".3f"), "train_seconds": ("fit (s)", ".1f")}
    summary = formatted(means, columns)
    for name, values in published.COLUMNS.get(study, {}).items():
        summary[f"{name}, {PAPER}"] = [
            text(values.get(variant), ".1f" if "%" in name else ".3f") for variant in means.variant
        ]
    detail = formatted(
        table,
        {
            "symbol": ("symbol", ""),
            "side": ("side", ""),
            "variant": ("", ""),
            "l1_z": ("l1_z", ".3f"),
            "l1_z_sd": ("± over seeds", ".3f"),
        },
    )
    detail["against the first (size) [95%]"] = with_interval(table, "difference_shares", "low", "high", "+size")
    return {
        "Test scores, as means over symbols, sides and seeds": summary,
        "By symbol and side": detail.assign(verdict=table.verdict),
    }


def hours(_: str, table: pd.DataFrame) -> Shown:
    means = table.groupby(["symbol", "side"]).agg(
        hours=("hour", "size"), l1_pct=("l1_pct", "mean"), r2=("r2_of_hourly_means", "first")
    )
    rows = pd.concat(
        [means.reset_index(), pd.DataFrame([{"symbol": PAPER, "side": "both", "l1_pct": 18.9, "r2": 0.71}])]
    )
    columns = {"symbol": ("symbol", ""), "side": ("side", ""), "hours": ("test hours", ".0f")}
    return {
        "LOBRM Decay-T": formatted(
            rows, columns | {"l1_pct": ("loss (% of volume)", ".1f"), "r2": ("R² of hourly means", ".2f")}
        )
    }


def trends(_: str, table: pd.DataFrame) -> Shown:
    def pair(validation: float, test: float) -> str:
        return f"{validation:.1%} / {test:.1%}"

    shown: dict[str, dict[str, str]] = {}
    for row in table.itertuples():
        shown.setdefault(row.symbol, {"majority class": pair(row.validation_majority, row.test_majority)})
        shown[row.symbol][f"{row.encoding}, {row.scaling}"] = pair(row.validation_accuracy, row.test_accuracy)
    shown[PAPER] = {", ".join(cell): pair(*values) for cell, values in published.TREND_ACCURACY.items()}
    return {"Accuracy on validation / test": pd.DataFrame(shown).fillna("–").reset_index(names="")}


def coverage(_: str, table: pd.DataFrame) -> Shown:
    means = table.groupby(["symbol", "side"])[["coverage", "width_shares"]].mean().reset_index()
    columns = {"coverage": ("labels inside", ".0%"), "width_shares": ("mean width (size)", "size")}
    return {
        "The 80% intervals on test data": formatted(means, {"symbol": ("symbol", ""), "side": ("side", "")} | columns)
    }


def depth_uses(_: str, table: pd.DataFrame) -> Shown:
    columns = {
        "symbol": ("symbol", ""),
        "variant": ("model", ""),
        "mae_shares": ("a level (size)", "size"),
        "cumulative_mae_shares": ("levels 2-5 (size)", "size"),
        "sweep_mae_ticks": ("sweep (ticks)", ".3f"),
        "imbalance_mae": ("imbalance", ".3f"),
        "imbalance_correlation": ("its correlation", ".2f"),
        "pinball_shares": ("pinball loss (size)", "size"),
        "coverage": ("inside the 80% interval", ".0%"),
    }
    return {f"At {times} times": formatted(rows, columns) for times, rows in table.groupby("times", sort=False)}


def trials(_: str, table: pd.DataFrame) -> Shown:
    usual = table[table.trial == 0][["symbol", "state", "validation_net_ticks"]]
    chosen = table[table.chosen].merge(usual, on=["symbol", "state"], suffixes=("", "_usual"))
    columns = {name: (name.replace("_", " "), ".0f") for name in ("state", "trial", "shaping_horizon")}
    columns |= {name: (name.replace("_", " "), ".2g") for name in ("learning_rate", "entropy", "weight_decay")}
    profits = {
        "validation_net_ticks": ("validation (ticks)", ".1f"),
        "validation_net_ticks_usual": ("untuned (ticks)", ".1f"),
    }
    return {"The chosen trials": formatted(chosen, {"symbol": ("symbol", "")} | columns | profits)}


def profits(_: str, table: pd.DataFrame) -> Shown:
    def arranged(rows: pd.DataFrame, **first: tuple[str, str]) -> pd.DataFrame:
        columns = {
            "symbol": ("symbol", ""),
            "variant": ("", ""),
            **first,
            "trades": ("trades", ",.1f"),
            "gross_ticks": ("gross", "+.1f"),
        }
        shown = formatted(rows, columns)
        shown["net [95%]"] = with_interval(rows, "net_ticks", "low", "high", "+.1f")
        more = {
            "net_ticks_sd": ("± over seeds", ".1f"),
            "net_cash": ("net cash", "+.4f"),
            "currency": ("currency", ""),
            "validation_net_ticks": ("net on validation", "+.1f"),
        }
        return shown.join(
            formatted(rows, more | {"burst_share": ("fills in a burst", ".0%"), "verdict": ("verdict", "")})
        )

    means = table[table.seed.isna()]
    realistic, paper = (means[means.fill_model == name] for name in ("realistic", "paper"))
    shares = {f"{action}_share": (action, ".2%") for action in ("sell", "stay", "buy", "stop")}
    actions = formatted(
        realistic,
        {"symbol": ("symbol", ""), "variant": ("", "")} | shares | {"idle_seeds": ("seeds that never trade", "d")},
    )
    actions["against the first (ticks) [95%]"] = with_interval(
        realistic, "difference_ticks", "difference_low", "difference_high", "+.1f"
    )
    return {
        "Test profit under realistic fills, in ticks on a size of 1, as means over seeds": arranged(realistic),
        "Under paper fills": arranged(paper),
        "Actions, and paired differences, under realistic fills": actions,
        "Each policy on its own": arranged(
            table[table.seed.notna()], fill_model=("fills", ""), seed=("seed", ".0f")
        ).drop(columns="± over seeds"),
    }


def costs(_: str, table: pd.DataFrame) -> Shown:
    free = table[table.fee == 0].assign(
        latency=lambda rows: rows.latency_ms.map(lambda ms: "next row" if pd.isna(ms) else f"{ms:g} ms")
    )
    keys = ["symbol", "variant", "currency"]
    fees = free.set_index([*keys, "latency"]).break_even_fee.map(lambda fee: text(fee, "+.4f")).unstack(sort=False)
    latencies = table.groupby([*keys, "fee"], sort=False).break_even_latency_ms.first()
    limits = (
        latencies.map(lambda ms: "none tried" if pd.isna(ms) else f"{ms:g}").unstack().rename(columns="{:g}".format)
    )
    return {
        "Break-even fee for a fill, by latency; negative if there is a loss before fees": fees.reset_index(),
        "Break-even latency, in ms, by fee: the least tried that leaves no profit": limits.reset_index(),
    }

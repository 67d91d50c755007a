"""The tables of walking forward."""

from collections.abc import Sequence

import pandas as pd

from lob_pipeline.report import strategies
from lob_pipeline.report.tables import Shown, formatted, text, with_interval
from lob_pipeline.report.walk_findings import strategy_verdict
from lob_pipeline.report.walks import Branch, Walk
from lob_pipeline.store.variants import variant_label


def data_in_words(walk: Walk) -> str:
    data = walk.data
    span = " to ".join(dict.fromkeys(str(data[end].date()) for end in ("first", "last")))
    words = f"{data['usable']:,} usable day{'s' * (data['usable'] != 1)}, {span}, with {data['rows']:,.0f} book rows."
    if pd.notna(data["one_tick_spread"]):
        words += f" The spread is one tick {data['one_tick_spread']:.0%} of the time."
    return words + (f" Days with broken files: {data['broken']}." if data["broken"] else "")


def _variants(walk: Walk, branch: Branch, member: str) -> Shown:
    shown = {}
    for settings_id, compared in branch.variants.items():
        label = variant_label(walk.folder, settings_id)
        if not compared:
            shown[f"{label} has no day and {member} in common with these results"] = pd.DataFrame()
            continue
        table = pd.DataFrame(
            vars(each) | each.interval._asdict() | {"change": each.variant - each.baseline, "verdict": each.verdict}
            for each in compared
        )
        columns = {"member": (member, ""), "days": ("days", "d"), "baseline": ("here", "size")}
        rows = formatted(table, columns | {"variant": ("there", "size")})
        rows["difference [95%]"] = with_interval(table, "change", "low", "high", "+size")
        shown[f"Beside {label}, on the days that both have"] = rows.assign(verdict=table.verdict)
    return shown


def recreation_tables(walk: Walk) -> Shown:
    assert walk.recreation
    columns = {"model": ("model", ""), "days": ("days", "d"), "mae_shares": ("error (size)", "size")}
    errors = formatted(walk.errors, columns | {"l1_z": ("l1_z", ".3f")})
    return {"Mean error at levels 2 to 5, best first": errors, **_variants(walk, walk.recreation, "model")}


def trading_tables(walk: Walk) -> Shown:
    assert walk.trading
    return strategies.walked(walk.strategies) | _variants(walk, walk.trading, "strategy")


def by_symbol(walks: Sequence[Walk]) -> pd.DataFrame:
    """One row for each."""
    rows = []
    for walk in walks:
        row = {"symbol": walk.symbol, "usable days": f"{walk.data['usable']:,}"}
        if walk.recreation and (against := walk.against_floor) and against.baseline:
            row["error, of the best floor's"] = f"{against.variant / against.baseline:.0%}"
        for each in walk.strategies.itertuples() if walk.trading else ():
            row[f"{each.strategy}: net"] = f"{text(each.net_cash, '+size')} {each.currency}"
            row[f"{each.strategy}: verdict"] = strategy_verdict(each)
        rows.append(row)
    return pd.DataFrame(rows).fillna("–")

"""What walking forward found, in a few sentences."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from lob_pipeline.intervals import FEWEST_BLOCKS, TOO_LITTLE, Interval
from lob_pipeline.recreation.models import MAIN_MODEL
from lob_pipeline.report.tables import text
from lob_pipeline.report.walks import Walk
from lob_pipeline.trading.summary import BEATS_NOT_TRADING, LOSES_MONEY, profit_verdict

_MOST_NAMED = 20


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else "")


def strategy_in_words(name: str) -> str:
    kind, _, state = name.partition(" ")
    return f"PPO with state {state}" if kind == "ppo" else name


def strategy_verdict(summary: Any) -> str:
    """Of a row of `Walk.strategies`."""
    ends = (None, None) if pd.isna(summary.net_low) else (summary.net_low, summary.net_high)
    return profit_verdict(summary.trades, Interval(*ends))


def _period(rows: pd.DataFrame) -> str:
    first = rows.date.min().date()
    last = rows.date.max().date()
    if (rows.split_kind == "within_day").all():
        return f"On the last fifth of the data up to {last}"
    return f"On {last}" if first == last else f"Over {rows.date.nunique()} test days, {first} to {last}"


def recreation_finding(walk: Walk) -> str:
    assert walk.recreation
    rows = walk.recreation.rows
    model = walk.leading_model
    own = rows[rows.model == model]
    # A guest may have only some of these days, and then its mean cannot stand beside the others.
    errors = rows.pivot(index="date", columns="model", values="mae_shares").loc[own.date].mean(skipna=False).dropna()
    words = f"{_period(own)}, {model} misses the size at a deep level by {text(errors[model], 'size')} on average"
    if MAIN_MODEL in errors and model != MAIN_MODEL:
        words += f", and LOBRM by {text(errors[MAIN_MODEL], 'size')}"
    if (lowest := errors.idxmin()) not in (model, MAIN_MODEL, walk.best_floor):
        words += f"; {lowest} is lowest, at {text(errors[lowest], 'size')}"
    if not (against := walk.against_floor) or not against.baseline:
        return f"{words}."
    change = against.variant / against.baseline - 1
    certainty = {TOO_LITTLE: f"a verdict needs {FEWEST_BLOCKS} days", "no clear difference": "that may be chance"}
    return (
        f"{words}. The error of {model} is {abs(change):.0%} {'below' if change < 0 else 'above'} that of the best "
        f"floor, {walk.best_floor}; {certainty.get(against.verdict, 'the difference is clear')}."
    )


def trading_finding(walk: Walk) -> str:
    assert walk.trading
    meanings = {
        TOO_LITTLE: "too little data for a verdict",
        "no clear difference": "no clear gain or loss",
        LOSES_MONEY: "a clear loss",
        BEATS_NOT_TRADING: "a clear gain",
    }
    parts = []
    for row in walk.strategies.itertuples():
        when = "" if row.days == walk.trading.rows.date.nunique() else f" on {row.days} of them"
        outcome = f"never trades{when}"
        if row.trades:
            outcome = f"nets {text(row.net_cash, '+size')} {row.currency}{when} ({meanings[strategy_verdict(row)]})"
        parts.append(f"{strategy_in_words(row.strategy)} {outcome}")
    return f"{_period(walk.trading.rows)}, after costs, {'; '.join(parts)}."


def across_symbols(walks: Sequence[Walk]) -> Iterator[str]:
    if compared := [walk for walk in walks if walk.recreation and walk.against_floor]:
        against = [(walk.symbol, walk.against_floor) for walk in compared if walk.against_floor]
        below = [each for _, each in against if each.variant < each.baseline]
        others = [symbol for symbol, each in against if each.variant >= each.baseline]
        yield (
            f"The leading model recreates the deep book better than every floor for {len(below)} of {len(against)} "
            f"symbols, and clearly so for {sum(each.verdict == 'better' for each in below)}."
            + (f" It does not for {listed(others)}." if others else "")
        )
    verdicts = {
        f"{strategy_in_words(row.strategy)} on {walk.symbol}": strategy_verdict(row)
        for walk in walks
        if walk.trading
        for row in walk.strategies.itertuples()
    }
    if verdicts:
        winners = [name for name, verdict in verdicts.items() if verdict == BEATS_NOT_TRADING]
        losers = sum(verdict == LOSES_MONEY for verdict in verdicts.values())
        yield (
            f"Of {len(verdicts)} pairs of strategy and symbol, {len(winners)} clearly beat not trading"
            + (f" ({listed(winners)})" if winners else "")
            + f", and {losers} clearly lose money. By chance alone, about one in forty would seem to do each."
        )

"""The findings in a few sentences, worked out from the studies' tables."""

from collections.abc import Iterator, Mapping

import pandas as pd

from lob_pipeline.intervals import FEWEST_BLOCKS
from lob_pipeline.recreation.models import MAIN_MODEL
from lob_pipeline.report.collecting import Gathered
from lob_pipeline.report.statistics import correlation
from lob_pipeline.report.walk_findings import listed
from lob_pipeline.trading.summary import BEATS_NOT_TRADING

_BASELINES = ("ridge", "lsvr", "xgboost", "slfn")  # the LOBRM paper's


def _means(table: pd.DataFrame, column: str = "l1_z") -> pd.Series:
    return table.groupby("variant", sort=False)[column].mean()


def _model_comparison(table: pd.DataFrame) -> Iterator[str]:
    loss = _means(table)
    rivals = loss[loss.index.isin(_BASELINES)]
    yield (
        f"LOBRM Decay-T recreates the deep book with a mean test error of {loss[MAIN_MODEL]:.3f} standard "
        f"deviations, against {rivals.min():.3f} for {rivals.idxmin()}, the best of its baselines, and "
        f"{loss['median']:.3f} for the training median. The lowest of all is {loss.idxmin()}'s, {loss.min():.3f}."
    )


def _encoding(table: pd.DataFrame) -> Iterator[str]:
    loss = _means(table)
    yield f"The sparse encoding scores {loss['lobrm_es']:.3f}, the explicit one {loss['lobrm_es_explicit']:.3f}."


def _look_ahead(table: pd.DataFrame) -> Iterator[str]:
    loss = _means(table, "l1_pct")
    yield (
        f"A shuffled split, which leaks, would report an error of {loss['shuffled (leaky)']:.1f}% of mean volume "
        f"where the honest one gives {loss['chronological']:.1f}%."
    )


def _hourly_loss(hours: pd.DataFrame) -> Iterator[str]:
    rho, p_value = correlation(hours.volume_std_shares, hours.l1_z)
    if rho is not None:
        yield f"Hourly error and volume volatility correlate at ρ = {rho:.2f} (p = {p_value:.2g})."


def _trading_states(states: pd.DataFrame) -> Iterator[str]:
    means = states[states.seed.isna() & (states.fill_model == "realistic")]
    tuned = means[means.variant.str.startswith("ppo_tuned")]
    winners = [
        f"state {row.variant.split()[-1]} on {row.symbol}"
        for row in tuned.itertuples()
        if row.verdict == BEATS_NOT_TRADING
    ]
    others = ", ".join(
        f'"{verdict}" for {count}'
        for verdict, count in tuned.verdict.value_counts().items()
        if verdict != BEATS_NOT_TRADING
    )
    named = f" ({listed(winners)})" if winners else ""
    yield (
        f"After realistic costs, {len(winners)} of {len(tuned)} tuned PPO ensembles (one for each symbol and state) "
        f"clearly beat not trading{named}{f'; the verdict is {others}' if others else ''}. "
        f"A verdict needs {FEWEST_BLOCKS} test days or ten-minute blocks."
    )
    rule = means[means.variant == "imbalance"].set_index("symbol")
    profits = (
        f"{symbol} {net:+.4f} against {rule.net_cash[symbol]:+.4f} {rule.currency[symbol]}"
        for symbol, net in tuned.groupby("symbol").net_cash.mean().items()
    )
    yield f"Their mean net test profit on a size of 1, beside the tuned imbalance rule's: {listed(list(profits))}."
    if idle := tuned.idle_seeds.sum():
        yield f"{idle} of the {tuned.seeds.sum()} policies collapsed to never trading."


def _strategies(rows: pd.DataFrame) -> Iterator[str]:
    agent = rows[rows.seed.isna() & (rows.strategy == "quoting")]
    results = (
        f"{row.symbol} {row.net_cash:+,.2f} against {row.net_cash - row.difference_cash:+,.2f} {row.currency} "
        f"({row.difference_verdict})"
        for row in agent.itertuples()
    )
    yield f"The quoting agent's net test profit, beside the tuned join rule's: {listed(list(results))}."


def _cheap_data(table: pd.DataFrame) -> Iterator[str]:
    rows = table.query("queue_model == 'cautious' and orders.str.contains('behind')")
    wrong = rows.groupby("data", sort=False).wrongly_filled.mean()
    shares = ", ".join(f"{share:.1%} on {data}" for data, share in wrong.items())
    yield f"Of orders placed behind the best price, a cautious backtest gets the fill wrong for {shares}."


_FINDERS = {
    "model_comparison": _model_comparison,
    "encoding": _encoding,
    "look_ahead": _look_ahead,
    "hourly_loss": _hourly_loss,
    "trading_states": _trading_states,
    "strategies": _strategies,
    "cheap_data": _cheap_data,
}


def findings(studies: Mapping[str, Gathered]) -> Iterator[tuple[str, Gathered]]:
    """Each sentence, with the results that it rests on."""
    for name, find in _FINDERS.items():
        study = studies[name]
        if len(study.table):
            yield from ((sentence, study) for sentence in find(study.table))

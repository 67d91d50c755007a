"""Strategies with resting orders, each set against the tuned `join` rule on a fold's test part."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Work
from lob_pipeline.stages.studies.study import Needs, Study, frame
from lob_pipeline.stages.studies.trading import backtests
from lob_pipeline.stages.trading.backtests import BACKTESTS, realistic_rows
from lob_pipeline.store.results import Result
from lob_pipeline.trading.summary import interval_of_minutes, minute_profits, summarize

if TYPE_CHECKING:
    import pandas as pd

_ALWAYS = ("join", "order_flow", "quoting")  # the first is the reference


def _needs(plan: Plan, date: dt.date) -> Needs:
    """Those of lob.toml. A study's slot does not tell a command's choice of strategies from the folder's own."""
    return {name: backtests(plan, date, name) for name in (*_ALWAYS, *plan.own.settings.trading.strategies)}


def _stored(results: Sequence[Result], table: str) -> pd.DataFrame:
    return realistic_rows(frame(results, table))


def _row(results: Sequence[Result], reference: pd.Series) -> Info:
    days = _stored(results, "daily_pnl")
    minutes = _stored(results, "intraday_pnl")
    summary = summarize(days, minutes)
    difference = minute_profits(minutes).sub(reference, fill_value=0)
    interval = interval_of_minutes(difference)
    rough_net, rough_difference = (interval_of_minutes(each, block=1) for each in (minute_profits(minutes), difference))
    validation = [result.info["validation_net_ticks"].get("realistic") for result in results]
    return {
        **summary.as_row(),
        "seeds": len(results),
        "currency": days.currency.iloc[0],
        "net_ticks": days.net_ticks.sum() / len(results),
        "validation_net_ticks": None if None in validation else sum(validation) / len(results),
        "difference_cash": difference.sum(),
        "difference_low": interval.low,
        "difference_high": interval.high,
        "difference_verdict": interval.verdict("better", "worse"),
        **{f"rough_net_{end}": value for end, value in rough_net._asdict().items()},
        **{f"rough_difference_{end}": value for end, value in rough_difference._asdict().items()},
    }


def _rows(work: Work) -> Iterator[Info]:
    reference = minute_profits(_stored(work.inputs[_ALWAYS[0]], "intraday_pnl"))
    for name, results in work.inputs.items():
        is_reference = {"difference_verdict": "reference"} if name == _ALWAYS[0] else {}
        yield {"strategy": name, "seed": None, **_row(results, reference), **is_reference}
        for result in results if len(results) > 1 else ():
            yield {"strategy": name, "seed": result.arguments["seed"], **_row([result], reference)}


def _draw(work: Work, table: pd.DataFrame) -> dict[str, Any]:
    import pandas as pd

    from lob_pipeline.report import strategy_figures

    profits = {name: minute_profits(_stored(results, "intraday_pnl")) for name, results in work.inputs.items()}
    means = table[table.seed.isna()]
    symbol = work.slot.symbol
    return {
        "1_profit": strategy_figures.profit_so_far(symbol, pd.DataFrame(profits), means.currency.iloc[0]),
        "2_sources": strategy_figures.sources_of_profit(symbol, means),
        "3_markouts": strategy_figures.markouts(symbol, means),
    }


STUDY = Study("strategies", "trading", [BACKTESTS], _needs, _rows, _draw)

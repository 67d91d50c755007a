"""What `api.backtest` returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from lob_pipeline.store.views.tables import TABLES
from lob_pipeline.store.views.trading_tables import STRATEGY
from lob_pipeline.store.views.writing import arrow_table
from lob_pipeline.trading.outcomes import OUTCOME_TABLES
from lob_pipeline.trading.strategies.base import Strategy
from lob_pipeline.trading.strategies.days import Day
from lob_pipeline.trading.summary import Summary, summarize

_NOT_STORED = {column.name: None for column in STRATEGY if column.name != "day"}
_NOT_STORED |= {"mlflow_run_id": None}


@dataclass(frozen=True)
class Backtest:
    """Each table has the columns of the view of its name, less those that only a stored result has."""

    symbol: str
    summary: Summary
    strategy: Strategy = field(repr=False)
    orders: pd.DataFrame = field(repr=False)
    fills: pd.DataFrame = field(repr=False)
    trades: pd.DataFrame = field(repr=False)
    daily_pnl: pd.DataFrame = field(repr=False)
    intraday_pnl: pd.DataFrame = field(repr=False)

    @property
    def net_cash(self) -> float:
        return self.summary.net_cash


def play(strategy: Strategy, symbol: str, days: Iterable[Day]) -> Backtest:
    played = [strategy.play(day, "realistic").rows(_NOT_STORED | day.labels) for day in days]
    tables = {}
    for name in OUTCOME_TABLES:
        stored = arrow_table(TABLES[name], (rows[name] for rows in played if name in rows)).to_pandas()
        tables[name] = stored.drop(columns=list(_NOT_STORED), errors="ignore").rename(columns={"day": "date"})
    return Backtest(symbol, summarize(tables["daily_pnl"], tables["intraday_pnl"]), strategy, **tables)

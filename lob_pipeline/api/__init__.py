"""The results from Python: queries, recreated books, backtests and environments. No call writes."""

from lob_pipeline.api.backtesting import backtest, replay
from lob_pipeline.api.environments import quoting_env, trading_env, trading_policy
from lob_pipeline.api.folder import query
from lob_pipeline.api.plotting import plot
from lob_pipeline.api.recreation import recreate, recreator, trades_and_quotes
from lob_pipeline.trading.exchange.market import BUY, SELL
from lob_pipeline.trading.strategies.base import Strategy

__all__ = [
    "BUY",
    "SELL",
    "Strategy",
    "backtest",
    "plot",
    "query",
    "quoting_env",
    "recreate",
    "recreator",
    "replay",
    "trades_and_quotes",
    "trading_env",
    "trading_policy",
]

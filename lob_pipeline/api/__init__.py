"""The results from Python: queries, recreated books, and the trading environment and policy. No call writes."""

from lob_pipeline.api.folder import query
from lob_pipeline.api.recreation import recreate, recreator, trades_and_quotes
from lob_pipeline.api.trading import trading_env, trading_policy

__all__ = ["query", "recreate", "recreator", "trades_and_quotes", "trading_env", "trading_policy"]

"""Backtests, replays of orders, and the trading environments and policy."""

import datetime as dt
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from lob_pipeline.api.folder import Data, opened
from lob_pipeline.configuration import Flat
from lob_pipeline.pipeline import backtesting
from lob_pipeline.pipeline.backtesting import Date
from lob_pipeline.pipeline.environments import fold_environment, fold_policy
from lob_pipeline.trading.strategies.base import Strategy

if TYPE_CHECKING:
    import pandas as pd

    from lob_pipeline.api.backtest_result import Backtest
    from lob_pipeline.trading.one_share.environment import TradingEnv
    from lob_pipeline.trading.ppo.agent import SharedTrunkPolicy
    from lob_pipeline.trading.ppo.quoting_env import QuotingEnv


def backtest(
    strategy: Strategy | type[Strategy] | str,
    symbol: str,
    dates: Date | Iterable[Date] | None = None,
    *,
    split: str = "test",
    fit: bool = True,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "Backtest":
    """Play a strategy under realistic fills, and store nothing.

    :param strategy: an instance, a class, a built-in name or `module:Class`
    :param dates: whole days to play. Without them, it plays `split` of the fold in force on the symbol's latest day
    :param fit: whether a strategy that has a `fit` or a `grid` is first fitted and tuned, on the fold in force on
        the first of `dates`. The result's `strategy` is the fitted one, which is not fitted again
    :param settings: overrides by dotted name, such as `{"trading.orders.maker_fee": -0.002}`
    """
    from lob_pipeline.api.backtest_result import play

    with opened(symbol, preset, settings, data) as (pipeline, known):
        player = backtesting.new_strategy(pipeline, known, strategy)
        if dates is None:
            days = backtesting.part_of_fold(pipeline, known, split)
        else:
            days = backtesting.whole_days(pipeline, known, [dates] if isinstance(dates, str | dt.date) else dates)
        if fit:
            player = backtesting.fitted_before(pipeline, known, player, None if dates is None else days[0].date)
        return play(player, known, days)


def replay(
    orders: "pd.DataFrame | Mapping[str, Any]",
    symbol: str,
    date: Date,
    *,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "pd.DataFrame":
    """The fills that these orders would have had on that day, in its whole sessions.

    :param orders: pandas, Arrow or a dict of columns: `time_ns` (when sent), `side` (+1 buys), `price` (missing for
        a market order), `size`, and optionally `cancel_time_ns` and `kind`
    :return: a row for each fill, with `order` (a row number of `orders`), `time_ns`, `price`, `size` and `is_maker`,
        and its fee, markouts and queue model
    """
    from lob_pipeline.trading.exchange import replaying

    no_margins = {"market.open_margin_minutes": 0, "market.close_margin_minutes": 0, "trading.edge_ticks": 0}
    with opened(symbol, preset, no_margins | (settings or {}), data) as (pipeline, known):
        (day,) = backtesting.whole_days(pipeline, known, [date])
        return replaying.replay(orders.to_pandas() if hasattr(orders, "to_pandas") else orders, day.feed, day.settings)


def quoting_env(
    symbol: str, split: str = "train", *, preset: str | None = None, settings: Flat | None = None, data: Data = None
) -> "QuotingEnv":
    """As `trading_env`, for resting orders. It follows the quoting agent's `trading.parameters.quoting`."""
    with opened(symbol, preset, settings, data) as (pipeline, known):
        return backtesting.quoting_environment(pipeline, known, split)


def trading_env(
    symbol: str,
    split: str = "train",
    state: int = 202,
    *,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "TradingEnv":
    """A Gymnasium environment on one part of the fold in force on the symbol's latest day.

    `settings` are overrides, by dotted name.
    """
    with opened(symbol, preset, settings, data) as (pipeline, known):
        return fold_environment(pipeline, known, split, state)


def trading_policy(
    symbol: str,
    state: int = 202,
    seed: int = 0,
    *,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "SharedTrunkPolicy":
    """The PPO policy that `lob run` trained for `trading_env`'s fold, with Stable-Baselines3's `predict`."""
    with opened(symbol, preset, settings, data) as (pipeline, known):
        return fold_policy(pipeline, known, state, seed)

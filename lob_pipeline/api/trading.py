"""The trading environment and policy."""

from typing import TYPE_CHECKING

from lob_pipeline.api.folder import Data, opened
from lob_pipeline.configuration import Flat
from lob_pipeline.pipeline.environments import fold_environment, fold_policy

if TYPE_CHECKING:
    from lob_pipeline.trading.ppo.agent import SharedTrunkPolicy
    from lob_pipeline.trading.simulation.environment import TradingEnv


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

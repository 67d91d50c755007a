"""PPO training and the backtest, against stock Stable-Baselines3."""

from collections.abc import Callable

import numpy as np
from stable_baselines3 import PPO

from benchmarks.days import Day
from benchmarks.known_truth import environments
from lob_pipeline.engine.tasks import read_table
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.one_share.backtest import play_policy
from lob_pipeline.trading.one_share.book_rows import TICK_COLUMNS, BookRows, fit_scaling, rows_from_table
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.tape import Tape, make_tape
from lob_pipeline.trading.ppo.agent import CompiledPPO, SharedTrunkPolicy, make_ppo
from lob_pipeline.trading.ppo.network import Network

SETTINGS = TradingSettings()
_TRAINING_STEPS = 64_000
_BASELINE_DECISIONS = 15_000


def load_day(day: Day) -> BookRows:
    return rows_from_table(read_table(day.result("ticks"), "ticks", TICK_COLUMNS), 100)


def _agent(ticks: BookRows, algorithm: type[PPO]) -> PPO:
    return make_ppo(environments([ticks], fit_scaling([ticks]), SETTINGS, 0), SETTINGS.ppo, 0, algorithm)


def training(day: Day, compiled: bool) -> Callable:
    agent = _agent(load_day(day), CompiledPPO if compiled else PPO)
    return lambda: (agent.learn(_TRAINING_STEPS).num_timesteps, None)


def _backtest_inputs(day: Day) -> tuple[SharedTrunkPolicy, Tape]:
    """An untrained policy with its weights enlarged trades often, so that there are trades to compare."""
    ticks = load_day(day)
    policy = _agent(ticks, PPO).policy
    policy.action_net.weight.data *= 100
    return policy, make_tape(ticks, fit_scaling([ticks]), "realistic", SETTINGS.rules)


def _early_trades(trades: np.ndarray, tape: Tape) -> list:
    return trades[trades["exit_row"] < tape.decision_rows[_BASELINE_DECISIONS - 1]].tolist()


def predict_per_tick(day: Day) -> Callable:
    policy, tape = _backtest_inputs(day)

    def play() -> tuple[int, list]:
        env = TradingEnv([tape])
        observation, _ = env.reset()
        for _ in range(_BASELINE_DECISIONS):
            observation = env.step(policy.predict(observation, deterministic=True)[0])[0]
        return _BASELINE_DECISIONS, _early_trades(env.episode.trades, tape)

    return play


def compiled_backtest(day: Day) -> Callable:
    policy, tape = _backtest_inputs(day)

    def play() -> tuple[int, list]:
        played = play_policy(tape, Network.from_weights(policy.weights()))
        return len(played.actions), _early_trades(played.episode.trades, tape)

    return play

"""Time to profit on the simulator's planted signal: the standard preset against SB3's default hyperparameters."""

import time
from collections.abc import Callable

import pyarrow as pa
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.ppo import SETTINGS, environments
from lob_pipeline.market.cleaning import Cleaner
from lob_pipeline.market.lobster import MESSAGE_COLUMNS, book_columns
from lob_pipeline.market.simulator import SimulatedDay, simulate
from lob_pipeline.settings import MarketSettings
from lob_pipeline.trading.backtest import play_policy
from lob_pipeline.trading.play import Network
from lob_pipeline.trading.ppo import SharedTrunkPolicy
from lob_pipeline.trading.tape import make_tape
from lob_pipeline.trading.ticks import Ticks, fit_scaling, ticks_from_table
from lob_pipeline.trading.training import Checkpoint, choose_checkpoint, train_checkpoints


def _ticks(day: SimulatedDay) -> Ticks:
    cleaner = Cleaner(pa.table(list(day.messages.T), names=MESSAGE_COLUMNS), day.date, MarketSettings())
    book = pa.table(list(day.book.T), names=book_columns(10))
    return ticks_from_table(pa.Table.from_batches(cleaner.ticks(book.to_batches())), 100)


def race(multiple: float) -> Callable:
    """Both get the same environments and choose a checkpoint on the same days. SB3 gets `multiple` x the time."""
    days = [_ticks(day) for day in simulate("RACE", 20)]
    train, scaling = days[:12], fit_scaling(days[:12])
    tapes = [make_tape(day, scaling, "realistic", SETTINGS.rules) for day in days[12:]]

    def test_profit(checkpoints: list[Checkpoint]) -> float:
        network = Network.from_weights(choose_checkpoint(checkpoints, tapes[:4], None).weights)
        return sum(play_policy(tape, network).episode.account["profit"] for tape in tapes[4:])

    def run() -> tuple[int, dict[str, float]]:
        envs, started = environments(train), time.perf_counter()
        ours = train_checkpoints(envs, SETTINGS, seed=0)
        seconds = time.perf_counter() - started

        agent = PPO(SharedTrunkPolicy, DummyVecEnv([lambda env=env: env for env in environments(train)]), seed=0)
        stock, started = [], time.perf_counter()
        while time.perf_counter() - started < multiple * seconds:
            agent.learn(1, reset_num_timesteps=False)
            stock.append(Checkpoint(agent.policy.weights(), {}))
        outcome = {"our_seconds": seconds, "stock_seconds": time.perf_counter() - started}
        return 1, outcome | {"our_net_ticks": test_profit(ours), "stock_net_ticks": test_profit(stock)}

    return run

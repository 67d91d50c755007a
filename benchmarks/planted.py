"""Time to profit on the simulator's planted signal: the standard preset against SB3's default hyperparameters."""

import time
from collections.abc import Callable

from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.known_truth import Market
from lob_pipeline.trading.ppo.agent import SharedTrunkPolicy
from lob_pipeline.trading.ppo.training import Checkpoint


def race(multiple: float) -> Callable:
    """Both get the same environments and choose a checkpoint on the same days. SB3 gets `multiple` x the time."""
    market = Market(signal=True, days=(12, 4, 4))

    def run() -> tuple[int, dict[str, float]]:
        started = time.perf_counter()
        ours = market.train(seed=0)
        seconds = time.perf_counter() - started

        agent = PPO(SharedTrunkPolicy, DummyVecEnv([lambda env=env: env for env in market.environments(0)]), seed=0)
        stock, started = [], time.perf_counter()
        while time.perf_counter() - started < multiple * seconds:
            agent.learn(1, reset_num_timesteps=False)
            stock.append(Checkpoint(agent.policy.weights(), {}))
        outcome = {"our_seconds": seconds, "stock_seconds": time.perf_counter() - started}
        return 1, outcome | {"our_net_ticks": market.test_profit(ours), "stock_net_ticks": market.test_profit(stock)}

    return run

"""What the strategies that learn by reinforcement share: their algorithm, their checkpoints, and checks of features."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import safetensors.numpy
from stable_baselines3.common.logger import Logger

from lob_pipeline.errors import LobError
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.ppo.agent import load_weights, policy_weights, side_by_side
from lob_pipeline.trading.ppo.compiled_env import CompiledEnv
from lob_pipeline.trading.ppo.network import Network
from lob_pipeline.trading.ppo.training import Checkpoint, train_checkpoints
from lob_pipeline.trading.strategies.base import Curves, Strategy
from lob_pipeline.trading.strategies.days import Day

_LEAK_CHECKS = (0.07, 0.31, 0.5, 0.83)  # shares of the day after which it is cut off


class Learner(Strategy):
    """Trains on the training part, and keeps the checkpoint that earns most on the validation part."""

    algorithm: ClassVar[Any] = None  # a Stable-Baselines3 class, in place of our compiled PPO
    options: ClassVar[dict[str, Any]] = {}  # for its constructor
    _weights: dict[str, np.ndarray]

    def learn(self, envs: Sequence[CompiledEnv], settings: TradingSettings) -> list[Checkpoint]:
        if not self.algorithm:
            progress = self._saved_progress
            self._saved_progress = None  # it holds one training, so any further one of this `fit` starts afresh
            return train_checkpoints(envs, settings, self.seed, progress)
        agent = self._new_agent(envs)
        checkpoints = []
        for _ in range(settings.ppo.checkpoints):
            agent.learn(max(settings.training_steps // settings.ppo.checkpoints, 1), reset_num_timesteps=False)
            checkpoints.append(Checkpoint(policy_weights(agent.policy), {"steps": agent.num_timesteps}))
        return checkpoints

    def keep_best(
        self, checkpoints: Sequence[Checkpoint], validation: Sequence[Day], judge: Callable[[Day], Callable[[], float]]
    ) -> Curves:
        """`judge` prepares a day, and gives a function for the present weights' profit on it. The latest wins a tie."""
        profits = np.zeros(len(checkpoints))
        for day in validation:
            net_cash = judge(day)
            for index, checkpoint in enumerate(checkpoints):
                self._weights = checkpoint.weights
                profits[index] += net_cash()
        self._weights = checkpoints[-1 - int(profits[::-1].argmax())].weights
        earned = zip(checkpoints, profits.tolist(), strict=True)
        return [checkpoint.metrics | {"validation_net_cash": profit} for checkpoint, profit in earned]

    def policy(self, env: CompiledEnv) -> Any:
        """A `Network`, or the policy of another algorithm."""
        if not self.algorithm:
            return Network.from_weights(self._weights, env.market_inputs)
        policy = self._new_agent([env]).policy
        load_weights(policy, self._weights)
        return policy

    def _new_agent(self, envs: Sequence[CompiledEnv]) -> Any:
        options = {"policy": "MlpPolicy", "seed": self.seed, "device": "cpu"} | self.options
        agent = self.algorithm(env=side_by_side(envs), **options)
        agent.set_logger(Logger(None, []))  # SB3's default leaves a folder in the temporary directory
        return agent

    def checked_features(self, features: Any, rows: int) -> np.ndarray:
        """As [row, feature]."""
        features = np.asarray(features, np.float32)
        if features.ndim not in (1, 2) or len(features) != rows:
            raise self._fault(f"must give {rows:,} rows, and gave the shape {features.shape}")
        if not np.isfinite(features).all():
            raise self._fault("gave NaN or infinity")
        return features[:, None] if features.ndim == 1 else features

    def check_no_look_ahead(self, features_of_first: Callable[[int], np.ndarray], rows: int) -> None:
        """Features that use no later data are the same when the day is cut short."""
        whole = features_of_first(rows)
        for count in (max(int(share * rows), 1) for share in _LEAK_CHECKS):
            differs = ~np.isclose(features_of_first(count), whole[:count], rtol=1e-4, atol=1e-6)
            if differs.any():
                row, column = np.argwhere(differs)[0]
                raise self._fault(f"looks ahead: column {column} of row {row:,} changes with later rows")

    def _fault(self, what: str) -> LobError:
        return LobError(f"{type(self).__name__}.features {what}. Correct that method.")

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(self._weights))

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._weights = safetensors.numpy.load_file(folder / "weights.safetensors")

"""What an environment must offer for PPO to collect its rollouts in compiled code."""

import abc
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from lob_pipeline.resuming import State
from lob_pipeline.trading.ppo.network import Network, Record

_BOUND = 1e9


def spaces(inputs: int, actions: int) -> tuple[gymnasium.Space, gymnasium.Space]:
    """Of observations, and of actions."""
    return gymnasium.spaces.Box(-_BOUND, _BOUND, (inputs,), np.float32), gymnasium.spaces.Discrete(actions)


class CompiledEnv(gymnasium.Env[np.ndarray, int], abc.ABC):
    market_inputs: int  # the leading inputs, which do not depend on what the agent does
    reward_unit: float  # in ticks
    first_logits: np.ndarray | None = None  # of the actions, for a policy that should not start uniform
    _plays = 0
    _random_at_reset: Mapping[str, Any]

    @property
    @abc.abstractmethod
    def finished(self) -> bool: ...

    @abc.abstractmethod
    def observe(self) -> np.ndarray: ...

    @abc.abstractmethod
    def play(self, network: Network, draws: np.ndarray, record: Record, done: int) -> int:
        """Play on from step `done`, with rewards in ticks, and return the steps done."""

    def next_turn(self, seed: int | None, episodes: int) -> int:
        """For `reset`: which of the episodes comes next. A seed starts again from the first."""
        super().reset(seed=seed)
        self._random_at_reset = self.np_random.bit_generator.state
        turn = 0 if seed is not None else self._plays
        self._plays = turn + 1
        return turn % episodes

    def progress(self) -> State:
        """What `resume` needs to carry on an interrupted training. Subclasses add how far the episode has come."""
        return {"plays": self._plays, "random": self._random_at_reset}

    def resume(self, progress: State) -> None:
        """Start the same episode again. Subclasses then return to that moment of it, without its earlier logs."""
        self._plays = progress["plays"] - 1
        self.np_random.bit_generator.state = progress["random"]
        self.reset()

    def check_action(self, action: int) -> None:
        if self.finished or not self.action_space.contains(int(action)):
            raise ValueError("The episode is over; call reset." if self.finished else f"No action {action}.")

"""Stable-Baselines3's PPO with the paper's shared trunk, collecting its rollouts through `play`."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from torch import Tensor, nn

from lob_pipeline.settings.trading import PpoSettings
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.rules import ACTIONS, VOLUME_INPUTS
from lob_pipeline.trading.ppo.compiled_env import CompiledEnv, spaces
from lob_pipeline.trading.ppo.network import UNITS, Network, Record
from lob_pipeline.trading.ppo.play import IDLE_ACTION_MASK


class SharedTrunk(BaseFeaturesExtractor):
    """Two hidden layers that policy and value share, which SB3 allows only in a features extractor."""

    def __init__(self, observation_space: gymnasium.spaces.Box) -> None:
        super().__init__(observation_space, UNITS)
        inputs = observation_space.shape[0]
        self.layers = nn.Sequential(nn.Linear(inputs, UNITS), nn.Tanh(), nn.Linear(UNITS, UNITS), nn.Tanh())

    def forward(self, observations: Tensor) -> Tensor:
        self.observations = observations  # SB3 does not pass them to the action head
        return self.layers(observations)


class TrunkPolicy(ActorCriticPolicy):
    features_extractor: SharedTrunk

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options.update(net_arch=[], features_extractor_class=SharedTrunk)
        super().__init__(*arguments, **options)

    def weights(self) -> dict[str, np.ndarray]:
        return policy_weights(self)


def policy_weights(policy: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in policy.state_dict().items()}


def load_weights(policy: nn.Module, weights: Mapping[str, np.ndarray]) -> None:
    policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


class SharedTrunkPolicy(TrunkPolicy):
    """The paper's, which can rule out the actions that do nothing in the present position."""

    mask: Tensor

    def __init__(self, *arguments: Any, mask_actions: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.register_buffer("mask", torch.tensor(IDLE_ACTION_MASK * mask_actions))

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Distribution:
        mask = self.mask[self.features_extractor.observations[:, VOLUME_INPUTS].long() + 1]
        return self.action_dist.proba_distribution(action_logits=self.action_net(latent_pi) + mask)

    @classmethod
    def from_weights(cls, weights: Mapping[str, np.ndarray]) -> SharedTrunkPolicy:
        inputs = weights["features_extractor.layers.0.weight"].shape[1]
        policy = cls(*spaces(inputs, len(ACTIONS)), lr_schedule=lambda _: 0.0)
        load_weights(policy, weights)
        return policy


class CompiledPPO(PPO):
    """Only the collection of rollouts differs from PPO; the update is SB3's own."""

    policy: TrunkPolicy

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        assert isinstance(env, DummyVecEnv) and isinstance(self._last_obs, np.ndarray)
        callback.on_rollout_start()
        network = Network.from_weights(self.policy.weights(), env.get_attr("market_inputs", 0)[0])
        shape = env.num_envs, n_rollout_steps
        record = Record.empty(shape, self._last_obs.shape[1])
        draws = torch.rand(shape).double().numpy()
        starts = np.zeros((env.num_envs, n_rollout_steps + 1), np.float32)
        starts[:, 0] = self._last_episode_starts
        for index, market in enumerate(env.envs):
            assert isinstance(market, CompiledEnv)
            own = Record(*(array[index] for array in record))
            done = 0
            while done < n_rollout_steps:
                done = market.play(network, draws[index], own, done)
                if market.finished:
                    market.reset()
                    starts[index, done] = 1
            own.rewards[:] /= market.reward_unit
            self._last_obs[index] = market.observe()
        self._last_episode_starts = starts[:, -1].astype(bool)
        self.num_timesteps += record.actions.size

        # These are views: SB3 wants [step, environment], and swaps back to this layout before the update.
        rollout_buffer.observations = record[0].swapaxes(0, 1)
        rollout_buffer.actions = record[1].T[..., None]
        rollout_buffer.rewards, rollout_buffer.values, rollout_buffer.log_probs = (part.T for part in record[2:])
        rollout_buffer.episode_starts = starts[:, :-1].T
        rollout_buffer.advantages = np.empty_like(rollout_buffer.rewards)
        rollout_buffer.pos = n_rollout_steps
        rollout_buffer.full = True
        rollout_buffer.generator_ready = False
        with torch.no_grad():
            values = self.policy.predict_values(torch.as_tensor(self._last_obs, device=self.device))
        rollout_buffer.compute_returns_and_advantage(values, self._last_episode_starts)
        callback.on_rollout_end()
        return callback.on_step()


def side_by_side(envs: Sequence[gymnasium.Env]) -> DummyVecEnv:
    return DummyVecEnv([lambda env=env: env for env in envs])  # type: ignore[misc]


def make_ppo(envs: Sequence[CompiledEnv], settings: PpoSettings, seed: int, algorithm: type[PPO] = CompiledPPO) -> PPO:
    is_one_share = isinstance(envs[0], TradingEnv)
    agent = algorithm(
        SharedTrunkPolicy if is_one_share else TrunkPolicy,
        side_by_side(envs),
        learning_rate=settings.learning_rate,
        n_steps=settings.rollout_steps,
        batch_size=min(settings.batch_size, settings.rollout_steps * len(envs)),
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
        ent_coef=settings.entropy,
        policy_kwargs={"mask_actions": settings.mask_actions} if is_one_share else {},
        seed=seed,
        device="cpu",  # a network this small is slower on a GPU
    )
    if envs[0].first_logits is not None:
        agent.policy.get_parameter("action_net.bias").data.copy_(torch.from_numpy(envs[0].first_logits))
    trunk = agent.policy.features_extractor.get_parameter("layers.0.weight")
    rest = [parameter for parameter in agent.policy.parameters() if parameter is not trunk]
    groups = [{"params": [trunk], "weight_decay": settings.weight_decay}, {"params": rest, "weight_decay": 0}]
    agent.policy.optimizer = torch.optim.AdamW(groups, settings.learning_rate, eps=1e-5, fused=True)
    agent.set_logger(Logger(None, []))  # SB3's default leaves a folder in the temporary directory
    return agent

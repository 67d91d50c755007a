"""Training a policy on segments, and keeping the checkpoint that earns most on validation data."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.signal
import torch
from stable_baselines3 import PPO

from lob_pipeline.resuming import SavedProgress, State
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.one_share.backtest import play_policy
from lob_pipeline.trading.one_share.book_rows import BookRows, Scaling
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.tape import Tape, make_tape
from lob_pipeline.trading.ppo.agent import TrunkPolicy, make_ppo
from lob_pipeline.trading.ppo.compiled_env import CompiledEnv
from lob_pipeline.trading.ppo.network import Network

_LOGGED = ("entropy_loss", "value_loss", "approx_kl", "explained_variance")


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, np.ndarray]
    metrics: dict[str, float]


def future_marks(mid: np.ndarray, horizon: int) -> np.ndarray:
    """An exponentially weighted mean of the mids to come. It is hindsight: for training rewards only."""
    keep = 1 - 1 / horizon
    return scipy.signal.lfilter([1 - keep], [1, -keep], mid[::-1] - mid[-1])[::-1] + mid[-1]


def training_envs(
    segments: Sequence[BookRows], scaling: Scaling, state: int, settings: TradingSettings
) -> list[TradingEnv]:
    ppo = settings.ppo

    def tape(segment: BookRows) -> Tape:
        plain = make_tape(segment, scaling, ppo.fill_model, settings.rules)
        return plain._replace(marks=future_marks(segment.mid, ppo.shaping_horizon)) if ppo.shaping_horizon else plain

    envs = []
    for index, segment in enumerate(segments):
        versions = [segment, segment.mirrored()] if ppo.mirror else [segment]
        # Half start upside down, so that no rollout has a drift to learn.
        tapes = [tape(version) for version in (versions[::-1] if index % 2 else versions)]
        envs.append(TradingEnv(tapes, state, scaling.spread, ppo.volume_noise))
    return envs


def _state(agent: PPO, envs: Sequence[CompiledEnv], checkpoints: Sequence[Checkpoint]) -> State:
    return {
        "agent": agent.get_parameters(),
        "steps": agent.num_timesteps,
        "envs": [env.progress() for env in envs],
        "random": (torch.get_rng_state(), json.dumps(np.random.get_state(legacy=False), default=np.ndarray.tolist)),
        "checkpoints": [
            ({name: torch.from_numpy(array) for name, array in each.weights.items()}, each.metrics)
            for each in checkpoints
        ],
    }


def _resume(agent: PPO, envs: Sequence[CompiledEnv], saved: State) -> list[Checkpoint]:
    agent.learn(0)  # only sets the agent up
    agent.set_parameters(saved["agent"])
    for env, progress in zip(envs, saved["envs"], strict=True):
        env.resume(progress)
    agent.num_timesteps = saved["steps"]
    agent._last_obs = np.stack([env.observe() for env in envs])
    torch.set_rng_state(saved["random"][0])
    np.random.set_state(json.loads(saved["random"][1]))  # SB3 shuffles with NumPy's global generator
    return [
        Checkpoint({name: tensor.numpy() for name, tensor in weights.items()}, metrics)
        for weights, metrics in saved["checkpoints"]
    ]


def train_checkpoints(
    envs: Sequence[CompiledEnv], settings: TradingSettings, seed: int, progress: SavedProgress | None = None
) -> list[Checkpoint]:
    ppo = settings.ppo
    rollout = ppo.rollout_steps * len(envs)
    rollouts = math.ceil(settings.training_steps / rollout)
    agent = make_ppo(envs, ppo, seed)
    assert isinstance(agent.policy, TrunkPolicy)
    if ppo.anneal:  # SB3's own measure of progress restarts with each call of `learn`
        agent.lr_schedule = lambda _: ppo.learning_rate * (1 - (agent.num_timesteps / rollout - 1) / rollouts)
    progress = progress or SavedProgress()
    checkpoints = _resume(agent, envs, saved) if (saved := progress.load()) else []
    for part in np.array_split(np.arange(rollouts), min(ppo.checkpoints, rollouts))[len(checkpoints) :]:
        agent.learn(len(part) * rollout, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        metrics = {name: float(agent.logger.name_to_value[f"train/{name}"]) for name in _LOGGED}
        metrics |= {"steps": agent.num_timesteps, "mean_reward": float(agent.rollout_buffer.rewards.mean())}
        checkpoints.append(Checkpoint(agent.policy.weights(), metrics))
        progress.save(lambda: _state(agent, envs, checkpoints))
    return checkpoints


def choose_checkpoint(
    checkpoints: Sequence[Checkpoint], validation: Iterable[Tape], sampling_seed: int | None
) -> Checkpoint:
    """Play each validation tape once with every checkpoint, noting the profit. The latest wins a tie."""
    networks = [Network.from_weights(checkpoint.weights) for checkpoint in checkpoints]
    totals = np.zeros((len(networks), 2))
    for tape in validation:
        accounts = [play_policy(tape, network, sampling_seed).episode.account for network in networks]
        totals += [(account["profit"], account["trades"]) for account in accounts]
    for checkpoint, (profit, trades) in zip(checkpoints, totals.tolist(), strict=True):
        checkpoint.metrics.update(validation_net_ticks=profit, validation_trades=trades)
    return max(reversed(checkpoints), key=lambda checkpoint: checkpoint.metrics["validation_net_ticks"])

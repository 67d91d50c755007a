"""LOBRM in plain PyTorch (eq. 5-12): the model's definition, the oracle for the fused scan, and the CUDA path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.recreation.windows import Batch, OneHots

Kernel = Literal["none", "decay", "ode"]
_EULER_STEP = 0.5  # in units of Φ
_INITIAL_LOG_RATE = -3.0  # at the usual 0, a state would halve every step and nothing old could be learned


@dataclass(frozen=True)
class Architecture:
    """The paper's specification, and the switches of its Tables 2 and 3."""

    kernel: Kernel = "decay"
    timed: bool = True  # the "-T" variants
    es: bool = True
    hc: bool = True
    ws: bool = True
    latent: int = 32
    units: int = 64
    ws_size: int = 16


def perceptron(inputs: int, units: int, activation: nn.Module, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, units), activation, nn.Linear(units, outputs))


class Recurrence(nn.Module):
    """The latent-ODE flavour of a GRU, with a kernel that moves the state between inputs."""

    def __init__(self, inputs: int, latent: int, units: int, kernel: Kernel = "none") -> None:
        super().__init__()
        self.latent = latent
        self.kernel = kernel
        self.update, self.reset, self.candidate = (
            perceptron(latent + inputs, units, nn.Tanh(), latent) for _ in range(3)
        )
        if kernel == "decay":
            self.drift = perceptron(latent, latent, nn.ReLU(), latent)
            nn.init.constant_(self.drift.get_parameter("2.bias"), _INITIAL_LOG_RATE)
        elif kernel == "ode":
            self.drift = perceptron(latent, units, nn.Tanh(), latent)

    def elapse(self, state: Tensor, phi: Tensor) -> Tensor:
        if self.kernel == "decay":  # eq. 7
            return state * torch.exp(-nn.functional.softplus(self.drift(state)) * phi)
        if self.kernel == "ode":  # eq. 5-6; each window stops when its own Φ has passed
            for step in range(round(float(phi.max()) / _EULER_STEP)):
                state = state + self.drift(state) * (_EULER_STEP * (phi > step * _EULER_STEP))
        return state

    def absorb(self, state: Tensor, inputs: Tensor) -> Tensor:
        """Eq. 8."""
        both = torch.cat([state, inputs], dim=1)
        update = torch.sigmoid(self.update(both))
        reset = torch.sigmoid(self.reset(both))
        candidate = self.candidate(torch.cat([reset * state, inputs], dim=1))
        return update * state + (1 - update) * candidate


def dense(one_hots: OneHots, like: Tensor) -> Tensor:
    position = torch.as_tensor(one_hots.position, dtype=torch.int64, device=like.device)
    zeros = like.new_zeros((*position.shape[:2], one_hots.width))
    return zeros.scatter_add_(2, position, torch.as_tensor(one_hots.value).to(like))


def plain_scan(unit: Recurrence, inputs: OneHots, phi: np.ndarray, active: np.ndarray | None) -> Tensor:
    """The state after each step, as [step, window, latent]. It stands still where `active` is false."""
    like = next(unit.parameters())
    vectors = dense(inputs, like)
    intervals = torch.as_tensor(phi).to(like).unsqueeze(2)
    moves = None if active is None else torch.as_tensor(active, device=like.device).unsqueeze(2)
    state = like.new_zeros((vectors.shape[1], unit.latent))
    states = []
    for step, vector in enumerate(vectors):
        moved = unit.absorb(unit.elapse(state, intervals[step]), vector)
        state = moved if moves is None else torch.where(moves[step], moved, state)
        states.append(state)
    return torch.stack(states)


# Where `active` is given, callers use only the last state, and a scan need return no other.
Scan = Callable[[Recurrence, OneHots, np.ndarray, np.ndarray | None], Tensor]


def plain_mean_output(decoder: nn.Sequential, states: Tensor, weights: np.ndarray) -> Tensor:
    """The mean of a tanh perceptron's output over the steps, by `weights` [step, window]."""
    return (decoder(states) * torch.as_tensor(weights).to(states).unsqueeze(2)).sum(dim=0)


MeanOutput = Callable[[nn.Sequential, Tensor, np.ndarray], Tensor]


class Lobrm(nn.Module):
    """Standardized volumes at levels 2 to 5 of one side, from a batch of windows."""

    def __init__(
        self,
        inputs: int,
        architecture: Architecture,
        scan: Scan = plain_scan,
        mean_output: MeanOutput = plain_mean_output,
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.scan = scan
        self.mean_output = mean_output
        latent = architecture.latent
        units = architecture.units
        ws_size = architecture.ws_size
        if architecture.es:
            self.es = Recurrence(inputs + architecture.timed, latent, units, architecture.kernel)
            self.es_decoder = perceptron(latent, units, nn.Tanh(), DEEP_LEVELS)
        if architecture.hc:
            self.hc = Recurrence(DEEP_LEVELS, latent, units)
            self.hc_decoder = perceptron(latent, units, nn.LeakyReLU(), DEEP_LEVELS)
        if architecture.ws:
            self.ws = Recurrence(DEEP_LEVELS, ws_size, ws_size)
            self.ws_decoder = nn.Sequential(nn.Linear(ws_size, DEEP_LEVELS), nn.Sigmoid())

    def forward(self, batch: Batch) -> Tensor:
        if not self.architecture.hc:
            return self.simulate_events(batch)
        if not self.architecture.es:
            return self.compile_history(batch)
        weight = self.weigh(batch) if self.architecture.ws else 0.5
        return weight * self.simulate_events(batch) + (1 - weight) * self.compile_history(batch)

    def simulate_events(self, batch: Batch) -> Tensor:
        """Eq. 9-10, with each rate weighted by the interval before it: the one after lies in the future."""
        inputs = batch.events.append(batch.phi) if self.architecture.timed else batch.events
        states = self.scan(self.es, inputs, batch.phi, None)
        weights = batch.phi.copy()
        weights[0] = 0
        return self.mean_output(self.es_decoder, states, weights / weights.sum(axis=0))

    def compile_history(self, batch: Batch) -> Tensor:
        in_range = batch.mask.value[..., 0] > 0
        return self.hc_decoder(self.scan(self.hc, batch.history, batch.phi, in_range)[-1])

    def weigh(self, batch: Batch) -> Tensor:
        return self.ws_decoder(self.scan(self.ws, batch.mask, batch.phi, np.ones_like(batch.phi, bool))[-1])

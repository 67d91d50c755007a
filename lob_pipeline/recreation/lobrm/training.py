"""The training loop of every network here: shuffled batches, and the best validation epoch kept."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lob_pipeline.errors import LobError
from lob_pipeline.recreation.models.base import Curves
from lob_pipeline.resuming import SavedProgress, State
from lob_pipeline.settings.recreation import LobrmSettings

# On a CPU, larger batches go through in pieces of this size, so that their activations stay in the cache.
_CPU_PIECE = 64
_GPU_PIECE = 4096
_LEAST_GAIN = 0.01  # of the validation loss, for an epoch of drawn windows to count as progress


@dataclass(frozen=True)
class Dataset:
    inputs: Callable[[np.ndarray], Any]  # from sample numbers to what the network takes
    labels: np.ndarray

    def thinned(self, most: int) -> Dataset:
        kept = np.arange(0, len(self.labels), -(-len(self.labels) // max(most, 1)))
        return Dataset(lambda samples: self.inputs(kept[samples]), self.labels[kept])


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise LobError("runtime.device is 'cuda' but PyTorch finds no GPU. Set it to 'auto'.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def seeded(seed: int, build: Callable[[], nn.Module]) -> nn.Module:
    """Initial weights that depend on the seed alone, leaving the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def _pieces(samples: np.ndarray, size: int) -> list[np.ndarray]:
    return [samples[start : start + size] for start in range(0, len(samples), size)]


def _piece_size(network: nn.Module) -> int:
    return _GPU_PIECE if next(network.parameters()).is_cuda else _CPU_PIECE


def infer(network: nn.Module, inputs: Callable[[np.ndarray], Any], count: int) -> np.ndarray:
    with torch.inference_mode():
        outputs = [network(inputs(piece)) for piece in _pieces(np.arange(count), _piece_size(network))]
    return torch.cat(outputs).cpu().numpy()


def l1_error(outputs: np.ndarray, labels: np.ndarray) -> float:
    return float(np.abs(outputs - labels).mean())


class Trainer:
    def __init__(
        self,
        network: nn.Module,
        settings: LobrmSettings,
        seed: int,
        loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.l1_loss,
        error: Callable[[np.ndarray, np.ndarray], float] = l1_error,
    ) -> None:
        self._network = network
        self._settings = settings
        self._seed = seed
        self._loss = loss
        self._error = error
        self._parameters = list(network.parameters())
        self._optimizer = torch.optim.RMSprop(self._parameters, settings.learning_rate, foreach=True)
        self._curves: Curves = []
        self._best = self._weights()
        self._best_epoch = 0

    def fit(self, train: Dataset, validation: Dataset, progress: SavedProgress | None = None) -> Curves:
        """Leave the network with the weights that did best on `validation`."""
        progress = progress or SavedProgress()
        if saved := progress.load():
            self._curves = saved["curves"]
            self._best = saved["best"]
            self._best_epoch = saved["best_epoch"]
            self._set_weights(saved["weights"])
            self._optimizer.load_state_dict(saved["optimizer"])
        drawn = self._settings.windows_of_an_epoch(len(train.labels))
        is_drawn = drawn < len(train.labels)
        if is_drawn:
            validation = validation.thinned(drawn // 2)
        for epoch in range(len(self._curves), self._settings.epochs):
            train_loss = self.run_epoch(train, epoch)
            error = self._error(infer(self._network, validation.inputs, len(validation.labels)), validation.labels)
            if not math.isfinite(error):
                raise LobError("Training diverged. Lower recreation.lobrm.learning_rate.")
            self._curves.append({"train_loss": train_loss, "validation_loss": error})
            if error <= self._curves[self._best_epoch]["validation_loss"]:
                self._best = self._weights()
                self._best_epoch = epoch
            idle_epochs = 2 * (epoch - self._last_clear_gain()) if is_drawn else epoch - self._best_epoch
            if 0 < self._settings.patience <= idle_epochs:
                break
            progress.save(self._state)
        self._set_weights(self._best)
        return self._curves

    def _last_clear_gain(self) -> int:
        """Short epochs are many, and one of them will soon be the best by chance."""
        losses = [point["validation_loss"] for point in self._curves]
        last = 0
        for epoch, loss in enumerate(losses):
            if loss < (1 - _LEAST_GAIN) * losses[last]:
                last = epoch
        return last

    def _state(self) -> State:
        best = {"curves": self._curves, "best": self._best, "best_epoch": self._best_epoch}
        return best | {"weights": self._weights(), "optimizer": self._optimizer.state_dict()}

    def run_epoch(self, train: Dataset, epoch: int) -> float:
        order = np.random.default_rng([self._seed, epoch]).permutation(len(train.labels))
        order = order[: self._settings.windows_of_an_epoch(len(order))]
        batches = _pieces(order, self._settings.batch_size)
        total = 0.0
        for batch in batches:
            self._optimizer.zero_grad()
            for piece in _pieces(batch, _piece_size(self._network)):
                outputs = self._network(train.inputs(piece))
                loss = self._loss(outputs, torch.from_numpy(train.labels[piece]).to(outputs.device))
                (loss * (len(piece) / len(batch))).backward()
                total += loss.item() * len(piece)
            self._optimizer.step()
        return total / len(order)

    def _weights(self) -> list[Tensor]:
        return [parameter.detach().clone() for parameter in self._parameters]

    @torch.no_grad()
    def _set_weights(self, weights: list[Tensor]) -> None:
        for parameter, weight in zip(self._parameters, weights, strict=True):
            parameter.copy_(weight)

"""The neural models: LOBRM with its variants and ablations, and the single-layer baseline."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.lobrm.fused_decoder import fused_mean_output
from lob_pipeline.recreation.lobrm.fused_scan import fused_scan
from lob_pipeline.recreation.lobrm.network import Architecture, Lobrm, dense, perceptron
from lob_pipeline.recreation.lobrm.training import Dataset, Trainer, choose_device, infer, seeded
from lob_pipeline.recreation.models.base import Curves, Model
from lob_pipeline.recreation.windows import Batch, OneHots, Windows, encoded_width


class NetworkModel(Model):
    @abc.abstractmethod
    def build(self, on_cpu: bool) -> nn.Module:
        """An untrained network."""

    def inputs(self, windows: Windows) -> Callable[[np.ndarray], Any]:
        return windows.batch

    def network(self) -> nn.Module:
        """The network with the present weights, or with its seed's initial ones."""
        device = choose_device(self.device)
        network = seeded(self.setup.seed, lambda: self.build(device.type == "cpu"))
        if known := {name: torch.tensor(self.weights[name]) for name in network.state_dict() & self.weights.keys()}:
            network.load_state_dict(known)
        return network.to(device)

    def dataset(self, part: Sequence[Examples]) -> Dataset:
        windows, labels = self.labelled_windows(part)
        return Dataset(self.inputs(windows), labels)

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        network = self.network()
        trainer = Trainer(network, self.setup.settings.lobrm, self.setup.seed)
        curves = trainer.fit(self.dataset(train), self.dataset(validation), self.progress)
        self.weights |= {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
        return curves

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        return self.scale.shares(infer(self.network(), self.inputs(self.windows([(taq, rows)])), len(rows)))


class _FlatNetwork(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.layers = perceptron(inputs, 64, nn.ReLU(), DEEP_LEVELS)

    def forward(self, batch: Batch) -> Tensor:
        return self.layers(dense(batch.events, next(self.parameters())).transpose(0, 1).flatten(1))


class Slfn(NetworkModel):
    """One hidden layer on the flattened window."""

    def build(self, on_cpu: bool) -> nn.Module:
        samples = self.setup.settings.samples
        return _FlatNetwork(samples.window * encoded_width(samples))


class DecayT(NetworkModel):
    """The paper's main model: ES with the decay kernel and Φ as an input, HC and WS."""

    architecture = Architecture()

    def input_width(self) -> int:
        return encoded_width(self.setup.settings.samples)

    def build(self, on_cpu: bool) -> nn.Module:
        if on_cpu:
            return Lobrm(self.input_width(), self.architecture, fused_scan, fused_mean_output)
        return Lobrm(self.input_width(), self.architecture)


class Decay(DecayT):
    architecture = Architecture(timed=False)


class GruT(DecayT):
    architecture = Architecture(kernel="none")


class Gru(DecayT):
    architecture = Architecture(kernel="none", timed=False)


class Ode(DecayT):
    architecture = Architecture(kernel="ode", timed=False)


class HcOnly(DecayT):
    architecture = Architecture(es=False, ws=False)


class EsOnly(DecayT):
    architecture = Architecture(hc=False, ws=False)


class EsExplicit(EsOnly):
    """Table 4's rival to the sparse encoding: three prices, three sizes and the direction, as seven numbers."""

    def input_width(self) -> int:
        return 7

    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        prices = self.labelled_windows(train)[0].prices
        self.weights["price_scale"] = np.array([prices.mean(), prices.std() or 1])
        return super().fit(train, validation)

    def inputs(self, windows: Windows) -> Callable[[np.ndarray], Any]:
        mean, std = self.weights["price_scale"]
        features = np.column_stack([(windows.prices - mean) / std, windows.sizes, 2 * windows.hit_bid - 1])

        def batch(samples: np.ndarray) -> Batch:
            values = features[windows.steps(samples)].astype(np.float32)
            positions = np.broadcast_to(np.arange(7), values.shape).copy()
            return windows.batch(samples)._replace(events=OneHots(positions, values, 7))

        return batch


class HcEs(DecayT):
    architecture = Architecture(ws=False)

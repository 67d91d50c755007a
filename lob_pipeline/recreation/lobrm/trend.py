"""Price trend prediction from quotes (section 4.4.2): the sparse encoding against convolutions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.grid import PriceGrid
from lob_pipeline.market.units import US_STOCK, Units
from lob_pipeline.recreation.lobrm.training import Dataset, Trainer, infer, seeded
from lob_pipeline.recreation.models.base import Curves
from lob_pipeline.recreation.scaling import column_matrix
from lob_pipeline.recreation.windows import thinned, window_ends
from lob_pipeline.resuming import SavedProgress
from lob_pipeline.settings.recreation import LobrmSettings, SampleSettings

WINDOW = 50
HORIZON = 5
_REACH = 4  # k = 5
_KERNELS = 16
_UNITS = 32
_QUOTES = ("ask_price", "ask_size_1", "bid_price", "bid_size_1")


@dataclass(frozen=True)
class Stretch:
    """A day's snapshots up to the end of a part, which begins at `start`."""

    snapshots: pa.Table
    start: int
    tick_size: int
    units: Units = US_STOCK

    def quotes(self) -> np.ndarray:
        """[snapshot, `_QUOTES`], with prices in the currency, since days may differ in their decimals."""
        return column_matrix(self.snapshots, _QUOTES) / [self.units.price_scale, 1, self.units.price_scale, 1]

    def positions(self) -> np.ndarray:
        """[snapshot, ask and bid], on the price grid."""
        prices = column_matrix(self.snapshots, _QUOTES[::2])
        return PriceGrid.of(self.tick_size, prices[:, 0], prices[:, 1], self.units).position(prices)


def trend_samples(stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
    """Window ends and labels (0 down, 1 same, 2 up). No label reaches into the next part or over a halt."""
    halts_so_far = stretch.snapshots["run"].to_numpy()
    doubled_mid = column_matrix(stretch.snapshots, ("ask_price", "bid_price")).sum(axis=1)
    ends = window_ends(halts_so_far, WINDOW)
    ends = ends[(ends >= stretch.start) & (ends + HORIZON < len(halts_so_far))]
    ends = ends[halts_so_far[ends + HORIZON] == halts_so_far[ends]]
    return ends, np.sign(doubled_mid[ends + HORIZON] - doubled_mid[ends]) + 1


def _chosen_samples(stretch: Stretch, thinning: SampleSettings | None) -> tuple[np.ndarray, np.ndarray]:
    ends, labels = trend_samples(stretch)
    chosen = thinned(len(ends), thinning) if thinning else slice(None)
    return ends[chosen], labels[chosen]


def _quote_scaling(train: Sequence[Stretch], scaling: str) -> tuple[np.ndarray, np.ndarray]:
    """Offset and unit of each quote column. Both sides share them."""
    pairs = np.concatenate([part.quotes()[part.start :] for part in train]).reshape(-1, 2)
    offset, unit = (pairs.min(axis=0), np.ptp(pairs, axis=0)) if scaling == "min_max" else (pairs.mean(0), pairs.std(0))
    return np.tile(offset, 2), np.tile(np.where(unit > 0, unit, 1), 2)


def _dataset(
    part: Sequence[Stretch], encoding: str, offset: np.ndarray, unit: np.ndarray, thinning: SampleSettings | None
) -> Dataset:
    ends, labels = zip(*(_chosen_samples(stretch, thinning) for stretch in part), strict=True)
    firsts = np.cumsum([0, *(len(stretch.snapshots) for stretch in part)])
    all_ends = np.concatenate([own + first for own, first in zip(ends, firsts, strict=False)])
    if not len(all_ends):
        raise NotEnoughData(f"price trend needs more than {WINDOW + HORIZON} snapshots in a row in every part")
    quotes = np.concatenate([stretch.quotes() for stretch in part])
    scaled = ((quotes - offset) / unit).astype(np.float32)
    ticks = np.concatenate([stretch.positions() for stretch in part])

    def inputs(samples: np.ndarray) -> Tensor:
        steps = all_ends[samples, None] + np.arange(1 - WINDOW, 1)
        if encoding != "sparse":
            return torch.from_numpy(scaled[steps] if encoding == "convolution_price" else scaled[steps][..., 1::2])
        at_price = (ticks[steps] - ticks[steps[:, -1:]])[..., None] == np.arange(-_REACH, _REACH + 1)
        return torch.from_numpy(at_price * scaled[steps][..., 1::2, None]).flatten(2)

    return Dataset(inputs, np.concatenate(labels))


class TrendNetwork(nn.Module):
    def __init__(self, encoding: str) -> None:
        super().__init__()
        # Price with volume, and then ask with bid. Without prices only the second remains.
        channels = {"sparse": [], "convolution_price": [1, _KERNELS], "convolution_no_price": [1]}[encoding]
        layers = [(nn.Conv1d(count, _KERNELS, kernel_size=2, stride=2), nn.LeakyReLU()) for count in channels]
        self.convolve = nn.Sequential(*(module for layer in layers for module in layer))
        self.embed = nn.Sequential(nn.Linear(_KERNELS if channels else 2 * (2 * _REACH + 1), _UNITS), nn.ReLU())
        self.gru = nn.GRU(_UNITS, _UNITS, batch_first=True)
        self.classify = nn.Linear(_UNITS, 3)  # the softmax is in the loss

    def forward(self, windows: Tensor) -> Tensor:
        steps = self.convolve(windows.flatten(0, 1).unsqueeze(1)).reshape(*windows.shape[:2], -1)
        return self.classify(self.gru(self.embed(steps))[1][0])


def _misclassified(logits: np.ndarray, labels: np.ndarray) -> float:
    return float((logits.argmax(axis=1) != labels).mean())


def fit_trend(
    parts: Mapping[str, Sequence[Stretch]],
    encoding: str,
    scaling: str,
    settings: LobrmSettings,
    seed: int,
    progress: SavedProgress | None = None,
    samples: SampleSettings | None = None,
) -> tuple[dict[str, float], Curves]:
    """Accuracies at the best validation epoch, beside those of the training part's majority class.

    With `samples`, a busy day outside the test part gives only some of its windows.
    """
    offset, unit = _quote_scaling(parts["train"], scaling)
    data = {
        name: _dataset(part, encoding, offset, unit, None if name == "test" else samples)
        for name, part in parts.items()
    }
    network = seeded(seed, lambda: TrendNetwork(encoding))
    trainer = Trainer(network, settings, seed, nn.functional.cross_entropy, _misclassified)
    curves = trainer.fit(data["train"], data["validation"], progress)
    majority = np.bincount(data["train"].labels).argmax()
    accuracies = {}
    for name in ("validation", "test"):
        labels = data[name].labels
        accuracies[f"{name}_accuracy"] = 1 - _misclassified(infer(network, data[name].inputs, len(labels)), labels)
        accuracies[f"{name}_majority"] = float((labels == majority).mean())
    return accuracies, curves

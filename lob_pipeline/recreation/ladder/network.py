"""A perceptron from a level's features to its median size and an 80% interval: training, and a compiled copy."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel
from lob_pipeline.compiled.products import product
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.recreation.following import HIGH, LOW, SIZE
from lob_pipeline.recreation.ladder.features import BOOK_STATE, FEATURES, NETWORK_INPUTS

if TYPE_CHECKING:
    from torch import Tensor

_INPUTS = len(NETWORK_INPUTS)
_STEADY_SCALE = FEATURES.index("steady_scale")
_HIDDEN_LAYERS = 3
_OUTPUTS = 16  # three are used; whole vector registers are quicker than a remainder
_BATCH = 512
_MOST_STEPS = 2500  # more, or a wider network, only learned the training days by heart
_LEARNING_RATE = 3e-3
_ADAM: dict[str, Any] = {
    "weight_decay": 2.0,
    "decoupled_weight_decay": True,
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}
# Months of quotes hold only some thousands of independent queues, so the inputs are blurred, in standard deviations.
_BOOK_NOISE = 0.7
_PRICE_NOISE = 0.2
_NOISE_ROWS = 4096  # drawn once: drawing anew would take longer than a step
_LOG_OFFSET = 0.2
_SMOOTH_MISS = 0.2  # below this, in log size, the loss is quadratic
_QUANTILE = 0.1
_HALF_TRUST_MOVES = 2000


class Layers(NamedTuple):
    first: np.ndarray  # [input, unit]
    hidden: np.ndarray  # [layer, unit, unit]
    last: np.ndarray  # [unit, output]
    biases: np.ndarray  # [layer, unit]; the last layer uses its first `_OUTPUTS`


class Capacity(NamedTuple):
    """How much may be learned. Rows between two moves of a best price repeat the same queues, so moves measure it."""

    units: int
    steps: int
    trust: float  # the network's share of the estimate; the rest is the linear blend's

    @classmethod
    def for_moves(cls, moves: int) -> Capacity:
        steps = round(min(moves / 4, 14 * math.sqrt(moves), _MOST_STEPS))
        return cls(32 if moves < 2 * _HALF_TRUST_MOVES else 64, steps, moves / (moves + _HALF_TRUST_MOVES))


class Lessons(NamedTuple):
    """An entry for each side, row and level, in the order of time. Sizes are relative to the steady scale."""

    x: np.ndarray  # `NETWORK_INPUTS` first
    linear_sizes: np.ndarray
    sizes: np.ndarray


@kernel
def _base(linear_size: Any, trust: float) -> Any:
    """What the network gives a multiple of: with little data, nearly the linear blend; with much, the scale."""
    return trust**2 + (1 - trust**2) * np.maximum(linear_size, 0.0)


def _pinball(miss: Tensor, quantile: float) -> Tensor:
    return (miss * (quantile - (miss < 0).float())).mean()


def _loss(outputs: Tensor, base: Tensor, sizes: Tensor) -> Tensor:
    """The interval's ends hang on the median, and must not pull it."""
    from torch.nn import functional

    median = base * functional.softplus(outputs[:, SIZE])
    low = median.detach() * outputs[:, LOW].sigmoid()
    high = median.detach() + functional.softplus(outputs[:, HIGH])
    # The median of a logarithm is the logarithm of the median, and one huge order sways it less.
    log_miss = functional.smooth_l1_loss((median + _LOG_OFFSET).log(), (sizes + _LOG_OFFSET).log(), beta=_SMOOTH_MISS)
    return log_miss + (_pinball(sizes - low, _QUANTILE) + _pinball(sizes - high, 1 - _QUANTILE)) / 2


def train_layers(lessons: Lessons, capacity: Capacity, seed: int) -> Layers:
    import torch
    from torch import nn
    from torch.optim.adam import adam

    x = lessons.x[:, :_INPUTS]
    base = _base(lessons.linear_sizes, capacity.trust).astype(np.float32)
    random = np.random.default_rng(seed)
    sample = x[:: max(len(x) // 20_000, 1) | 1].astype(np.float32)
    centre = sample.mean(axis=0)
    deviation = sample.std(axis=0) + 0.05
    blur = np.where(np.isin(NETWORK_INPUTS, BOOK_STATE), _BOOK_NOISE, _PRICE_NOISE)
    offsets = torch.from_numpy(random.normal(size=(_NOISE_ROWS + _BATCH, _INPUTS)) * blur - centre / deviation).float()
    per_deviation = torch.from_numpy(1 / deviation)

    weights = [torch.tensor(array, requires_grad=True) for array in _random_layers(capacity.units, random)]
    first, hidden, last, biases = weights
    means = [torch.zeros_like(weight) for weight in weights]
    squares = [torch.zeros_like(weight) for weight in weights]
    counts = [torch.zeros(()) for _ in weights]
    for step in range(capacity.steps):
        # The latest day is drawn twice as often as the middle one, since the market drifts.
        rows = (np.sqrt(random.random(_BATCH)) * len(x)).astype(np.int64)
        blurring = offsets[random.integers(_NOISE_ROWS) :][:_BATCH]
        values = torch.addcmul(blurring, torch.from_numpy(x[rows]).float(), per_deviation)
        for matrix, bias in zip((first, *hidden), biases, strict=False):
            values = nn.functional.relu(torch.addmm(bias, values, matrix))
        outputs = torch.addmm(biases[-1, :_OUTPUTS], values, last)
        loss = _loss(outputs, torch.from_numpy(base[rows]), torch.from_numpy(lessons.sizes[rows]))
        gradients = list(torch.autograd.grad(loss, weights))
        progress = (step + 0.5) / capacity.steps
        rate = _LEARNING_RATE * min(10 * progress, (1 - progress) / 0.9)
        with torch.no_grad():
            # The function, since making a `torch.optim` class loads the compiler, which takes seconds.
            adam(weights, gradients, means, squares, [], counts, lr=rate, **_ADAM)
    return _rescaled(Layers(*(weight.detach().numpy() for weight in weights)), centre, deviation)


def _random_layers(units: int, random: np.random.Generator) -> Layers:
    def matrices(*shape: int) -> np.ndarray:
        return (random.uniform(-1, 1, shape) / math.sqrt(shape[-2])).astype(np.float32)

    biases = np.zeros((_HIDDEN_LAYERS + 1, units), np.float32)
    biases[-1, [SIZE, LOW, HIGH]] = 0.5, 0.5, -0.3  # about the scale, and 0.6 to 1.6 times it
    last = matrices(units, _OUTPUTS)
    return Layers(matrices(_INPUTS, units), matrices(_HIDDEN_LAYERS - 1, units, units), last, biases)


def _rescaled(layers: Layers, centre: np.ndarray, deviation: np.ndarray) -> Layers:
    """Layers that do to x what `layers` do to (x - centre) / deviation."""
    first = layers.first / deviation[:, None]
    biases = layers.biases.copy()
    biases[0] -= centre @ first
    return layers._replace(first=first, biases=biases)


@kernel
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@kernel
def blend_network(x: np.ndarray, layers: Layers, trust: float, estimates: np.ndarray) -> None:
    """Move the sizes of `estimates` [row and level] towards the network's by `trust`, and give them its interval."""
    units = layers.biases.shape[1]
    before = np.empty((DEEP_LEVELS, units), np.float32)
    after = np.empty_like(before)
    outputs = np.empty((DEEP_LEVELS, _OUTPUTS), np.float32)
    inputs = np.empty((DEEP_LEVELS, _INPUTS), np.float32)
    for start in range(0, len(x), DEEP_LEVELS):
        for level in range(DEEP_LEVELS):
            for column in range(_INPUTS):
                inputs[level, column] = x[start + level, column]
        for layer in range(_HIDDEN_LAYERS):
            product(before if layer else inputs, layers.hidden[layer - 1] if layer else layers.first, after)
            for level in range(DEEP_LEVELS):
                for unit in range(units):
                    before[level, unit] = max(after[level, unit] + layers.biases[layer, unit], np.float32(0))
        product(before, layers.last, outputs)
        bias = layers.biases[-1]
        for level in range(DEEP_LEVELS):
            row = start + level
            shares = math.exp(x[row, _STEADY_SCALE])
            median = shares * _base(estimates[row, SIZE] / shares, trust) * _softplus(outputs[level, SIZE] + bias[SIZE])
            size = estimates[row, SIZE] = trust * median + (1 - trust) * max(estimates[row, SIZE], 0.0)
            estimates[row, LOW] = size / (1 + math.exp(-outputs[level, LOW] - bias[LOW]))
            estimates[row, HIGH] = size + shares * _softplus(outputs[level, HIGH] + bias[HIGH])

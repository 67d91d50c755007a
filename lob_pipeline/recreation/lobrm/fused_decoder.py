"""A drop-in for `network.plain_mean_output` on the CPU, which handles each step while it is in the cache."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lob_pipeline.compiled import kernel_float
from lob_pipeline.compiled.activations import ONE, tanh
from lob_pipeline.compiled.products import add_product, product


def fused_mean_output(decoder: nn.Sequential, states: Tensor, weights: np.ndarray) -> Tensor:
    """The last layer is linear and the weights add up to 1, so it can take the mean of the hidden units."""
    first, _, last = decoder
    return last(_MeanHidden.apply(states, first.weight, first.bias, weights, torch.is_grad_enabled()))


@kernel_float
def _forward(
    states: np.ndarray, matrix: np.ndarray, bias: np.ndarray, weights: np.ndarray, hidden: np.ndarray, mean: np.ndarray
) -> None:
    """Without training, `hidden` has room for one step, which is reused."""
    for step in range(len(states)):
        units = hidden[step % len(hidden)]
        product(states[step], matrix, units)
        for window in range(len(units)):
            weight = weights[step, window]
            for unit in range(len(bias)):
                value = units[window, unit] = tanh(units[window, unit] + bias[unit])
                mean[window, unit] += weight * value


@kernel_float
def _backward(
    states: np.ndarray,
    transposed: np.ndarray,
    weights: np.ndarray,
    hidden: np.ndarray,
    d_mean: np.ndarray,
    d_states: np.ndarray,
    d_matrix: np.ndarray,
    d_biases: np.ndarray,
) -> None:
    d_units = np.empty_like(d_mean)
    for step in range(len(states)):
        units = hidden[step]
        for window in range(len(units)):
            weight = weights[step, window]
            for unit in range(units.shape[1]):
                value = units[window, unit]
                change = d_units[window, unit] = weight * d_mean[window, unit] * (ONE - value * value)
                d_biases[window, unit] += change
        add_product(states[step].T, d_units, d_matrix)
        product(d_units, transposed, d_states[step])


class _MeanHidden(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, matrix: Tensor, bias: Tensor, weights: np.ndarray, training: bool) -> Tensor:
        inputs = states.detach().contiguous().numpy()
        transposed = matrix.detach().numpy()
        mean = np.zeros((inputs.shape[1], len(bias)), np.float32)
        hidden = np.empty((len(inputs) if training else 1, *mean.shape), np.float32)
        weights = np.ascontiguousarray(weights, np.float32)
        _forward(inputs, transposed.T.copy(), bias.detach().numpy(), weights, hidden, mean)
        ctx.arrays = inputs, transposed, weights, hidden
        return torch.from_numpy(mean)

    @staticmethod
    def backward(ctx: Any, *d_mean: Tensor) -> tuple[Tensor | None, ...]:
        inputs, transposed, weights, hidden = ctx.arrays
        d_states = np.empty_like(inputs)
        d_matrix = np.zeros(transposed.shape[::-1], np.float32)
        d_biases = np.zeros_like(hidden[0])
        _backward(inputs, transposed, weights, hidden, d_mean[0].contiguous().numpy(), d_states, d_matrix, d_biases)
        gradients = d_states, d_matrix.T.copy(), d_biases.sum(axis=0)
        return *map(torch.from_numpy, gradients), None, None

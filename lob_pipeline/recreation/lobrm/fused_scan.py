"""The compiled scan as a `torch.autograd.Function`: a drop-in for `network.plain_scan` on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lob_pipeline.recreation.lobrm import scan_kernels
from lob_pipeline.recreation.lobrm.network import Recurrence, plain_scan
from lob_pipeline.recreation.lobrm.scan_kernels import Layers, Steps, Trace
from lob_pipeline.recreation.windows import OneHots

_GATE_PARAMETERS = 12  # three perceptrons, each with two weights and two biases


def fused_scan(unit: Recurrence, inputs: OneHots, phi: np.ndarray, active: np.ndarray | None) -> Tensor:
    if unit.kernel == "ode":
        return plain_scan(unit, inputs, phi, active)
    arrays = [inputs.position.astype(np.uint32), inputs.value, phi]
    counts = np.full(len(phi), phi.shape[1])
    order = None
    if active is not None and not active.all():
        # Move each window's active steps to the front and the longest windows first: no step is wasted.
        lengths = active.sum(axis=0)
        order = np.argsort(-lengths, kind="stable")
        moving = np.argsort(~active[:, order], axis=0, kind="stable")[: max(lengths.max(), 1)]
        arrays = [array[moving, order] for array in arrays]
        counts = (lengths > np.arange(len(moving))[:, None]).sum(axis=1)
    position, value, phi = map(np.ascontiguousarray, arrays)
    steps = Steps(position, value, phi, counts)
    states = _Scan.apply(steps, active is not None, torch.is_grad_enabled(), *unit.parameters())
    return states if order is None else states[:, torch.from_numpy(np.argsort(order))]


def _to_layers(parameters: Sequence[np.ndarray], latent: int, windows: int) -> Layers:
    """Stack the weights of `network.perceptron`s the way that the kernels read them."""
    if not parameters:
        return Layers(*[np.zeros((0, 0, 0), np.float32)] * len(Layers._fields))
    first, hidden_bias, second, output_bias = (np.stack(parameters[index::4]) for index in range(4))
    first = first.swapaxes(1, 2)
    return Layers(
        first[:, :latent].copy(),
        first[:, latent:].copy(),
        hidden_bias[:, None].repeat(windows, axis=1),
        second.swapaxes(1, 2).copy(),
        output_bias[:, None].repeat(windows, axis=1),
    )


def _transposed(layers: Layers) -> Layers:
    return layers._replace(
        from_state=layers.from_state.swapaxes(1, 2).copy(), to_output=layers.to_output.swapaxes(1, 2).copy()
    )


def _to_parameters(layers: Layers) -> list[Tensor]:
    """The reverse of `_to_layers`, for gradients."""
    first = np.concatenate([layers.from_state, layers.from_input], axis=1).swapaxes(1, 2).copy()
    second = layers.to_output.swapaxes(1, 2).copy()
    stacks = first, layers.hidden_bias.sum(axis=1), second, layers.output_bias.sum(axis=1)
    return [torch.from_numpy(array) for perceptron in zip(*stacks, strict=True) for array in perceptron]


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, steps: Steps, last_only: bool, training: bool, *parameters: Tensor) -> Tensor:
        arrays = [parameter.detach().numpy() for parameter in parameters]
        length, windows = steps.phi.shape
        latent, units = arrays[2].shape
        gates = _to_layers(arrays[:_GATE_PARAMETERS], latent, windows)
        rate = _to_layers(arrays[_GATE_PARAMETERS:], latent, windows)
        kept = length if training else 1
        per_step = [(3, windows, units), (3, windows, latent)] + [(windows, latent)] * 5
        trace = Trace(*(np.empty((kept, *shape), np.float32) for shape in per_step))
        states = np.empty((length + 1, windows, latent), np.float32)
        states[0] = 0
        scan_kernels.forward(gates, rate, steps, trace, states)
        ctx.scan = gates, rate, steps, trace, states
        return torch.from_numpy(states[-1:] if last_only else states[1:])

    @staticmethod
    def backward(ctx: Any, *d_states: Tensor) -> tuple[Tensor | None, ...]:
        d_gates, d_rate = (Layers(*map(np.zeros_like, layers)) for layers in ctx.scan[:2])
        gates, rate = map(_transposed, ctx.scan[:2])
        steps, trace, states = ctx.scan[2:]
        scan_kernels.backward(gates, rate, steps, trace, states, d_states[0].contiguous().numpy(), d_gates, d_rate)
        return None, None, None, *_to_parameters(d_gates), *_to_parameters(d_rate)

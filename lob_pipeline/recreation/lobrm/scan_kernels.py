"""The recurrence of `network.Recurrence` and its hand-derived gradient, compiled.

Each step is a few small products over the batch. The one-hot input is a row look-up, not a product.
Element-wise work runs over flat arrays, with biases repeated for each window, so that it vectorizes whatever
the layer's width. At step t only the first `counts[t]` windows move.
"""

from typing import NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel_float
from lob_pipeline.compiled.activations import ONE, ZERO, sigmoid, tanh
from lob_pipeline.compiled.products import add_product, product

UPDATE, RESET, CANDIDATE = range(3)


class Layers(NamedTuple):
    """Two-layer perceptrons, or their gradients: the three gates, or the decay rate (none without decay)."""

    from_state: np.ndarray  # [perceptron, latent, unit]
    from_input: np.ndarray  # [perceptron, input, unit]
    hidden_bias: np.ndarray  # [perceptron, window, unit]
    to_output: np.ndarray  # [perceptron, unit, latent]
    output_bias: np.ndarray  # [perceptron, window, latent]


class Steps(NamedTuple):
    position: np.ndarray  # [step, window, k]
    value: np.ndarray
    phi: np.ndarray  # [step, window], whole numbers
    counts: np.ndarray  # [step]


class Trace(NamedTuple):
    """What the gradient needs of each step. Without training, one step's room is reused."""

    hidden: np.ndarray  # [step, gate, window, unit]
    output: np.ndarray  # [step, gate, window, latent]
    decayed: np.ndarray  # [step, window, latent]
    gated: np.ndarray
    rate_hidden: np.ndarray
    unit_factor: np.ndarray  # exp(-rate)
    factor: np.ndarray  # exp(-rate Φ)


@kernel_float
def _by_gate(array: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return array[UPDATE].ravel(), array[RESET].ravel(), array[CANDIDATE].ravel()


@kernel_float
def _decay(rate: Layers, state: np.ndarray, phi: np.ndarray, trace: Trace, at: int) -> None:
    n = len(state)
    product(state, rate.from_state[0], trace.rate_hidden[at, :n])
    hidden = trace.rate_hidden[at, :n].ravel()
    bias = rate.hidden_bias.ravel()
    for i in range(len(hidden)):
        hidden[i] = max(hidden[i] + bias[i], ZERO)
    base = trace.unit_factor[at, :n]
    power = trace.factor[at, :n]
    product(trace.rate_hidden[at, :n], rate.to_output[0], base)
    unit_factor = base.ravel()
    factor = power.ravel()
    bias = rate.output_bias.ravel()
    # exp(-softplus(z)) is sigmoid(-z), and Φ is a whole number, so eq. 7 needs no exponential.
    for i in range(len(factor)):
        unit_factor[i] = factor[i] = sigmoid(-(unit_factor[i] + bias[i]))
    for window in range(n):
        for _ in range(int(phi[window]) - 1):
            for j in range(state.shape[1]):
                power[window, j] *= base[window, j]
    before = state.ravel()
    decayed = trace.decayed[at].ravel()
    for i in range(len(factor)):
        decayed[i] = before[i] * factor[i]


@kernel_float
def _gate(gates: Layers, gate: int, state: np.ndarray, steps: Steps, step: int, trace: Trace, at: int) -> None:
    n = len(state)
    hidden = trace.hidden[at, gate, :n]
    rows = gates.from_input[gate]
    product(state, gates.from_state[gate], hidden)
    for window in range(n):
        for k in range(steps.position.shape[2]):
            value = steps.value[step, window, k]
            row = steps.position[step, window, k]
            if value != ZERO:
                for j in range(hidden.shape[1]):
                    hidden[window, j] += value * rows[row, j]
    flat = hidden.ravel()
    bias = gates.hidden_bias[gate].ravel()
    for i in range(len(flat)):
        flat[i] = tanh(flat[i] + bias[i])
    product(hidden, gates.to_output[gate], trace.output[at, gate, :n])


@kernel_float
def forward(gates: Layers, rate: Layers, steps: Steps, trace: Trace, states: np.ndarray) -> None:
    """Fill `states[1:]` from `states[0]`. A window that has stopped keeps its state."""
    for step, n in enumerate(steps.counts):
        at = step % len(trace.hidden)
        state = states[step, :n]
        size = state.size
        if len(rate.from_state):
            _decay(rate, state, steps.phi[step], trace, at)
            state = trace.decayed[at, :n]
        before = state.ravel()
        gated = trace.gated[at].ravel()
        after = states[step + 1].ravel()
        update, reset, candidate = _by_gate(trace.output[at])

        for gate in (UPDATE, RESET):
            _gate(gates, gate, state, steps, step, trace, at)
            flat = trace.output[at, gate].ravel()
            bias = gates.output_bias[gate].ravel()
            for i in range(size):
                flat[i] = sigmoid(flat[i] + bias[i])
        for i in range(size):
            gated[i] = reset[i] * before[i]
        _gate(gates, CANDIDATE, trace.gated[at, :n], steps, step, trace, at)
        bias = gates.output_bias[CANDIDATE].ravel()
        for i in range(size):
            candidate[i] += bias[i]
            after[i] = candidate[i] + update[i] * (before[i] - candidate[i])
        stopped = states[step, n:].ravel()
        kept = states[step + 1, n:].ravel()
        for i in range(len(kept)):
            kept[i] = stopped[i]


@kernel_float
def _accumulate(total: np.ndarray, part: np.ndarray) -> None:
    into = total.ravel()
    flat = part.ravel()
    for i in range(len(flat)):
        into[i] += flat[i]


@kernel_float
def _perceptron_back(
    layers: Layers,
    grads: Layers,
    index: int,
    state: np.ndarray,
    hidden: np.ndarray,
    d_output: np.ndarray,
    rectified: bool,
    d_hidden: np.ndarray,
    d_state: np.ndarray,
) -> None:
    """Add one step to `grads`, and write the gradients of the hidden layer's input and of `state`."""
    _accumulate(grads.output_bias[index], d_output)
    add_product(hidden.T, d_output, grads.to_output[index])
    product(d_output, layers.to_output[index], d_hidden)
    flat = d_hidden.ravel()
    value = hidden.ravel()
    d_bias = grads.hidden_bias[index].ravel()
    for i in range(len(flat)):
        flat[i] *= np.float32(value[i] > ZERO) if rectified else ONE - value[i] * value[i]
        d_bias[i] += flat[i]
    add_product(state.T, d_hidden, grads.from_state[index])
    product(d_hidden, layers.from_state[index], d_state)


@kernel_float
def _inputs_back(d_rows: np.ndarray, d_hidden: np.ndarray, steps: Steps, step: int) -> None:
    for window in range(len(d_hidden)):
        for k in range(steps.position.shape[2]):
            value = steps.value[step, window, k]
            row = steps.position[step, window, k]
            if value != ZERO:
                for j in range(d_hidden.shape[1]):
                    d_rows[row, j] += value * d_hidden[window, j]


@kernel_float
def backward(
    gates: Layers,
    rate: Layers,
    steps: Steps,
    trace: Trace,
    states: np.ndarray,
    d_states: np.ndarray,
    d_gates: Layers,
    d_rate: Layers,
) -> None:
    """Add to `d_gates` and `d_rate`, given the gradient of the last `len(d_states)` states.

    The matrices of `gates` and `rate` come transposed.
    """
    carried = np.zeros_like(states[0])
    d_outputs = np.empty_like(trace.output[0])
    passed_back = np.empty_like(carried)
    d_hidden = np.empty_like(trace.hidden[0, 0])
    d_after = carried.ravel()
    d_passed = passed_back.ravel()
    d_update, d_reset, d_candidate = _by_gate(d_outputs)
    decays = len(rate.from_state) > 0
    skipped = len(steps.counts) - len(d_states)
    for step in range(len(steps.counts) - 1, -1, -1):
        if step >= skipped:
            _accumulate(carried, d_states[step - skipped])
        n = steps.counts[step]
        state = trace.decayed[step, :n] if decays else states[step, :n]
        before = state.ravel()
        size = state.size
        update, reset, candidate = _by_gate(trace.output[step])
        for i in range(size):
            d_candidate[i] = d_after[i] * (ONE - update[i])
            d_update[i] = d_candidate[i] * update[i] * (before[i] - candidate[i])
        for i in range(size):
            d_after[i] *= update[i]

        for gate in (CANDIDATE, RESET, UPDATE):
            source = trace.gated[step, :n] if gate == CANDIDATE else state
            hidden = trace.hidden[step, gate, :n]
            d_output = d_outputs[gate, :n]
            _perceptron_back(gates, d_gates, gate, source, hidden, d_output, False, d_hidden[:n], passed_back[:n])
            _inputs_back(d_gates.from_input[gate], d_hidden[:n], steps, step)
            if gate == CANDIDATE:
                for i in range(size):
                    d_passed[i] *= reset[i]
                    d_reset[i] = d_passed[i] * before[i] * (ONE - reset[i])
            _accumulate(carried, passed_back[:n])

        if decays:
            d_log_rate = d_outputs[UPDATE, :n]
            unit_factor = trace.unit_factor[step].ravel()
            for window in range(n):
                d_log_rate[window] = -steps.phi[step, window]
            factor = trace.factor[step].ravel()
            for i in range(size):
                d_update[i] *= d_after[i] * before[i] * (ONE - unit_factor[i])
                d_after[i] *= factor[i]
            hidden = trace.rate_hidden[step, :n]
            spare = d_outputs[RESET, :n]
            _perceptron_back(rate, d_rate, 0, states[step, :n], hidden, d_log_rate, True, spare, passed_back[:n])
            _accumulate(carried, passed_back[:n])

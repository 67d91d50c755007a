"""A policy's two hidden layers and its choice of action, compiled, for both agents' rollouts and backtests."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel_source
from lob_pipeline.compiled.activations import ZERO, tanh
from lob_pipeline.compiled.products import product
from lob_pipeline.trading.one_share.rules import VOLUME_INPUTS

UNITS = 64
BLOCK = 128  # decisions whose first layer is one matrix product


class Network(NamedTuple):
    """A policy's weights, laid out for `choose`."""

    from_market: np.ndarray  # [input, unit], for the inputs that do not depend on what the agent does
    from_account: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray  # [unit in, unit out]
    second_bias: np.ndarray
    heads: np.ndarray  # [the logits and the value, unit]
    head_bias: np.ndarray
    mask: np.ndarray  # [situation, action], added to the logits

    @classmethod
    def from_weights(cls, weights: Mapping[str, np.ndarray], market_inputs: int = VOLUME_INPUTS) -> Network:
        """From the arrays of a `TrunkPolicy`'s state dict."""
        trunk = "features_extractor.layers"
        first = weights[f"{trunk}.0.weight"].T
        heads = (
            np.concatenate([weights[f"action_net.{part}"], weights[f"value_net.{part}"]]) for part in ("weight", "bias")
        )
        mask = weights.get("mask", np.zeros_like(weights["action_net.bias"])[None])
        arrays = [first[:market_inputs], first[market_inputs:], weights[f"{trunk}.0.bias"]]
        arrays += weights[f"{trunk}.2.weight"].T, weights[f"{trunk}.2.bias"], *heads, mask
        return cls(*(np.array(array, order="C") for array in arrays))


class Record(NamedTuple):
    """One entry a step. A backtest has no use for observations, and leaves them empty."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    values: np.ndarray
    log_probs: np.ndarray

    @classmethod
    def empty(cls, shape: tuple[int, ...], inputs: int) -> Record:
        return cls(np.empty((*shape, inputs), np.float32), *(np.empty(shape, np.float32) for _ in range(4)))


class Scratch(NamedTuple):
    """Room for one block of decisions. The caller fills the first three."""

    market: np.ndarray  # [decision in the block, input]
    first_layer: np.ndarray  # the product of `market` and `Network.from_market`
    account: np.ndarray  # the other inputs, of the decision at hand
    hidden: np.ndarray  # [1, unit]
    trunk: np.ndarray
    outputs: np.ndarray
    odds: np.ndarray


@kernel_source
def scratch_for(network: Network, actions: int) -> Scratch:
    return Scratch(
        np.empty((BLOCK, len(network.from_market)), np.float32),
        np.empty((BLOCK, UNITS), np.float32),
        np.empty(len(network.from_account), np.float32),
        np.empty((1, UNITS), np.float32),
        np.empty((1, UNITS), np.float32),
        np.empty(actions + 1, np.float32),
        np.empty(actions),
    )


@kernel_source
def choose(
    network: Network, scratch: Scratch, at: int, situation: int, draws: np.ndarray, record: Record, step: int
) -> int:
    """The action for decision `at` of the block, entered as `step` of the record with all but its reward.

    It is sampled with the uniform number `draws[step]`. With no draws, it is the likeliest.
    """
    market, first_layer, own, hidden, trunk, outputs, odds = scratch
    actions = len(odds)
    for j in range(UNITS):
        hidden[0, j] = first_layer[at, j] + network.first_bias[j]
    for i in range(len(own)):
        value = own[i]
        for j in range(UNITS):
            hidden[0, j] += value * network.from_account[i, j]
    for j in range(UNITS):
        hidden[0, j] = tanh(hidden[0, j])
    product(hidden, network.second, trunk)
    for j in range(UNITS):
        trunk[0, j] = tanh(trunk[0, j] + network.second_bias[j])
    for head in range(actions + 1):
        total = ZERO
        for j in range(UNITS):
            total += network.heads[head, j] * trunk[0, j]
        outputs[head] = total + network.head_bias[head]

    action = 0
    for choice in range(actions):
        outputs[choice] += network.mask[situation, choice]
        action = choice if outputs[choice] > outputs[action] else action
    if len(draws):
        largest = outputs[action]
        all_odds = 0.0
        for choice in range(actions):
            all_odds += math.exp(outputs[choice] - largest)
            odds[choice] = all_odds
        action = 0
        while action < actions - 1 and draws[step] * all_odds >= odds[action]:
            action += 1
        record.log_probs[step] = outputs[action] - largest - math.log(all_odds)
    if record.observations.shape[1]:
        market_inputs = np.uint64(market.shape[1])
        for i in range(market_inputs):
            record.observations[step, i] = market[at, i]
        for i in range(len(own)):
            record.observations[step, market.shape[1] + i] = own[i]
    record.actions[step] = action
    record.values[step] = outputs[actions]
    return action

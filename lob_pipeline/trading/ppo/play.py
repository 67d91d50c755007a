"""The compiled policy-and-rules loop that PPO's rollouts and the backtest share."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel_float
from lob_pipeline.compiled.activations import ZERO, tanh
from lob_pipeline.compiled.products import product
from lob_pipeline.trading.simulation import rules
from lob_pipeline.trading.simulation.rules import VOLUME_INPUTS
from lob_pipeline.trading.simulation.tape import Tape

UNITS = 64
_ACTIONS = len(rules.ACTIONS)
_BLOCK = 128  # decisions whose first layer is one matrix product

# Added to the logits at [position + 1, action] when actions that can do nothing are ruled out.
IDLE_ACTION_MASK = np.zeros((3, _ACTIONS), np.float32)
IDLE_ACTION_MASK[[0, 1, 2], [rules.SELL, rules.STOP, rules.BUY]] = -1e4


class Network(NamedTuple):
    """A policy's weights, laid out for `play`."""

    from_volumes: np.ndarray  # [input, unit]
    from_account: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray  # [unit in, unit out]
    second_bias: np.ndarray
    heads: np.ndarray  # [the four logits and the value, unit]
    head_bias: np.ndarray
    mask: np.ndarray

    @classmethod
    def from_weights(cls, weights: Mapping[str, np.ndarray]) -> "Network":
        """From the arrays of a `SharedTrunkPolicy`'s state dict."""
        trunk = "features_extractor.layers"
        first = weights[f"{trunk}.0.weight"].T
        heads = (
            np.concatenate([weights[f"action_net.{part}"], weights[f"value_net.{part}"]]) for part in ("weight", "bias")
        )
        arrays = [first[:VOLUME_INPUTS], first[VOLUME_INPUTS:], weights[f"{trunk}.0.bias"]]
        arrays += weights[f"{trunk}.2.weight"].T, weights[f"{trunk}.2.bias"], *heads, weights["mask"]
        return cls(*(np.array(array, order="C") for array in arrays))


class Record(NamedTuple):
    """One entry a step. A backtest has no use for observations, and leaves them empty."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    values: np.ndarray
    log_probs: np.ndarray

    @classmethod
    def empty(cls, shape: tuple[int, ...], inputs: int) -> "Record":
        return cls(np.empty((*shape, inputs), np.float32), *(np.empty(shape, np.float32) for _ in range(4)))


@kernel_float
def play(
    tape: Tape,
    account: rules.Account,
    trade_log: np.ndarray,
    network: Network,
    draws: np.ndarray,
    record: Record,
    done: int,
) -> int:
    """Play on from step `done` until the record is full or the episode ends, and return the steps done.

    Step i samples its action with the uniform number `draws[i]`. With no draws, it takes the likeliest.
    """
    volumes = np.empty((_BLOCK, VOLUME_INPUTS), np.float32)
    first_layer = np.empty((_BLOCK, UNITS), np.float32)
    own = np.empty(len(network.from_account), np.float32)
    hidden = np.empty(UNITS, np.float32)
    trunk = np.empty(UNITS, np.float32)
    hidden_row = hidden.reshape(1, UNITS)
    trunk_row = trunk.reshape(1, UNITS)
    outputs = np.empty(_ACTIONS + 1, np.float32)
    odds = np.empty(_ACTIONS)
    block_start = block_end = 0
    while done < len(record.actions) and account["decision"] < len(tape.decision_rows):
        decision = account["decision"]
        if decision >= block_end:
            # The volumes do not depend on what the agent does, so their share of the first layer comes ahead.
            count = min(_BLOCK, len(tape.decision_rows) - decision)
            block_start = decision
            block_end = decision + count
            for ahead in range(count):
                rules.observe_volumes(tape, tape.decision_rows[decision + ahead], volumes[ahead])
            product(volumes[:count], network.from_volumes, first_layer[:count])
        at = decision - block_start
        rules.observe_account(tape, account, tape.decision_rows[decision], own)

        for j in range(UNITS):
            hidden[j] = first_layer[at, j] + network.first_bias[j]
        for i in range(len(own)):
            value = own[i]
            for j in range(UNITS):
                hidden[j] += value * network.from_account[i, j]
        for j in range(UNITS):
            hidden[j] = tanh(hidden[j])
        product(hidden_row, network.second, trunk_row)
        for j in range(UNITS):
            trunk[j] = tanh(trunk[j] + network.second_bias[j])
        for head in range(_ACTIONS + 1):
            total = ZERO
            for j in range(UNITS):
                total += network.heads[head, j] * trunk[j]
            outputs[head] = total + network.head_bias[head]

        action = 0
        for choice in range(_ACTIONS):
            outputs[choice] += network.mask[account["position"] + 1, choice]
            action = choice if outputs[choice] > outputs[action] else action
        if len(draws):
            largest = outputs[action]
            all_odds = 0.0
            for choice in range(_ACTIONS):
                all_odds += math.exp(outputs[choice] - largest)
                odds[choice] = all_odds
            action = 0
            while action < _ACTIONS - 1 and draws[done] * all_odds >= odds[action]:
                action += 1
            record.log_probs[done] = outputs[action] - largest - math.log(all_odds)
        if record.observations.shape[1]:
            for i in range(VOLUME_INPUTS):
                record.observations[done, i] = volumes[at, i]
            for i in range(len(own)):
                record.observations[done, VOLUME_INPUTS + i] = own[i]
        record.actions[done] = action
        record.values[done] = outputs[_ACTIONS]
        record.rewards[done] = rules.step(tape, account, action, trade_log)
        done += 1
    return done

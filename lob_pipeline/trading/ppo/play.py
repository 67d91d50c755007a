"""The compiled loop of policy and one-share rules, which PPO's rollouts and the backtest share."""

import numpy as np

from lob_pipeline.compiled import kernel_float
from lob_pipeline.compiled.products import product
from lob_pipeline.trading.one_share import rules
from lob_pipeline.trading.one_share.tape import Tape
from lob_pipeline.trading.ppo.network import BLOCK, Network, Record, choose, scratch_for

_ACTIONS = len(rules.ACTIONS)
# Added to the logits at [position + 1, action] when actions that can do nothing are ruled out.
IDLE_ACTION_MASK = np.zeros((3, _ACTIONS), np.float32)
IDLE_ACTION_MASK[[0, 1, 2], [rules.SELL, rules.STOP, rules.BUY]] = -1e4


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
    """Play on from step `done` until the record is full or the episode ends, and return the steps done."""
    scratch = scratch_for(network, _ACTIONS)
    block_start = block_end = 0
    while done < len(record.actions) and account["decision"] < len(tape.decision_rows):
        decision = account["decision"]
        if decision >= block_end:
            # The volumes do not depend on what the agent does, so their share of the first layer comes ahead.
            count = min(BLOCK, len(tape.decision_rows) - decision)
            block_start = decision
            block_end = decision + count
            for ahead in range(count):
                rules.observe_volumes(tape, tape.decision_rows[decision + ahead], scratch.market[ahead])
            product(scratch.market[:count], network.from_market, scratch.first_layer[:count])
        rules.observe_account(tape, account, tape.decision_rows[decision], scratch.account)
        action = choose(network, scratch, decision - block_start, account["position"] + 1, draws, record, done)
        record.rewards[done] = rules.step(tape, account, action, trade_log)
        done += 1
    return done

"""The paper's one-share rules, written once: the state, the action table, fills and profit.

The Gymnasium environment, PPO's rollouts, the backtest and the yardsticks all go through `step`.
"""

from typing import Any

import numpy as np

from lob_pipeline.compiled import kernel_leaf
from lob_pipeline.trading import accounts
from lob_pipeline.trading.one_share.book_rows import VOLUME_COLUMNS
from lob_pipeline.trading.one_share.tape import CANCELLED, HISTORY, Tape

SELL, STAY, BUY, STOP = range(4)
ACTIONS = ("sell", "stay", "buy", "stop")
_VOLUMES = len(VOLUME_COLUMNS)
VOLUME_INPUTS = HISTORY * _VOLUMES

Account = Any  # one record of ACCOUNT
ACCOUNT = np.dtype(
    [
        ("decision", np.int64),  # the next one; the episode is over when there is none
        *accounts.ACCOUNT_FIELDS,
        ("entry_row", np.int64),
        ("trades", np.int64),
    ]
)
TRADE = np.dtype([*((name, np.int64) for name in ("side", "entry_row", "exit_row", "closed_by")), ("fees", np.float64)])
CLOSED_BY = ("order", "stop", "end")
_ORDER, _STOP, _END = range(3)


class Episode:
    """One play of a tape: the account, and room for its trades."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.account = np.zeros(1, ACCOUNT)[0]
        self.trade_log = np.empty(len(tape.decision_rows) // 2 + 1, TRADE)

    @property
    def finished(self) -> bool:
        return bool(self.account["decision"] >= len(self.tape.decision_rows))

    @property
    def trades(self) -> np.ndarray:
        return self.trade_log[: self.account["trades"]]


def state_size(tape: Tape, state: int) -> int:
    """State 201, 202 or 203 has that many inputs, before any further features."""
    return state + tape.features.shape[1]


@kernel_leaf
def current_row(tape: Tape, account: Account) -> int:
    decision = account["decision"]
    return tape.decision_rows[decision] if decision < len(tape.decision_rows) else len(tape.ask) - 1


@kernel_leaf
def fee_at(tape: Tape, price: float) -> float:
    """The fee for a fill at `price`, both in ticks."""
    return accounts.fee_for(price, tape.fee, tape.fee_rate, tape.dollar)


@kernel_leaf
def _exit_price(tape: Tape, account: Account, row: int) -> float:
    return tape.bid[row] if account["position"] > 0 else tape.ask[row]


@kernel_leaf
def open_profit(tape: Tape, account: Account, row: int) -> float:
    """What closing at `row` would bring, spread included and before fees."""
    return accounts.open_profit(account, _exit_price(tape, account, row))


@kernel_leaf
def _round_trip_fees(tape: Tape, account: Account, row: int) -> float:
    return fee_at(tape, account["entry_price"]) + fee_at(tape, _exit_price(tape, account, row))


@kernel_leaf
def observe_volumes(tape: Tape, row: int, out: np.ndarray) -> None:
    for past in range(HISTORY):
        for level in range(_VOLUMES):
            out[past * _VOLUMES + level] = tape.volumes[np.uint64(row + 1 - HISTORY + past), level]


@kernel_leaf
def observe_account(tape: Tape, account: Account, row: int, out: np.ndarray) -> None:
    """The inputs after the volumes: position, open profit (202), spread (203), and any further features.

    Profit and spread are in the row's own price step. In the day's tick, they would reveal on which side of $1 the
    rest of the day mostly lies.
    """
    own = len(out) - tape.features.shape[1]
    out[0] = account["position"]
    if own > 1:
        out[1] = open_profit(tape, account, row) / tape.steps[row]
    if own > 2:
        out[2] = (tape.ask[row] - tape.bid[row]) / tape.steps[row]
    for feature in range(tape.features.shape[1]):
        out[own + feature] = tape.features[row, feature]


@kernel_leaf
def observe(tape: Tape, account: Account, out: np.ndarray) -> None:
    row = current_row(tape, account)
    observe_volumes(tape, row, out)
    observe_account(tape, account, row, out[VOLUME_INPUTS:])


@kernel_leaf
def _order(tape: Tape, account: Account, action: int) -> int:
    """The action table: +1 to buy, -1 to sell, or 0."""
    position = account["position"]
    if action == STOP:
        row = current_row(tape, account)
        day_profit = account["profit"] + open_profit(tape, account, row) - _round_trip_fees(tape, account, row)
        return -position if day_profit < -1e-9 else 0  # the margin absorbs rounding in the sum of fees
    order = action - STAY
    return order if order != position else 0


@kernel_leaf
def _close(tape: Tape, account: Account, row: int, closed_by: int, trade_log: np.ndarray) -> float:
    trade = trade_log[account["trades"]]
    trade["fees"] = _round_trip_fees(tape, account, row)
    trade["side"] = account["position"]
    trade["entry_row"] = account["entry_row"]
    trade["exit_row"] = row
    trade["closed_by"] = closed_by
    account["trades"] += 1
    price = _exit_price(tape, account, row)
    return accounts.settle(account, -account["position"], 1, price, fee_at(tape, price))


@kernel_leaf
def _potential(tape: Tape, account: Account) -> float:
    """The open position's value at the tape's marks, which shapes the training reward."""
    if account["position"] == 0 or len(tape.marks) == 0:
        return 0.0
    return accounts.open_profit(account, tape.marks[current_row(tape, account)]) - account["entry_fees"]


@kernel_leaf
def step(tape: Tape, account: Account, action: int, trade_log: np.ndarray) -> float:
    """Act, move to the next decision, and return the profit realized, in ticks after fees.

    On a tape with marks, the change in the open position's marked value is added. Over an episode those
    changes sum to 0, so shaping moves reward in time and never adds any.
    """
    reward = -_potential(tape, account)
    decision = account["decision"]
    order = _order(tape, account, action)
    row = tape.fill_rows[decision]
    account["decision"] = tape.next_decisions[decision] if order else decision + 1
    if order and row != CANCELLED:
        if account["position"] == 0:
            price = tape.ask[row] if order > 0 else tape.bid[row]
            accounts.settle(account, order, 1, price, fee_at(tape, price))
            account["entry_row"] = row
        else:
            reward += _close(tape, account, row, _STOP if action == STOP else _ORDER, trade_log)
            if action == STOP and tape.stop_ends_day:
                account["decision"] = len(tape.decision_rows)
    if account["decision"] >= len(tape.decision_rows) and account["position"] != 0:
        reward += _close(tape, account, len(tape.ask) - 1, _END, trade_log)
    return reward + _potential(tape, account)


@kernel_leaf
def observe_ahead(tape: Tape, account: Account, out: np.ndarray) -> None:
    """What the next decisions would see, one in each row, if no order were sent before them."""
    for ahead in range(len(out)):
        row = tape.decision_rows[account["decision"] + ahead]
        observe_volumes(tape, row, out[ahead])
        observe_account(tape, account, row, out[ahead, VOLUME_INPUTS:])


@kernel_leaf
def step_until_order(tape: Tape, account: Account, actions: np.ndarray, trade_log: np.ndarray) -> int:
    """Take the actions up to the first that sends an order, and return how many that was."""
    for taken, action in enumerate(actions, 1):
        sends = _order(tape, account, action) != 0
        step(tape, account, action, trade_log)
        if sends:
            return taken
    return len(actions)

"""Fees, positions and realized profit, for the paper's one-share rules and the exchange alike.

Prices, fees and profit share one unit, which the caller chooses.
"""

from typing import Any

import numpy as np

from lob_pipeline.compiled import kernel_inline

_SUB_DOLLAR_FEE_CAP = 0.003  # as a share of the price

Account = Any  # a record that has these fields
ACCOUNT_FIELDS = [
    ("position", np.int64),
    ("entry_price", np.float64),  # the mean price at which the position was opened
    ("entry_fees", np.float64),  # paid on opening it, and not yet in `profit`
    ("profit", np.float64),  # realized, after fees
]


@kernel_inline
def fee_for(price: float, fixed: float, rate: float, dollar: float) -> float:
    """For a size of 1; negative for a rebate. Below the price `dollar`, the fixed part is capped."""
    price = abs(price)  # a mirrored tape's prices are negative
    if price < dollar:
        cap = _SUB_DOLLAR_FEE_CAP * price
        fixed = max(min(fixed, cap), -cap)
    return fixed + rate * price


@kernel_inline
def open_profit(account: Account, price: float) -> float:
    """What closing the position at `price` would bring, before fees."""
    return account["position"] * (price - account["entry_price"])


@kernel_inline
def marked_profit(account: Account, price: float) -> float:
    """All profit so far after the fees paid, with the position valued at `price`."""
    return account["profit"] + open_profit(account, price) - account["entry_fees"]


@kernel_inline
def settle(account: Account, side: int, size: int, price: float, fee: float) -> float:
    """Enter a fill whose `fee` is for each unit of size. Returns the profit that it realizes."""
    held = abs(account["position"])
    closed = min(size, held) if side * account["position"] < 0 else 0
    opened = size - closed
    realized = 0.0
    if closed:
        entry_fees = account["entry_fees"] * (closed / held)
        realized = -side * closed * (price - account["entry_price"]) - (entry_fees + closed * fee)
        account["entry_fees"] -= entry_fees
        account["profit"] += realized
    if opened:
        kept = held - closed
        account["entry_price"] = (kept * account["entry_price"] + opened * price) / (kept + opened)
        account["entry_fees"] += opened * fee
    account["position"] += side * size
    return realized

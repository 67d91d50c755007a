"""The columns, units and event types of a day, whatever file it came from."""

import enum
from typing import Any

PRICE_UNITS = 10_000  # per dollar
CENT = 100
LOT = 100  # shares in a round lot, the unit in which the LOBRM paper states volumes
EMPTY_PRICE = 9_999_999_999  # negative on the bid side
TICK_LEVELS = 10  # the most levels that a cleaned row keeps
SIDES = ("ask", "bid")
MESSAGE_COLUMNS = ("time_ns", "type", "order_id", "size", "price", "direction")


class Event(enum.IntEnum):
    ADD = 1
    CANCEL = 2
    DELETE = 3
    EXECUTION = 4
    HIDDEN_EXECUTION = 5
    CROSS = 6
    HALT = 7


TRADING_RESUMES = 1  # a halt message's price; -1 halts, and 0 resumes quoting only


def in_cash(ticks: Any, tick_size: Any) -> Any:
    """A profit or price in ticks, as dollars. Each argument is a number or an array."""
    return ticks * tick_size / PRICE_UNITS


def book_columns(levels: int) -> list[str]:
    return [
        f"{side}_{field}_{level}" for level in range(1, levels + 1) for side in SIDES for field in ("price", "size")
    ]

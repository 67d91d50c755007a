"""What the exchange keeps: its orders, fills and state. Prices and sizes are in a `Feed`'s units."""

from typing import Any, NamedTuple

import numpy as np

from lob_pipeline.market.schema import TICK_LEVELS
from lob_pipeline.trading.accounts import ACCOUNT_FIELDS

NEVER = np.iinfo(np.int64).max
STATUSES = (
    "in_flight",
    "resting",
    "filled",
    "cancelled",
    "unfilled",
    "would_cross",
    "over_limit",
    "market_closed",
    "paused",
    "day_ended",
)
IN_FLIGHT, RESTING, FILLED, CANCELLED, UNFILLED, WOULD_CROSS, OVER_LIMIT, MARKET_CLOSED, PAUSED, DAY_ENDED = range(10)
QUEUE_MODELS = ("exact", "cautious", "proportional", "front")
EXACT, CAUTIOUS, PROPORTIONAL, FRONT = range(4)

Order = Any  # one record of ORDER
ORDER = np.dtype(
    [
        ("id", np.int64),
        ("kind", np.int64),  # see `market.KINDS`
        ("side", np.int64),
        ("price", np.int64),
        ("size", np.int64),
        ("filled", np.int64),
        ("status", np.int64),
        ("sent_ns", np.int64),
        ("cancel_sent_ns", np.int64),  # or NEVER
        ("ended_ns", np.int64),
        ("joined", np.int64),  # the moment after which it began to rest
        ("ahead", np.float64),  # the size before it in its queue; infinite until its price has been in view
        ("first_ahead", np.float64),  # on joining; NaN if it never rested
        ("level_size", np.float64),  # at its price as last seen, less what has traded there since
        ("is_crossing", np.bool_),  # it rests at or through an opposite price whose shares it has already taken
    ],
    align=True,
)
FILL = np.dtype(
    [
        ("order", np.int64),
        ("time_ns", np.int64),
        ("side", np.int64),
        ("price", np.int64),
        ("size", np.int64),
        ("fee", np.float64),  # for each unit of size
        ("moment", np.int64),  # the last one before the fill
        ("is_maker", np.bool_),
    ],
    align=True,
)
# The replayed book still shows the shares that our orders took from it.
TAKEN = np.dtype([("side", np.int64), ("price", np.int64), ("size", np.int64)])
TERMS = [
    ("seeing_ns", np.int64),  # the latencies
    ("acting_ns", np.int64),
    ("queue_model", np.int64),
    ("true_levels", np.int64),
    ("max_position", np.int64),
    ("taker_fee", np.float64),
    ("taker_fee_rate", np.float64),
    ("maker_fee", np.float64),
    ("maker_fee_rate", np.float64),
    ("fee_cap_below", np.float64),
    ("every_ns", np.int64),  # the least time between decisions
]
STATE = np.dtype(
    [
        *TERMS,
        *ACCOUNT_FIELDS,
        ("moment", np.int64),  # the last one played
        ("last_moment", np.int64),
        ("pauses", np.int64),  # that have begun
        ("due_ns", np.int64),  # no order, cancel or pause takes effect before this
        ("next_decision_ns", np.int64),
        ("trades_shown", np.int64),
        ("sent", np.int64),  # orders so far
        ("open", np.int64),  # the entries in use of each array
        ("ended", np.int64),
        ("fills", np.int64),
        ("taken_levels", np.int64),
        ("taken", TAKEN, (2 * TICK_LEVELS,)),
        ("is_paused", np.bool_),
        ("is_over", np.bool_),
    ],
    align=True,
)


class Exchange(NamedTuple):
    """One play of a feed."""

    state: Any  # one record of STATE
    moments: np.ndarray
    book: np.ndarray
    trades: np.ndarray
    cancels: np.ndarray
    pauses_ns: np.ndarray  # ends with NEVER
    open: np.ndarray  # orders in flight or resting, as they were sent
    ended: np.ndarray
    fills: np.ndarray

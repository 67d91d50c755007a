"""The memory, described for each deep level. Sizes are relative to a running scale, so one model follows drift."""

import math
from collections.abc import Iterator

import numpy as np

from lob_pipeline.compiled import kernel, kernel_leaf
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.recreation.ladder import size_filter
from lob_pipeline.recreation.ladder.price_memory import (
    FACING,
    OWN,
    SHARES_SEEN,
    Memory,
    blank_memory,
    known_queue,
    remember,
    scale_of,
    zone_of,
)
from lob_pipeline.recreation.ladder.running_means import Record, fade, fields

# Signs that this price holds more than the usual queue. They fade with age, and are 0 when nothing is known.
PRICE_SIZES = (
    "excess",  # a mean over the queue's reveals and covers
    "excess_above",  # its positive part: a large order stays, whereas a thin queue refills
    "revealed",
    "stood_above",  # the positive part of its mean size when it was last the best
    "persisted",  # the excess that was there on the reveal, and stood
    "settled",  # its size just before the rush of orders that precedes a cover
    "last",  # its size when covered, less the usual rush
    "round",  # a multiple of five ticks, that has had time to gather orders
    "rounder",  # rises at multiples of 10, 25 and 50
)
# Running estimates of the usual queue, less the scale.
BOOK_SIZES = (
    "own_reveals_quick",
    "own_reveals",
    "reveals_slow",
    "covers",
    "best_by_change",
    "best_by_time",
    "added",  # the size of orders that join the best prices
)
# The same at every level. These change slowly, so a network could tell its training days apart by them.
BOOK_STATE = (
    *BOOK_SIZES,
    *("is_ask", "moves", "growth", "drift", "drift_slow", "spread"),
    *("strangers", "own_strangers_quick", "own_strangers", "own_unseen", "facing_strangers", "facing_reveals"),
    *("best_shares", "best_first_shares", "best_age", "facing_shares"),
    "filled",  # the share of steps back that found a queue at the very next price
    "miss",  # the filter's mean error on the queues revealed
    "novice",  # 1 at the start, and near 0 once some queues were revealed
)
PRICE_STATE = (
    *PRICE_SIZES,
    *SHARES_SEEN,  # as they were seen, unclipped and unfaded
    *("is_level_2", "is_level_3", "level"),
    "distance",  # from the last minute's mean best price
    "neared",  # how lately the price was at level 2 or better
    "covered",  # how lately its queue was covered
    "standing",  # the same with a long memory
    "emptied",  # how lately it was inside the spread
    "filtered",  # a Kalman filter's estimate of the queue, less the scale
    *("is_standing", "age", "age_emptied", "age_revealed", "seconds_as_best", "seen_before_break"),
    *("volume_since_seen", "volume_since_emptied"),
    *(f"{measure}_{zone}" for measure in ("volume", "seconds") for zone in ("next", "near", "far")),
    *("beyond", "just_beyond"),  # the day's deepest best price
    *("is_even", "is_five", "is_ten", "is_fifty", "is_hundred", "is_past_ten", "is_before_ten", "is_two_before_ten"),
    *(f"{neighbour}_{name}" for neighbour in ("inner", "outer") for name in ("last", "most", "revealed", "age")),
)
# The network's inputs, and then the two scales: a quick one, and a steady one for what is named shares or volume.
NETWORK_INPUTS = (*BOOK_STATE, *PRICE_STATE)
FEATURES = (*NETWORK_INPUTS, "scale", "steady_scale")
_FEATURE = np.dtype(fields(np.float32, *FEATURES))
_BLOCK_ROWS = 2048


@kernel_leaf
def _bounded(excess: float) -> float:
    return min(max(excess, -1.0), 1.5)


@kernel_leaf
def _softened(amount: float) -> np.float32:
    """log(1 + amount), in single precision because it is most of the work."""
    return np.log(np.float32(1 + amount))


@kernel_leaf
def _describe_book(memory: Memory, per_share: float, x: Record) -> None:
    book = memory.book[0]
    side = memory.sides[OWN]
    facing = memory.sides[FACING]
    scale = scale_of(book)
    x["scale"] = scale
    x["own_reveals_quick"] = side["reveals_quick"]["value"] - scale
    x["own_reveals"] = side["reveals"]["value"] - scale
    x["reveals_slow"] = book["reveals_slow"]["value"] - scale
    x["covers"] = book["covers"]["value"] - scale
    x["best_by_change"] = book["best_by_change"]["value"] - scale
    x["best_by_time"] = book["best_by_time"]["value"] - scale
    x["added"] = book["added"]["value"] - scale
    x["strangers"] = book["strangers"]["value"] - scale
    x["own_strangers"] = side["strangers"]["value"] - scale
    x["own_strangers_quick"] = side["strangers_quick"]["value"] - scale
    x["own_unseen"] = side["unseen"]["value"] - scale
    x["facing_strangers"] = facing["strangers_quick"]["value"] - scale
    x["facing_reveals"] = facing["reveals_quick"]["value"] - scale
    x["is_ask"] = book["own"] == 0
    x["moves"] = math.log1p(2 * side["moves"] * fade(side["moved_at"], book["now"], 60.0)) / 2
    x["growth"] = side["growth"]["value"]
    x["drift"] = math.asinh(side["best"] - side["price"]["value"])
    x["drift_slow"] = math.asinh(side["best"] - side["price_slow"]["value"])
    x["spread"] = _softened(max(side["best"] + facing["best"] - 1, 0))
    x["best_shares"] = _softened(side["shares"] * per_share)
    x["best_first_shares"] = _softened(known_queue(memory.queues[OWN], side["best"])["first_shares"] * per_share)
    x["best_age"] = _softened(book["now"] - side["moved_at"])
    x["facing_shares"] = _softened(facing["shares"] * per_share)
    x["filled"] = book["filled"]["value"]
    x["miss"] = book["miss"]["value"]
    x["novice"] = 1 / (1 + book["reveals_slow"]["weight"])


@kernel_leaf
def _describe_excess(queue: Record, price: int, now: float, x: Record) -> None:
    seen = fade(queue["seen_at"], now, 1500.0)
    recent = fade(queue["seen_at"], now, 60.0)
    excess = queue["excess_sum"] / (queue["excess_weight"] + 0.5)
    x["excess"] = fade(queue["excess_at"], now, 3000.0) * _bounded(excess)
    x["excess_above"] = max(x["excess"], 0.0)
    x["revealed"] = seen * _bounded(queue["revealed"])
    x["stood_above"] = seen * max(_bounded(queue["stood"]), 0.0)
    x["persisted"] = max(min(x["revealed"], x["stood_above"]), 0.0)
    x["settled"] = recent * _bounded(queue["settled"])
    x["last"] = recent * _bounded(queue["last"])
    x["round"] = (price % 5 == 0) * (1 - seen) * (1 - fade(queue["emptied_at"], now, 3000.0))
    x["rounder"] = ((price % 5 == 0) + (price % 10 == 0) + (price % 25 == 0) + (price % 50 == 0)) * (1 - seen) / 2
    x["covered"] = queue["standing"] * fade(queue["seen_at"], now, 10.0)
    x["standing"] = queue["standing"] * seen
    x["emptied"] = fade(queue["emptied_at"], now, 200.0)


@kernel_leaf
def _age(queue: Record, now: float) -> np.float32:
    return _softened(now - max(queue["seen_at"], queue["emptied_at"]))


@kernel_leaf
def _describe_history(book: Record, queue: Record, per_share: float, x: Record) -> None:
    now = book["now"]
    x["first_shares"] = _softened(queue["first_shares"] * per_share)
    x["last_shares"] = _softened(queue["last_shares"] * per_share)
    x["settled_shares"] = _softened(queue["settled_shares"] * per_share)
    x["stood_shares"] = _softened(queue["stood_shares"] * per_share)
    x["most_shares"] = _softened(queue["most_shares"] * per_share)
    x["revealed_shares"] = _softened(queue["revealed_shares"] * per_share)
    x["is_standing"] = queue["standing"]
    x["age"] = _age(queue, now)
    x["age_emptied"] = _softened(now - queue["emptied_at"])
    x["age_revealed"] = _softened(now - queue["revealed_at"])
    x["seconds_as_best"] = _softened(queue["seconds_as_best"])
    x["seen_before_break"] = queue["breaks_when_seen"] < book["breaks"]
    x["volume_since_seen"] = _softened((book["volume"] - queue["volume_when_seen"]) * per_share)
    x["volume_since_emptied"] = _softened((book["volume"] - queue["volume_when_emptied"]) * per_share)


@kernel_leaf
def _describe_zones(book: Record, side: Record, queue: Record, zone: int, per_share: float, x: Record) -> None:
    """The memory adds to a queue's zone only when the best price moves, so what has passed since is added here."""
    volume = book["volume"] - side["volume_when_moved"]
    seconds = book["now"] - side["moved_at"]
    x["volume_next"] = _softened((queue["volume_in_zone"][0] + volume * (zone == 0)) * per_share)
    x["volume_near"] = _softened((queue["volume_in_zone"][1] + volume * (zone == 1)) * per_share)
    x["volume_far"] = _softened(queue["volume_in_zone"][2] * per_share)
    x["seconds_next"] = _softened((queue["seconds_in_zone"][0] + seconds * (zone == 0)) / 10)
    x["seconds_near"] = _softened((queue["seconds_in_zone"][1] + seconds * (zone == 1)) / 10)
    x["seconds_far"] = _softened(queue["seconds_in_zone"][2] / 10)


@kernel_leaf
def _describe_digits(price: int, x: Record) -> None:
    x["is_even"] = price % 2 == 0
    x["is_five"] = price % 5 == 0
    x["is_ten"] = price % 10 == 0
    x["is_fifty"] = price % 50 == 0
    x["is_hundred"] = price % 100 == 0
    x["is_past_ten"] = price % 10 == 1
    x["is_before_ten"] = price % 10 == 9
    x["is_two_before_ten"] = price % 10 == 8


@kernel_leaf
def _describe_level(memory: Memory, distance: int, per_share: float, x: Record) -> None:
    book = memory.book[0]
    side = memory.sides[OWN]
    now = book["now"]
    price = side["best"] + distance
    queue = known_queue(memory.queues[OWN], price)
    _describe_excess(queue, price, now, x)
    _describe_history(book, queue, per_share, x)
    _describe_digits(price, x)
    x["filtered"] = size_filter.estimate(memory.filter[0], queue, price, now, scale_of(book))
    x["is_level_2"] = distance == 1
    x["is_level_3"] = distance == 2
    x["level"] = (distance - 1) / (DEEP_LEVELS - 1)
    x["distance"] = math.tanh((price - side["price"]["value"]) / 5)
    x["neared"] = 1.0 if distance == 1 else fade(queue["neared_at"], now, 300.0)
    x["beyond"] = math.asinh(price - side["deepest"])
    x["just_beyond"] = min(max(price - side["deepest"], -2), 2)

    _describe_zones(book, side, queue, zone_of(distance), per_share, x)

    inner = known_queue(memory.queues[OWN], price - 1)
    x["inner_last"] = _softened(inner["last_shares"] * per_share)
    x["inner_most"] = _softened(inner["most_shares"] * per_share)
    x["inner_revealed"] = _softened(inner["revealed_shares"] * per_share)
    x["inner_age"] = _age(inner, now)
    outer = known_queue(memory.queues[OWN], price + 1)
    x["outer_last"] = _softened(outer["last_shares"] * per_share)
    x["outer_most"] = _softened(outer["most_shares"] * per_share)
    x["outer_revealed"] = _softened(outer["revealed_shares"] * per_share)
    x["outer_age"] = _age(outer, now)


@kernel
def _follow(memory: Memory, quotes: np.ndarray, taken: int, rows: np.ndarray, out: np.ndarray) -> None:
    """Carry `memory` on from `taken` quotes, describing each of `rows` on the way."""
    book = memory.book[0]
    for wanted in range(len(rows)):
        while taken <= rows[wanted]:
            remember(memory, quotes[taken])
            taken += 1
        steady_scale = (book["reveals"]["value"] + book["reveals_slow"]["value"]) / 2
        per_share = math.exp(-steady_scale)
        _describe_book(memory, per_share, out[wanted, 0])
        out[wanted, 0]["steady_scale"] = steady_scale
        for level in range(DEEP_LEVELS):
            out[wanted, level] = out[wanted, 0]
            _describe_level(memory, level + 1, per_share, out[wanted, level])


class Describer:
    """One side's memory of a day. Sizes are counted in `size_unit`."""

    def __init__(self, side: str, size_unit: float = 1.0) -> None:
        self._memory = blank_memory(SIDES.index(side), size_unit)

    def blocks(self, quotes: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Takes the next quotes, and gives records of `FEATURES` at [row, level] for some of `rows` at a time."""
        taken = 0
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            features = np.empty((len(block), DEEP_LEVELS), _FEATURE)
            _follow(self._memory, quotes, taken, block, features)
            taken = int(block[-1]) + 1
            yield features


def as_matrix(features: np.ndarray) -> np.ndarray:
    """A view of the records, with a row for each and a column for each of `FEATURES`."""
    return features.view(np.float32).reshape(-1, len(FEATURES))

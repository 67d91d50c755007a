"""What the quotes so far say about each deep price: the features of the ladder model.

When the best price steps back it reveals a queue that was deep, and when it steps in it covers one. One pass over a
day's quote changes remembers what was seen at each price, and keeps running means of what was seen anywhere. Sizes are
logarithms, and features give them less a running mean, so that one model serves any stock and follows drift.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel, kernel_leaf
from lob_pipeline.market.clock import DAY, SECOND
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.ladder import size_filter
from lob_pipeline.recreation.ladder.running_means import MEAN, Record, count, fade, fields, hold
from lob_pipeline.recreation.windows import first_rows_since_halt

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
CONTEXT = (
    "scale",  # of recently revealed queues, on both sides
    "is_ask",
    "is_level_2",
    "level",
    "distance",  # from the last minute's mean best price
    "neared",  # how lately the price was at level 2 or better
    "moves",  # of the best price, in the last minute
    "covered",  # how lately its queue was covered
    "standing",  # the same with a long memory
    "emptied",  # how lately it was inside the spread
    "filled",  # the share of steps back that found a queue at the very next price
)
# "filtered" is a Kalman filter's estimate of the queue, less the scale. It needs no training.
FEATURES = (*PRICE_SIZES, *BOOK_SIZES, *CONTEXT, "filtered")

_OWN, _FACING = range(2)
_BLOCK_ROWS = 8192
_SURPRISE = 1.0  # the most, in log size, that one queue counts for in a mean: single huge orders are common
_NEVER = -1e6

_FEATURE = np.dtype(fields(np.float32, *FEATURES))
_QUEUE_TIMES = ("seen_at", "excess_at", "effect_at", "emptied_at", "neared_at")
# One price of one side. Its sizes are less the usual queue at the time that they were seen.
_QUEUE = np.dtype(
    fields(np.float64, "revealed", "stood", "settled", "last", "excess_sum", "excess_weight", "standing")
    + fields(np.float64, "effect", "variance_explained", *_QUEUE_TIMES)
)
# "stood" and "settled" are of the best queue, since the best price last moved.
_SIDE = np.dtype(
    fields(np.float64, "moved_at", "moves") + fields(MEAN, "stood", "settled", "price", "reveals_quick", "reveals")
)
_BOOK_MEANS = (
    *("reveals_quick", "reveals", "reveals_slow", "settled_quick", "settled", "covers"),
    *("best_by_change", "best_by_time", "added"),
)
_BOOK = np.dtype(fields(MEAN, *_BOOK_MEANS, "rush", "filled"))


class _Quotes(NamedTuple):
    seconds: np.ndarray
    prices: np.ndarray  # [row, side], in ticks above the side's lowest, signed so that deeper is higher
    slots: np.ndarray  # [row, side], where `_Memory.queues` keeps that price; the deep levels follow it
    shares: np.ndarray  # [row, side]
    sizes: np.ndarray  # their logarithms
    lowest: np.ndarray  # [side]
    is_ask: bool


class _Memory(NamedTuple):
    queues: np.ndarray  # [side, slot]
    sides: np.ndarray
    book: np.ndarray  # of one element
    filter: np.ndarray  # of one element


@kernel_leaf
def _scale(book: Record) -> float:
    return (book["reveals_quick"]["value"] + book["reveals"]["value"]) / 2


@kernel_leaf
def _usual_queue(book: Record) -> float:
    return (2 * _scale(book) + book["settled_quick"]["value"] + book["settled"]["value"]) / 4


@kernel_leaf
def _observe(queue: Record, excess: float, weight: float, now: float) -> None:
    keep = 1 - 0.6 * weight
    queue["excess_sum"] = keep * queue["excess_sum"] + weight * excess
    queue["excess_weight"] = keep * queue["excess_weight"] + weight
    queue["excess_at"] = now


@kernel_leaf
def _cover(book: Record, side: Record, queue: Record, size: float, now: float) -> float:
    """Returns the weight of the news: a queue that was the best for only a moment says little."""
    weight = 1 - fade(side["moved_at"], now, 2.0)
    usual = _usual_queue(book)
    settled = side["settled"]["value"]
    # Orders rush in during the milliseconds before a cover and leave just after, so the settled size is the deep one.
    count(book["rush"], size - settled, weight, 40.0, _SURPRISE)
    queue["stood"] = side["stood"]["value"] - usual
    queue["settled"] = settled - usual
    queue["last"] = size - book["rush"]["value"] - usual
    queue["standing"] = 1.0
    _observe(queue, settled - usual, weight, now)
    count(book["settled_quick"], settled, weight, 4.0, _SURPRISE)
    count(book["settled"], settled, weight, 12.0, _SURPRISE)
    count(book["covers"], size, weight, 80.0, _SURPRISE)
    return weight


@kernel_leaf
def _reveal(book: Record, side: Record, queue: Record, size: float, now: float) -> float:
    """Returns the weight of the news: a queue covered, or born, a moment ago has had no time to become a deep one."""
    weight = (1 - fade(queue["seen_at"], now, 5.0)) * (1 - fade(queue["emptied_at"], now, 20.0))
    queue["revealed"] = size - _usual_queue(book)
    _observe(queue, queue["revealed"], weight, now)
    count(side["reveals_quick"], size, weight, 2.0, _SURPRISE)
    count(side["reveals"], size, weight, 20.0, _SURPRISE)
    count(book["reveals_quick"], size, weight, 4.0, _SURPRISE)
    count(book["reveals"], size, weight, 12.0, _SURPRISE)
    count(book["reveals_slow"], size, weight, 80.0, _SURPRISE)
    return weight


@kernel_leaf
def _filter_move(quotes: _Quotes, memory: _Memory, row: int, which: int, weight: float) -> None:
    is_cover = quotes.prices[row, which] < quotes.prices[row - 1, which]
    deeper_row = row - 1 if is_cover else row
    ticks = quotes.prices[deeper_row, which] + quotes.lowest[which]
    queue = memory.queues[which, quotes.slots[deeper_row, which]]
    size = memory.sides[which]["settled"]["value"] if is_cover else quotes.sizes[row, which]
    size_filter.learn(memory.filter[0], queue, which == _OWN, ticks, quotes.seconds[row], is_cover, size, weight)


@kernel_leaf
def _empty(queue: Record, now: float) -> None:
    queue["revealed"] = queue["stood"] = queue["settled"] = queue["last"] = 0.0
    queue["excess_sum"] = queue["excess_weight"] = queue["standing"] = 0.0
    queue["effect"] = queue["variance_explained"] = 0.0
    queue["emptied_at"] = queue["neared_at"] = now


@kernel_leaf
def _move(quotes: _Quotes, memory: _Memory, row: int, which: int) -> None:
    book = memory.book[0]
    side = memory.sides[which]
    queues = memory.queues[which]
    now = quotes.seconds[row]
    left = quotes.slots[row - 1, which]
    best = quotes.slots[row, which]
    size = quotes.sizes[row, which]
    if best < left:
        weight = _cover(book, side, queues[left], quotes.sizes[row - 1, which], now)
    else:
        weight = _reveal(book, side, queues[best], size, now)
        count(book["filled"], 1.0 if best == left + 1 else 0.0, 1.0, 100.0, np.inf)
    if weight > 0:
        _filter_move(quotes, memory, row, which, weight)
    for slot in range(min(left, best), max(left, best)):
        _empty(queues[slot], now)
    queues[left]["seen_at"] = queues[left]["neared_at"] = queues[left + 1]["neared_at"] = now
    side["moves"] = side["moves"] * fade(side["moved_at"], now, 60.0) + weight
    side["moved_at"] = now
    side["stood"]["value"] = side["settled"]["value"] = size
    side["stood"]["weight"] = side["settled"]["weight"] = 0.0


@kernel_leaf
def _advance(quotes: _Quotes, memory: _Memory, row: int) -> None:
    book = memory.book[0]
    shares = quotes.shares
    sizes = quotes.sizes
    prices = quotes.prices
    before = row - 1
    elapsed = quotes.seconds[row] - quotes.seconds[before]
    hold(book["best_by_time"], (sizes[before, _OWN] + sizes[before, _FACING]) / 2, elapsed, 600.0)
    # A trade that comes as a row of its own, beside the quote that it left, is not a second change.
    if shares[row, _OWN] != shares[before, _OWN] or shares[row, _FACING] != shares[before, _FACING]:
        count(book["best_by_change"], math.log((shares[row, _OWN] + shares[row, _FACING]) / 2), 1.0, 5000.0, np.inf)
    for which in (_OWN, _FACING):
        side = memory.sides[which]
        hold(side["settled"], sizes[before, which], elapsed, 0.1)
        hold(side["stood"], sizes[before, which], elapsed, 30.0)
        hold(side["price"], prices[before, which], elapsed, 60.0)
        if prices[row, which] != prices[before, which]:
            _move(quotes, memory, row, which)
        elif shares[row, which] > shares[before, which]:
            count(book["added"], math.log(shares[row, which] - shares[before, which]), 1.0, 3000.0, np.inf)


@kernel_leaf
def _bounded(excess: float) -> float:
    return min(max(excess, -1.0), 1.5)


@kernel_leaf
def _describe_queue(queue: Record, ticks: int, now: float, x: Record) -> None:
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
    x["round"] = (ticks % 5 == 0) * (1 - seen) * (1 - fade(queue["emptied_at"], now, 3000.0))
    x["rounder"] = ((ticks % 5 == 0) + (ticks % 10 == 0) + (ticks % 25 == 0) + (ticks % 50 == 0)) * (1 - seen) / 2
    x["covered"] = queue["standing"] * fade(queue["seen_at"], now, 10.0)
    x["standing"] = queue["standing"] * seen
    x["emptied"] = fade(queue["emptied_at"], now, 200.0)


@kernel_leaf
def _describe(quotes: _Quotes, memory: _Memory, row: int, levels: np.ndarray) -> None:
    book = memory.book[0]
    state = memory.filter[0]
    side = memory.sides[_OWN]
    now = quotes.seconds[row]
    scale = _scale(book)
    moves = math.log1p(2 * side["moves"] * fade(side["moved_at"], now, 60.0)) / 2
    for level in range(DEEP_LEVELS):
        x = levels[level]
        price = quotes.prices[row, _OWN] + level + 1
        queue = memory.queues[_OWN, quotes.slots[row, _OWN] + level + 1]
        ticks = price + quotes.lowest[_OWN]
        _describe_queue(queue, ticks, now, x)
        x["filtered"] = size_filter.estimate(state, queue, ticks, now, scale)
        x["own_reveals_quick"] = side["reveals_quick"]["value"] - scale
        x["own_reveals"] = side["reveals"]["value"] - scale
        x["reveals_slow"] = book["reveals_slow"]["value"] - scale
        x["covers"] = book["covers"]["value"] - scale
        x["best_by_change"] = book["best_by_change"]["value"] - scale
        x["best_by_time"] = book["best_by_time"]["value"] - scale
        x["added"] = book["added"]["value"] - scale
        x["scale"] = scale
        x["moves"] = moves
        x["filled"] = book["filled"]["value"]
        x["is_ask"] = quotes.is_ask
        x["is_level_2"] = level == 0
        x["level"] = level / (DEEP_LEVELS - 1)
        x["distance"] = math.tanh((price - side["price"]["value"]) / 5)
        x["neared"] = 1.0 if level == 0 else fade(queue["neared_at"], now, 300.0)


@kernel
def _remember(quotes: _Quotes, memory: _Memory, known_to: int, rows: np.ndarray, out: np.ndarray) -> None:
    """Carry `memory` on from the row `known_to`, describing each of `rows` on the way."""
    for wanted in range(len(rows)):
        while known_to < rows[wanted]:
            known_to += 1
            _advance(quotes, memory, known_to)
        _describe(quotes, memory, known_to, out[wanted])


def _slots(best: np.ndarray) -> np.ndarray:
    """Each row's rank among the prices that are ever the best or one of its deep levels.

    Only those prices get a queue, so that memory does not grow with the distance between them.
    """
    moves = np.flatnonzero(np.append(True, best[1:] != best[:-1]))
    remembered = np.unique(np.unique(best[moves])[:, None] + np.arange(DEEP_LEVELS + 1))
    return np.searchsorted(remembered, best[moves]).repeat(np.diff(moves, append=len(best)))


def _quotes(taq: Taq, side: str, size_unit: float) -> _Quotes:
    own = taq.quotes(side)
    facing = taq.quotes("bid" if side == "ask" else "ask")
    prices = np.column_stack([own[0], facing[0]])
    shares = np.column_stack([own[1], facing[1]]) / size_unit
    lowest = prices.min(axis=0)
    slots = np.column_stack([_slots(own[0]), _slots(facing[0])])
    # The memory starts with times of 0 and `_NEVER`, so an evening session must not come before them.
    seconds = (taq.time_ns - min(taq.time_ns[0] // DAY, 0) * DAY) / SECOND
    return _Quotes(seconds, prices - lowest, slots, shares, np.log(shares), lowest, side == "ask")


def _first_memory(quotes: _Quotes) -> _Memory:
    queues = np.zeros((2, quotes.slots.max() + DEEP_LEVELS + 1), _QUEUE)
    sides = np.zeros(2, _SIDE)
    book = np.zeros(1, _BOOK)
    for name in _QUEUE_TIMES:
        queues[name] = _NEVER
    for mean in (sides["reveals_quick"], sides["reveals"], *(book[name] for name in _BOOK_MEANS)):
        mean["value"] = quotes.sizes[0].mean()
    sides["stood"]["value"] = sides["settled"]["value"] = quotes.sizes[0]
    sides["price"]["value"] = quotes.prices[0]
    sides["moved_at"] = quotes.seconds[0]
    book["filled"] = (1.0, 10.0)  # a dense book, until some steps have shown otherwise
    return _Memory(queues, sides, book, size_filter.first_state(quotes.sizes[0].mean()))


def feature_blocks(taq: Taq, side: str, rows: np.ndarray, size_unit: float = 1.0) -> Iterator[np.ndarray]:
    """Records of `FEATURES` at [row, level], for some of the ascending `rows` at a time.

    Sizes are counted in `size_unit`. A halt or break clears the memory.
    """
    starts = first_rows_since_halt(taq.run)[rows]
    for start in np.unique(starts):
        within = rows[starts == start] - start
        quotes = _quotes(taq.select(slice(start, start + within[-1] + 1)), side, size_unit)
        memory = _first_memory(quotes)
        known_to = 0
        for block in np.split(within, range(_BLOCK_ROWS, len(within), _BLOCK_ROWS)):
            features = np.empty((len(block), DEEP_LEVELS), _FEATURE)
            _remember(quotes, memory, known_to, block, features)
            known_to = int(block[-1])
            yield features

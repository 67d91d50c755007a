"""What the quotes so far say about each deep price.

When the best price steps back it reveals a queue that was deep, and when it steps in it covers one. The memory takes
one quote at a time, notes what was seen at each price, and keeps running means of what was seen anywhere. Sizes are
logarithms unless their name says shares. It is kept for one side, its own, and watches the facing side too.
"""

import math
from typing import NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel_leaf
from lob_pipeline.market.clock import SECOND
from lob_pipeline.recreation.ladder import size_filter
from lob_pipeline.recreation.ladder.running_means import MEAN, Record, count, fade, fields, hold

OWN, FACING = range(2)
_PRICES = 1024  # remembered on each side; a price displaces the one this many ticks away
_SURPRISE = 1.0  # the most, in log size, that one queue counts for in a mean: single huge orders are common
_NEVER = -1e6
# A longer silence is a break or a halt. Orders stay in the book meanwhile, so the memory's clock nearly stops.
_BREAK_SECONDS = 300.0
_SECONDS_OF_A_BREAK = 30.0
ZONES = (1, 4, 15)  # the farthest distance from the best price, in ticks, of each zone in which orders gather

_QUEUE_TIMES = ("seen_at", "excess_at", "effect_at", "emptied_at", "neared_at", "revealed_at")
# What was seen of the queue since its price was last emptied.
SHARES_SEEN = ("first_shares", "last_shares", "settled_shares", "stood_shares", "most_shares", "revealed_shares")
_QUEUE = np.dtype(
    fields(np.int64, "price")
    # These four are less the usual queue at the time that they were seen.
    + fields(np.float64, "revealed", "stood", "settled", "last")
    + fields(np.float64, "excess_sum", "excess_weight", "standing", "effect", "variance_explained", *_QUEUE_TIMES)
    + fields(np.float64, *SHARES_SEEN, "seconds_as_best", "breaks_when_seen", "volume_when_seen", "volume_when_emptied")
    # What has passed since it was seen, while it lay in each zone.
    + fields((np.float64, (len(ZONES),)), "volume_in_zone", "seconds_in_zone")
)
# "stood" and "settled" are of the best queue, since the best price last moved.
_SIDE = np.dtype(
    fields(np.int64, "best", "deepest")
    + fields(np.float64, "shares", "size", "moved_at", "moves", "volume_when_moved")
    + fields(MEAN, "stood", "settled", "price", "price_slow", "reveals_quick", "reveals", "growth")
    + fields(MEAN, "strangers_quick", "strangers", "unseen")
)
_BOOK_MEANS = (
    *("reveals_quick", "reveals", "reveals_slow", "settled_quick", "settled", "covers"),
    *("best_by_change", "best_by_time", "added", "strangers"),
)
_BOOK = np.dtype(
    fields(np.int64, "own", "quotes", "time_ns")
    + fields(np.float64, "size_unit", "now", "breaks", "volume", "volume_now")
    + fields(MEAN, *_BOOK_MEANS, "rush", "filled", "miss")
)


class Memory(NamedTuple):
    queues: np.ndarray  # [side, slot]; the last slot stays blank, and stands for any price that is not remembered
    sides: np.ndarray
    book: np.ndarray  # of one element
    filter: np.ndarray  # of one element


def blank_memory(own: int, size_unit: float) -> Memory:
    """`own` is 0 for the ask side and 1 for the bid side. Sizes will be counted in `size_unit`."""
    queues = np.zeros((2, _PRICES + 1), _QUEUE)
    for name in _QUEUE_TIMES:
        queues[name] = _NEVER
    book = np.zeros(1, _BOOK)
    book["own"] = own
    book["size_unit"] = size_unit
    book["filled"] = (1.0, 10.0)  # a dense book, until some steps have shown otherwise
    book["miss"] = (0.4, 5.0)
    return Memory(queues, np.zeros(2, _SIDE), book, size_filter.first_state())


@kernel_leaf
def known_queue(queues: np.ndarray, price: int) -> Record:
    queue = queues[price % _PRICES]
    return queue if queue["price"] == price else queues[_PRICES]


@kernel_leaf
def _own_queue(queues: np.ndarray, price: int) -> Record:
    """As `known_queue`, for writing."""
    slot = price % _PRICES
    if queues[slot]["price"] != price:
        queues[slot] = queues[_PRICES]
        queues[slot]["price"] = price
    return queues[slot]


@kernel_leaf
def scale_of(book: Record) -> float:
    """The size of recently revealed queues, on both sides."""
    return (book["reveals_quick"]["value"] + book["reveals"]["value"]) / 2


@kernel_leaf
def _usual_queue(book: Record) -> float:
    return (2 * scale_of(book) + book["settled_quick"]["value"] + book["settled"]["value"]) / 4


@kernel_leaf
def zone_of(distance: int) -> int:
    return (distance > ZONES[0]) + (distance > ZONES[1])


@kernel_leaf
def _observe(queue: Record, excess: float, weight: float, now: float) -> None:
    keep = 1 - 0.6 * weight
    queue["excess_sum"] = keep * queue["excess_sum"] + weight * excess
    queue["excess_weight"] = keep * queue["excess_weight"] + weight
    queue["excess_at"] = now


@kernel_leaf
def _cover(book: Record, side: Record, queue: Record) -> float:
    """Returns the weight of the news: a queue that was the best for only a moment says little."""
    weight = 1 - fade(side["moved_at"], book["now"], 2.0)
    usual = _usual_queue(book)
    settled = side["settled"]["value"]
    # Orders rush in during the milliseconds before a cover and leave just after, so the settled size is the deep one.
    count(book["rush"], side["size"] - settled, weight, 40.0, _SURPRISE)
    queue["stood"] = side["stood"]["value"] - usual
    queue["settled"] = settled - usual
    queue["last"] = side["size"] - book["rush"]["value"] - usual
    queue["standing"] = 1.0
    queue["settled_shares"] = math.exp(settled)
    queue["stood_shares"] = math.exp(side["stood"]["value"])
    queue["seconds_as_best"] += book["now"] - side["moved_at"]
    _observe(queue, settled - usual, weight, book["now"])
    count(book["settled_quick"], settled, weight, 4.0, _SURPRISE)
    count(book["settled"], settled, weight, 12.0, _SURPRISE)
    count(book["covers"], side["size"], weight, 80.0, _SURPRISE)
    return weight


@kernel_leaf
def _reveal(book: Record, side: Record, queue: Record, shares: float) -> float:
    """Returns the weight of the news: a queue covered, or born, a moment ago has had no time to become a deep one."""
    now = book["now"]
    size = math.log(shares)
    weight = (1 - fade(queue["seen_at"], now, 5.0)) * (1 - fade(queue["emptied_at"], now, 20.0))
    queue["revealed"] = size - _usual_queue(book)
    _observe(queue, queue["revealed"], weight, now)
    count(side["reveals_quick"], size, weight, 2.0, _SURPRISE)
    count(side["reveals"], size, weight, 20.0, _SURPRISE)
    count(book["reveals_quick"], size, weight, 4.0, _SURPRISE)
    count(book["reveals"], size, weight, 12.0, _SURPRISE)
    count(book["reveals_slow"], size, weight, 80.0, _SURPRISE)

    # A stranger is a price that has long been out of sight. Such prices tell most about those never seen.
    unseen_since = max(queue["seen_at"], queue["emptied_at"])
    strangeness = 1 - fade(unseen_since, now, 300.0)
    count(side["strangers_quick"], size, strangeness, 3.0, _SURPRISE)
    count(side["strangers"], size, strangeness, 12.0, _SURPRISE)
    count(side["unseen"], size, 1.0 if unseen_since == _NEVER else 0.0, 6.0, _SURPRISE)
    count(book["strangers"], size, strangeness, 20.0, _SURPRISE)
    if queue["standing"]:
        growth = (shares - queue["last_shares"]) / math.exp(scale_of(book))
        count(side["growth"], growth, 1 - fade(unseen_since, now, 30.0), 10.0, _SURPRISE)
    if now - unseen_since > 5.0:
        queue["revealed_shares"] = shares
        queue["revealed_at"] = now
    return weight


@kernel_leaf
def _lose_sight(book: Record, queue: Record) -> None:
    queue["neared_at"] = book["now"]
    queue["breaks_when_seen"] = book["breaks"]
    queue["volume_when_seen"] = book["volume"]
    for zone in range(len(ZONES)):
        queue["volume_in_zone"][zone] = queue["seconds_in_zone"][zone] = 0.0


@kernel_leaf
def _empty(book: Record, queue: Record) -> None:
    queue["revealed"] = queue["stood"] = queue["settled"] = queue["last"] = 0.0
    queue["excess_sum"] = queue["excess_weight"] = queue["standing"] = 0.0
    queue["effect"] = queue["variance_explained"] = queue["seconds_as_best"] = 0.0
    queue["first_shares"] = queue["last_shares"] = queue["settled_shares"] = 0.0
    queue["stood_shares"] = queue["most_shares"] = queue["revealed_shares"] = 0.0
    queue["emptied_at"] = book["now"]
    queue["volume_when_emptied"] = book["volume"]
    _lose_sight(book, queue)


@kernel_leaf
def _start_best(book: Record, side: Record, queue: Record, shares: float) -> None:
    side["best"] = queue["price"]
    side["deepest"] = max(side["deepest"], queue["price"])
    side["moved_at"] = book["now"]
    side["volume_when_moved"] = book["volume"]
    side["stood"]["value"] = side["settled"]["value"] = math.log(shares)
    side["stood"]["weight"] = side["settled"]["weight"] = 0.0
    queue["first_shares"] = shares


@kernel_leaf
def _move(memory: Memory, which: int, best: int, shares: float) -> None:
    book = memory.book[0]
    side = memory.sides[which]
    queues = memory.queues[which]
    now = book["now"]
    left = side["best"]
    for distance in range(1, ZONES[-1] + 1):
        deep = _own_queue(queues, left + distance)
        deep["volume_in_zone"][zone_of(distance)] += book["volume"] - side["volume_when_moved"]
        deep["seconds_in_zone"][zone_of(distance)] += now - side["moved_at"]

    is_cover = best < left
    seen = _own_queue(queues, max(left, best))
    if is_cover:
        weight = _cover(book, side, seen)
        size = side["settled"]["value"]
    else:
        weight = _reveal(book, side, seen, shares)
        size = math.log(shares)
        count(book["filled"], 1.0 if best == left + 1 else 0.0, 1.0, 100.0, np.inf)
    if weight > 0:
        miss = size_filter.learn(memory.filter[0], seen, which == OWN, seen["price"], now, is_cover, size, weight)
        count(book["miss"], abs(miss), 0.0 if is_cover else weight, 60.0, _SURPRISE)

    for price in range(max(min(left, best), best - _PRICES // 2), min(max(left, best), best + _PRICES // 2)):
        _empty(book, _own_queue(queues, price))
    if abs(best - left) < _PRICES // 2:
        _lose_sight(book, _own_queue(queues, left))
        _own_queue(queues, left)["seen_at"] = _own_queue(queues, left + 1)["neared_at"] = now
    side["moves"] = side["moves"] * fade(side["moved_at"], now, 60.0) + weight
    _start_best(book, side, _own_queue(queues, best), shares)


@kernel_leaf
def _begin(memory: Memory, prices: tuple[int, int], shares: tuple[float, float]) -> None:
    """Until queues are revealed, the best sizes stand in for them."""
    book = memory.book[0]
    size = (math.log(shares[OWN]) + math.log(shares[FACING])) / 2
    book["reveals_quick"]["value"] = book["reveals"]["value"] = book["reveals_slow"]["value"] = size
    book["settled_quick"]["value"] = book["settled"]["value"] = book["covers"]["value"] = size
    book["best_by_change"]["value"] = book["best_by_time"]["value"] = book["added"]["value"] = size
    book["strangers"]["value"] = size
    size_filter.begin(memory.filter[0], size)
    for which in (OWN, FACING):
        side = memory.sides[which]
        side["reveals_quick"]["value"] = side["reveals"]["value"] = size
        side["strangers_quick"]["value"] = side["strangers"]["value"] = side["unseen"]["value"] = size
        side["price"]["value"] = side["price_slow"]["value"] = side["deepest"] = prices[which]
        side["shares"] = shares[which]
        side["size"] = math.log(shares[which])
        _start_best(book, side, _own_queue(memory.queues[which], prices[which]), shares[which])


@kernel_leaf
def _pass_time(memory: Memory, time_ns: int) -> None:
    book = memory.book[0]
    elapsed = (time_ns - book["time_ns"]) / SECOND
    if elapsed > _BREAK_SECONDS:
        elapsed = _SECONDS_OF_A_BREAK
        book["breaks"] += 1
    book["now"] += elapsed
    # Trades count only once their timestamp is over, so their order among that timestamp's quotes does not matter.
    book["volume"] += book["volume_now"] / book["size_unit"]
    book["volume_now"] = 0.0
    hold(book["best_by_time"], (memory.sides[OWN]["size"] + memory.sides[FACING]["size"]) / 2, elapsed, 600.0)
    for side in memory.sides:
        hold(side["settled"], side["size"], elapsed, 0.1)
        hold(side["stood"], side["size"], elapsed, 30.0)
        hold(side["price"], side["best"], elapsed, 60.0)
        hold(side["price_slow"], side["best"], elapsed, 1000.0)


@kernel_leaf
def remember(memory: Memory, quote: Record) -> None:
    """Take the next `following.QUOTE`."""
    book = memory.book[0]
    own = book["own"]
    prices = (quote["prices"][own], quote["prices"][1 - own])
    shares = (quote["sizes"][own] / book["size_unit"], quote["sizes"][1 - own] / book["size_unit"])
    if not book["quotes"]:
        _begin(memory, prices, shares)
    elif quote["time_ns"] > book["time_ns"]:
        _pass_time(memory, quote["time_ns"])
    book["quotes"] += 1
    book["time_ns"] = quote["time_ns"]
    book["volume_now"] += quote["traded"]

    # A trade that comes as a row of its own, beside the quote that it left, is not a second change.
    if shares[OWN] != memory.sides[OWN]["shares"] or shares[FACING] != memory.sides[FACING]["shares"]:
        count(book["best_by_change"], math.log((shares[OWN] + shares[FACING]) / 2), 1.0, 5000.0, np.inf)
    for which in (OWN, FACING):
        side = memory.sides[which]
        if prices[which] != side["best"]:
            _move(memory, which, prices[which], shares[which])
        elif shares[which] > side["shares"]:
            count(book["added"], math.log(shares[which] - side["shares"]), 1.0, 3000.0, np.inf)
        if shares[which] != side["shares"]:
            side["shares"] = shares[which]
            side["size"] = math.log(shares[which])
        queue = _own_queue(memory.queues[which], prices[which])
        queue["last_shares"] = shares[which]
        queue["most_shares"] = max(queue["most_shares"], shares[which])

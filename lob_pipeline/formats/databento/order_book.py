"""The resting orders of one book, and their total size at each price, in arrays that compiled code can change.

Orders are in a hash table and prices in a sorted list, so memory follows the number of orders, and not their prices.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from lob_pipeline.compiled import kernel_inline, kernel_leaf
from lob_pipeline.market.schema import EMPTY_PRICE, TICK_LEVELS

# A slot is free if its size is 0. `filled` has traded, at `fill_price`, but is not yet taken from the size.
ORDER = np.dtype([(name, np.int64) for name in ("id", "price", "size", "direction", "filled", "fill_price")])
# `rank` is the price times the direction, so that on either side a better price ranks higher.
LEVEL = np.dtype([("rank", np.int64), ("size", np.int64)])
_ASKS = 0
_BIDS = 1
_ORDERS = 2
_FEWEST_SLOTS = 16
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: multiplying by it spreads neighbouring ids


class OrderBook(NamedTuple):
    orders: np.ndarray  # open addressing; the length is a power of two
    # A row for the asks and one for the bids, each with its best price last, where changes are cheap.
    levels: np.ndarray
    counts: np.ndarray  # of ask levels, bid levels and orders

    @classmethod
    def empty(cls, slots: int = _FEWEST_SLOTS) -> OrderBook:
        return cls(np.zeros(slots, ORDER), np.zeros((2, slots // 2), LEVEL), np.zeros(3, np.int64))

    def doubled(self) -> OrderBook:
        larger = OrderBook.empty(2 * len(self.orders))
        larger.levels[:, : self.levels.shape[1]] = self.levels
        larger.counts[:] = self.counts
        _copy_orders(self.orders, larger.orders)
        return larger

    def scale_prices(self, factor: int) -> None:
        self.orders["price"] *= factor
        self.levels["rank"] *= factor


@kernel_inline
def is_full(book: OrderBook) -> bool:
    """Ask before each change. Half the slots stay free, which keeps searches short."""
    return 2 * (book.counts[_ORDERS] + 2) > len(book.orders)


@kernel_inline
def _home(orders: np.ndarray, order_id: int) -> int:
    return int64(uint64(order_id) * _SCATTER >> uint64(32)) & (len(orders) - 1)


@kernel_inline
def slot_of(orders: np.ndarray, order_id: int) -> int:
    """Where the order is, or else the free slot that it would take."""
    slot = _home(orders, order_id)
    while orders[slot].size and orders[slot].id != order_id:
        slot = (slot + 1) & (len(orders) - 1)
    return slot


@kernel_leaf
def _copy_orders(source: np.ndarray, target: np.ndarray) -> None:
    for slot in range(len(source)):
        if source[slot].size:
            target[slot_of(target, source[slot].id)] = source[slot]


@kernel_inline
def _free(orders: np.ndarray, gap: int) -> None:
    """A search stops at the first free slot, so any order that had to pass this one moves back into it."""
    mask = len(orders) - 1
    slot = (gap + 1) & mask
    while orders[slot].size:
        if (slot - _home(orders, orders[slot].id)) & mask >= (slot - gap) & mask:
            orders[gap] = orders[slot]
            gap = slot
        slot = (slot + 1) & mask
    orders[gap].size = 0
    orders[gap].filled = 0


@kernel_inline
def _change_level(book: OrderBook, direction: int, price: int, change: int) -> None:
    side = _BIDS if direction > 0 else _ASKS
    levels = book.levels[side]
    count = book.counts[side]
    rank = price * direction
    # Most changes are near the best price, so the search starts there with strides that double, and then bisects.
    high = count
    stride = 1
    while high - stride >= 0 and levels[high - stride].rank >= rank:
        high -= stride
        stride *= 2
    at = max(high - stride + 1, 0)
    while at < high:
        middle = (at + high) // 2
        if levels[middle].rank < rank:
            at = middle + 1
        else:
            high = middle
    if at == count or levels[at].rank != rank:
        for later in range(count, at, -1):
            levels[later] = levels[later - 1]
        levels[at].rank = rank
        levels[at].size = change
        book.counts[side] += 1
    elif levels[at].size + change:
        levels[at].size += change
    else:
        for later in range(at + 1, count):
            levels[later - 1] = levels[later]
        book.counts[side] -= 1


@kernel_inline
def set_order(book: OrderBook, slot: int, order_id: int, direction: int, price: int, size: int) -> None:
    """Add, change or, with a size of 0, remove the order at `slot_of` its id."""
    order = book.orders[slot]
    if size:
        _change_level(book, direction, price, size)
        book.counts[_ORDERS] += 1
    if order.size:
        _change_level(book, order.direction, order.price, -order.size)
        book.counts[_ORDERS] -= 1
    order.id = order_id
    order.direction = direction
    order.price = price
    order.size = size
    order.filled = 0
    if not size:
        _free(book.orders, slot)


@kernel_inline
def clear(book: OrderBook) -> None:
    if book.counts[_ORDERS]:
        for slot in range(len(book.orders)):
            book.orders[slot].size = 0
            book.orders[slot].filled = 0
    for count in range(len(book.counts)):
        book.counts[count] = 0


@kernel_inline
def set_best(book: OrderBook, direction: int, price: int, size: int) -> None:
    """Replace a whole side with one level, or with none if the size is 0."""
    if book.counts[_ORDERS]:  # a later cancel would be taken from a level that is gone
        clear(book)
    book.counts[_BIDS if direction > 0 else _ASKS] = 0
    if size:
        _change_level(book, direction, price, size)


@kernel_inline
def is_crossed_or_locked(book: OrderBook) -> bool:
    asks = book.counts[_ASKS]
    bids = book.counts[_BIDS]
    return asks > 0 and bids > 0 and book.levels[_BIDS, bids - 1].rank >= -book.levels[_ASKS, asks - 1].rank


@kernel_inline
def write_levels(book: OrderBook, columns: np.ndarray, row: int) -> None:
    """`columns` are in the order of `book_columns`. An unsigned index spares Numba's check for a negative one."""
    for side in (_ASKS, _BIDS):
        direction = 1 if side == _BIDS else -1
        count = book.counts[side]
        shown = min(count, TICK_LEVELS)
        for depth in range(shown):
            level = book.levels[side, uint64(count - 1 - depth)]
            columns[uint64(4 * depth + 2 * side), uint64(row)] = level.rank * direction
            columns[uint64(4 * depth + 2 * side + 1), uint64(row)] = level.size
        for depth in range(shown, TICK_LEVELS):
            columns[4 * depth + 2 * side, row] = -direction * EMPTY_PRICE
            columns[4 * depth + 2 * side + 1, row] = 0

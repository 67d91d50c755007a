"""The compiled loop that turns order-by-order records into neutral events, each with the book after it.

Databento reports one execution three times: a trade, a fill of each order that it hit, and then a cancel or modify
that takes the filled size off the book. Only the last changes the book, so that is where the execution is written.
"""

import enum
from typing import Any, NamedTuple

import numpy as np
from numba import int64

from lob_pipeline.compiled import kernel_inline, kernel_leaf
from lob_pipeline.formats.databento import order_book
from lob_pipeline.formats.databento.order_book import OrderBook
from lob_pipeline.formats.databento.records import (
    ADD,
    AFTER_GAP,
    ASK,
    BID,
    CANCEL,
    CLEAR,
    END_OF_EVENT,
    FILL,
    MODIFY,
    NO_ACTION,
    NO_PRICE,
    SNAPSHOT,
    TOP_OF_BOOK,
    TRADE,
)
from lob_pipeline.market.schema import Event


class Drop(enum.IntEnum):
    """Why a record is left out."""

    UNKNOWN_ORDER = 1
    UNKNOWN_ACTION = 2
    UNKNOWN_SIDE = 3
    NO_PRICE = 4
    NO_SIZE = 5


STATE = np.dtype(
    [
        ("time_ns", np.int64),  # of the record at hand
        ("records", np.int64),  # done before this call
        ("event_start", np.int64),  # the first record of the event at hand
        ("rows", np.int64),  # written so far
        ("rows_with_book", np.int64),
        ("is_whole", np.bool_),  # every resting order is known
        ("was_partial", np.bool_),  # some row was written while that was not so
        ("is_top_only", np.bool_),  # the venue publishes its best quotes, and no orders
        ("has_fills", np.bool_),  # in the event at hand
        ("has_traded", np.bool_),  # since the book was last written
    ],
    align=True,
)


class Output(NamedTuple):
    state: np.ndarray  # one `STATE`, which lasts from one call of `replay` to the next
    events: np.ndarray  # shaped [`MESSAGE_COLUMNS`, `most_rows`]
    levels: np.ndarray  # shaped [`book_columns`, `most_rows`]
    drops: np.ndarray  # for each record, a `Drop` or 0


def most_rows(records: np.ndarray) -> int:
    """A record can delete an order and add it again, and a fill can execute it, show more of it, and execute that."""
    return 2 * len(records) + 3 * int(np.count_nonzero(records["action"] == FILL))


@kernel_leaf
def replay(book: OrderBook, records: Any, time_ns: Any, prices: Any, ends_event: Any, out: Output) -> bool:
    """Returns False if the book became full: call again with a larger one, and it carries on.

    `prices` stand in for those of the records, in the book's own unit.
    """
    state = out.state[0]
    for at in range(state.records, len(records)):
        if order_book.is_full(book):
            state.records = at
            return False
        record = records[at]
        state.time_ns = time_ns[at]
        if record.flags & SNAPSHOT:
            if at == state.event_start:  # with or without a clear, which older files lack
                _start_afresh(book, out)
            _load_snapshot(book, record, prices[at])
        elif record.action == TRADE:
            state.has_fills |= _trade(book, records, prices, at, out)
        else:
            out.drops[at] = _apply(book, record, prices[at], out)
        if record.flags & AFTER_GAP and not state.is_top_only:
            state.is_whole = False
            state.was_partial = True
        if ends_event[at]:
            if state.has_fills:
                _settle_fills(book, records, state.event_start, at + 1, out)
            state.event_start = at + 1
            state.has_fills = False
        # Within an event the book can be half changed, so its rows wait for the book at its end. A trade does not
        # wait, since its snapshot is the book that it left.
        is_settled = ends_event[at]
        if not is_settled and not record.flags & SNAPSHOT:
            is_settled = record.flags & END_OF_EVENT != 0 or time_ns[at + 1] > time_ns[at]
        if is_settled or (state.has_traded and not order_book.is_crossed_or_locked(book)):
            for row in range(state.rows_with_book, state.rows):
                order_book.write_levels(book, out.levels, row)
            state.rows_with_book = state.rows
            state.has_traded = False
    return True


@kernel_inline
def _direction(side: int) -> int:
    return 1 if side == BID else -1 if side == ASK else 0


@kernel_inline
def _write(out: Output, event: int, order_id: int, size: int, price: int, direction: int) -> None:
    state = out.state[0]
    for column, value in enumerate((state.time_ns, int64(event), order_id, size, price, direction)):
        out.events[column, state.rows] = value
    state.rows += 1


@kernel_inline
def _write_update(out: Output) -> None:
    nothing = int64(0)
    _write(out, Event.BOOK_UPDATE.value, nothing, nothing, nothing, nothing)


@kernel_inline
def _start_afresh(book: OrderBook, out: Output) -> None:
    order_book.clear(book)
    out.state[0].is_whole = True
    _write_update(out)


@kernel_inline
def _load_snapshot(book: OrderBook, record: Any, price: int) -> None:
    """A snapshot is one row. As adds, its orders would seem to have just joined their queues."""
    direction = _direction(record.side)
    if record.action == CLEAR:
        order_book.clear(book)
    elif record.action == ADD and direction and price != NO_PRICE:
        if record.flags & TOP_OF_BOOK:
            order_book.set_best(book, direction, price, int64(record.size))
        else:
            order_id = int64(record.order_id)
            slot = order_book.slot_of(book.orders, order_id)
            order_book.set_order(book, slot, order_id, direction, price, int64(record.size))


@kernel_inline
def _apply(book: OrderBook, record: Any, price: int, out: Output) -> int:
    """Any record but a trade or part of a snapshot. Returns a `Drop`, or 0."""
    state = out.state[0]
    action = record.action
    direction = _direction(record.side)
    size = int64(record.size)
    if action in (FILL, NO_ACTION):
        return 0
    if action == CLEAR:
        _start_afresh(book, out)
        return 0
    if action not in (ADD, MODIFY, CANCEL):
        return Drop.UNKNOWN_ACTION.value
    if record.flags & TOP_OF_BOOK:
        if not direction:
            return Drop.UNKNOWN_SIDE.value
        order_book.set_best(book, direction, price, size * (price != NO_PRICE and action != CANCEL))
        _write_update(out)
        return 0

    state.was_partial |= not state.is_whole
    order_id = int64(record.order_id)
    slot = order_book.slot_of(book.orders, order_id)
    order = book.orders[slot]
    if action == CANCEL:
        if not order.size:
            return Drop.UNKNOWN_ORDER.value
        if not size:
            return Drop.NO_SIZE.value
        _change_order(book, slot, order_id, order.direction, order.price, max(order.size - size, 0), out)
        return 0
    if order.size and not direction:
        direction = order.direction
    if not direction:
        return Drop.UNKNOWN_SIDE.value
    if price == NO_PRICE:  # such as a market order that waits for an auction
        size = 0
    if not size and not order.size:
        return Drop.NO_PRICE.value if price == NO_PRICE else Drop.NO_SIZE.value
    _change_order(book, slot, order_id, direction, price, size, out)
    return 0


@kernel_inline
def _change_order(
    book: OrderBook, slot: int, order_id: int, direction: int, price: int, size: int, out: Output
) -> None:
    """Give an order its new price and size, and write the events that lead there."""
    order = book.orders[slot]
    left = order.size
    if order.filled:
        shown = min(order.filled, left)
        reserve = order.filled - shown
        _write(out, Event.EXECUTION.value, order_id, shown, order.fill_price, order.direction)
        # An iceberg order shows more of itself, at the back of the queue, each time its shown part has traded.
        if reserve:
            _write(out, Event.ADD.value, order_id, reserve, order.price, order.direction)
            _write(out, Event.EXECUTION.value, order_id, reserve, order.fill_price, order.direction)
        left -= shown
        out.state[0].has_traded = True
    keeps_place = 0 < size <= left and price == order.price and direction == order.direction
    if keeps_place:
        if size < left:
            _write(out, Event.CANCEL.value, order_id, left - size, price, direction)
    else:
        if left:
            _write(out, Event.DELETE.value, order_id, left, order.price, order.direction)
        if size:
            _write(out, Event.ADD.value, order_id, size, price, direction)
    order_book.set_order(book, slot, order_id, direction, price, size)


@kernel_inline
def _trade(book: OrderBook, records: Any, prices: Any, at: int, out: Output) -> bool:
    """Share a trade among the resting orders whose fills follow it, and write the rest. Says whether any had a share.

    So all the traded size is that of the trade records. A fill with no trade before it is part of an auction.
    """
    state = out.state[0]
    trade = records[at]
    if prices[at] == NO_PRICE or not trade.size:
        out.drops[at] = Drop.NO_SIZE.value if prices[at] != NO_PRICE else Drop.NO_PRICE.value
        return False
    resting = -_direction(trade.side)
    unshared = int64(trade.size)
    is_auction = False
    for later in range(at + 1, len(records)):
        fill = records[later]
        if fill.action != FILL:
            break
        is_auction |= not resting and not _direction(fill.side)
        order = book.orders[order_book.slot_of(book.orders, int64(fill.order_id))]
        # An order that was modified to cross the spread has a fill too, on the aggressor's side.
        if order.size and not is_auction and order.direction != -resting:
            share = min(int64(fill.size), unshared)
            order.filled += share
            order.fill_price = prices[at]
            unshared -= share
    if unshared:
        event = Event.HIDDEN_EXECUTION.value
        if is_auction:
            event = Event.CROSS.value
        elif state.is_top_only:
            event = Event.EXECUTION.value
        _write(out, event, int64(0), unshared, prices[at], resting)
        state.has_traded = True
    return unshared < trade.size


@kernel_inline
def _settle_fills(book: OrderBook, records: Any, start: int, stop: int, out: Output) -> None:
    """Write the fills of an event that no cancel or modify followed: their orders show as much as before."""
    for at in range(start, stop):
        if records[at].action == FILL:
            slot = order_book.slot_of(book.orders, int64(records[at].order_id))
            order = book.orders[slot]
            if order.filled:
                _change_order(book, slot, order.id, order.direction, order.price, order.size, out)

"""Fills: what an order takes on arrival, and when a resting one trades. Our orders never change the replayed market."""

import math

from lob_pipeline.compiled import kernel_inline, kernel_part
from lob_pipeline.trading.accounts import fee_for, settle
from lob_pipeline.trading.exchange.feed import PRICE, SIZE
from lob_pipeline.trading.exchange.market import CLOSE, IMMEDIATE, MARKET, POST_ONLY
from lob_pipeline.trading.exchange.records import (
    EXACT,
    FILLED,
    FRONT,
    MARKET_CLOSED,
    OVER_LIMIT,
    PROPORTIONAL,
    RESTING,
    UNFILLED,
    WOULD_CROSS,
    Exchange,
    Order,
)


@kernel_inline
def book_side(side: int) -> int:
    """Where orders of that side rest in a feed's book."""
    return (side + 1) >> 1


@kernel_inline
def _size_at(exchange: Exchange, side: int, price: int, levels: int) -> float:
    """What the book shows at that price, or infinity if it lies beyond so many levels."""
    for level in range(levels):
        size = exchange.book[level, exchange.state.moment, book_side(side), SIZE]
        shown = exchange.book[level, exchange.state.moment, book_side(side), PRICE]
        if size == 0 or side * shown < side * price:
            return 0.0
        if shown == price:
            return size
    return math.inf


@kernel_part
def _fill(exchange: Exchange, order: Order, size: int, price: int, time_ns: int, is_maker: bool) -> None:
    state = exchange.state
    fill = exchange.fills[state.fills]
    state.fills += 1
    if is_maker:
        fill.fee = fee_for(price, state.maker_fee, state.maker_fee_rate, state.fee_cap_below)
    else:
        fill.fee = fee_for(price, state.taker_fee, state.taker_fee_rate, state.fee_cap_below)
    fill.order = order.id
    fill.time_ns = time_ns
    fill.side = order.side
    fill.price = price
    fill.size = size
    fill.moment = state.moment - is_maker  # a maker's fill happens within the moment
    fill.is_maker = is_maker
    settle(state, order.side, size, price, fill.fee)
    order.filled += size
    if order.filled == order.size:
        end(order, FILLED, time_ns)


@kernel_inline
def end(order: Order, status: int, time_ns: int) -> None:
    order.status = status
    order.ended_ns = time_ns


@kernel_part
def _take(exchange: Exchange, order: Order, time_ns: int, is_maker: bool) -> None:
    """Walk the opposite side up to the order's price, leaving out the shares that we have taken before."""
    state = exchange.state
    opposite = -order.side
    has_limit = order.kind != MARKET and order.kind != CLOSE
    last_price = 0
    for level in range(len(exchange.book)):
        price = exchange.book[level, state.moment, book_side(opposite), PRICE]
        shown = exchange.book[level, state.moment, book_side(opposite), SIZE]
        if shown == 0 or order.filled == order.size or (has_limit and order.side * (price - order.price) > 0):
            break
        last_price = price
        index = 0
        while index < state.taken_levels and (state.taken[index].side != opposite or state.taken[index].price != price):
            index += 1
        taken = state.taken[index]
        if index == state.taken_levels:
            state.taken_levels += 1
            taken.side = opposite
            taken.price = price
            taken.size = 0
        size = min(order.size - order.filled, shown - taken.size)
        if size > 0:
            taken.size += size
            _fill(exchange, order, size, order.price if is_maker else price, time_ns, is_maker)
    if order.kind == CLOSE and order.filled < order.size:
        _fill(exchange, order, order.size - order.filled, last_price, time_ns, is_maker)


@kernel_inline
def release_taken(exchange: Exchange) -> None:
    """Shares that we took stay gone until their level shows fewer than that."""
    state = exchange.state
    for index in range(state.taken_levels - 1, -1, -1):
        taken = state.taken[index]
        shown = _size_at(exchange, taken.side, taken.price, len(exchange.book))
        if 0 < shown < math.inf:
            taken.size = min(taken.size, int(shown))
        else:
            state.taken_levels -= 1
            state.taken[index] = state.taken[state.taken_levels]


@kernel_inline
def _crosses(exchange: Exchange, order: Order) -> bool:
    opposite_best = exchange.book[0, exchange.state.moment, book_side(-order.side), PRICE]
    return order.side * (order.price - opposite_best) >= 0


@kernel_inline
def _breaks_limit(exchange: Exchange, order: Order) -> bool:
    """Whether the position could pass its limit, if this order and all that rest on its side were filled."""
    state = exchange.state
    exposure = order.side * state.position + order.size
    for index in range(state.open):
        other = exchange.open[index]
        if other.status == RESTING and other.side == order.side:
            exposure += other.size - other.filled
    return exposure > state.max_position


@kernel_part
def arrive(exchange: Exchange, order: Order, time_ns: int) -> None:
    """The order meets the book of the last moment played."""
    state = exchange.state
    if order.kind != CLOSE and (state.is_paused or not exchange.moments[state.moment].is_usable):
        end(order, MARKET_CLOSED, time_ns)
    elif order.kind != CLOSE and _breaks_limit(exchange, order):
        end(order, OVER_LIMIT, time_ns)
    elif order.kind == POST_ONLY and _crosses(exchange, order):
        end(order, WOULD_CROSS, time_ns)
    else:
        _take(exchange, order, time_ns, False)
        if order.status == FILLED:
            return
        if order.kind == MARKET or order.kind == IMMEDIATE:
            end(order, UNFILLED, time_ns)
            return
        order.status = RESTING
        order.joined = state.moment
        order.is_crossing = _crosses(exchange, order)
        order.level_size = _size_at(exchange, order.side, order.price, len(exchange.book))
        order.ahead = 0.0 if state.queue_model == FRONT else order.level_size
        order.first_ahead = order.ahead


@kernel_part
def match_trades(exchange: Exchange, start: int, stop: int, time_ns: int) -> None:
    """Fill the resting orders that these executions reach. Ours at one price share an execution, oldest first."""
    state = exchange.state
    for at in range(start, stop):
        trade = exchange.trades[at]
        given = 0
        for index in range(state.open):
            order = exchange.open[index]
            if order.status != RESTING or order.side != trade.side or order.side * (trade.price - order.price) > 0:
                continue
            size = order.size - order.filled
            if trade.price == order.price:
                if state.queue_model != EXACT:
                    reaching = int(max(trade.size - order.ahead, 0.0))
                else:
                    reaching = trade.size if trade.added > order.joined else 0
                size = min(size, reaching - given)
                given += max(size, 0)
                order.ahead = 0.0 if reaching else max(order.ahead - trade.size, 0.0)
                order.level_size -= trade.size
            if size > 0:
                _fill(exchange, order, size, order.price, time_ns, True)


@kernel_inline
def follow_book(exchange: Exchange, order: Order) -> None:
    """After a moment's trades: fill a resting order that the opposite price has reached, or move it up its queue."""
    state = exchange.state
    moment = exchange.moments[state.moment]
    if order.is_crossing:
        # Only shares that are new can fill it. The book keeps showing those that it took on arrival.
        _take(exchange, order, moment.time_ns, True)
        order.is_crossing = _crosses(exchange, order)
    elif moment.lowest_ask <= order.price if order.side > 0 else moment.highest_bid >= order.price:
        _fill(exchange, order, order.size - order.filled, order.price, moment.time_ns, True)
    if state.queue_model == EXACT:
        for at in range(exchange.moments[state.moment - 1].cancels_end, moment.cancels_end):
            cancel = exchange.cancels[at]
            is_ahead = (cancel.price == order.price) & (cancel.side == order.side) & (cancel.added <= order.joined)
            order.ahead = max(order.ahead - is_ahead * cancel.size, 0.0)
    shown = _size_at(exchange, order.side, order.price, state.true_levels)
    if shown < math.inf and moment.is_usable:
        if state.queue_model == PROPORTIONAL and shown < order.level_size < math.inf:
            order.ahead *= shown / order.level_size
        order.ahead = min(order.ahead, shown)
        order.level_size = shown

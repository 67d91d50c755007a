"""Advancing the exchange through time: moments, arrivals, cancels, pauses and the close, each in its turn."""

import math

from lob_pipeline.compiled import kernel_inline, kernel_part
from lob_pipeline.trading.exchange.market import CLOSE
from lob_pipeline.trading.exchange.matching import arrive, end, follow_book, match_trades, release_taken
from lob_pipeline.trading.exchange.records import (
    CANCELLED,
    DAY_ENDED,
    IN_FLIGHT,
    NEVER,
    PAUSED,
    RESTING,
    Exchange,
    Order,
)


@kernel_part
def send(exchange: Exchange, kind: int, side: int, price: int, size: int, time_ns: int) -> Order:
    state = exchange.state
    order = exchange.open[state.open]
    state.open += 1
    order.id = state.sent
    state.sent += 1
    order.kind = kind
    order.side = side
    order.price = price
    order.size = size
    order.filled = 0
    order.status = IN_FLIGHT
    order.sent_ns = time_ns
    order.cancel_sent_ns = NEVER
    order.ahead = math.inf
    order.first_ahead = math.nan
    state.due_ns = min(state.due_ns, time_ns + state.acting_ns)
    return order


@kernel_inline
def send_cancel(exchange: Exchange, order: Order, time_ns: int) -> None:
    order.cancel_sent_ns = time_ns
    exchange.state.due_ns = min(exchange.state.due_ns, time_ns + exchange.state.acting_ns)


@kernel_part
def _file_ended(exchange: Exchange) -> None:
    state = exchange.state
    still_open = 0
    for index in range(state.open):
        order = exchange.open[index]
        if order.status == IN_FLIGHT or order.status == RESTING:
            exchange.open[still_open] = order
            still_open += 1
        else:
            exchange.ended[state.ended] = order
            state.ended += 1
    state.open = still_open


@kernel_part
def _act_before(exchange: Exchange, limit_ns: int) -> None:
    """Let all that is due before then take effect. At the same time, a pause comes first and an arrival last."""
    state = exchange.state
    while True:
        first = -1
        state.due_ns = exchange.pauses_ns[state.pauses]
        for index in range(state.open):
            order = exchange.open[index]
            is_cancel = order.status == RESTING and order.cancel_sent_ns != NEVER
            if is_cancel or order.status == IN_FLIGHT:
                due_ns = (order.cancel_sent_ns if is_cancel else order.sent_ns) + state.acting_ns
                goes_first = is_cancel and first >= 0 and exchange.open[first].status == IN_FLIGHT
                if due_ns < state.due_ns or (due_ns == state.due_ns and goes_first):
                    first = index
                    state.due_ns = due_ns
        if state.due_ns >= limit_ns:
            break
        if first < 0:
            state.pauses += 1
            state.is_paused = True
            for index in range(state.open):
                order = exchange.open[index]
                if order.status <= RESTING and order.sent_ns - state.seeing_ns <= state.due_ns:
                    end(order, PAUSED, state.due_ns)
        elif exchange.open[first].status == IN_FLIGHT:
            arrive(exchange, exchange.open[first], state.due_ns)
        else:
            end(exchange.open[first], CANCELLED, state.due_ns)
    _file_ended(exchange)


@kernel_inline
def next_moment(exchange: Exchange) -> None:
    """An order or cancel takes effect after every row up to its time of arrival."""
    state = exchange.state
    moment = exchange.moments[state.moment + 1]
    if state.due_ns < moment.time_ns:
        _act_before(exchange, moment.time_ns)
    state.moment += 1
    if moment.is_usable:
        state.is_paused = False
    if state.taken_levels:
        release_taken(exchange)
    if state.open and state.moment:
        fills = state.fills
        first_trade = exchange.moments[state.moment - 1].trades_end
        if first_trade < moment.trades_end:
            match_trades(exchange, first_trade, moment.trades_end, moment.time_ns)
        for index in range(state.open):
            if exchange.open[index].status == RESTING:
                follow_book(exchange, exchange.open[index])
        if state.fills > fills:
            _file_ended(exchange)


@kernel_part
def close(exchange: Exchange, flatten: bool) -> None:
    """Orders in flight meet the last book, and the rest are withdrawn. With `flatten`, the position is then closed."""
    state = exchange.state
    time_ns = exchange.moments[state.moment].time_ns
    for index in range(state.open):
        if exchange.open[index].status == IN_FLIGHT:
            time_ns = max(time_ns, exchange.open[index].sent_ns + state.acting_ns)
    _act_before(exchange, time_ns + 1)
    for index in range(state.open):
        end(exchange.open[index], DAY_ENDED, time_ns)
    _file_ended(exchange)
    if flatten and state.position:
        order = send(exchange, CLOSE, -1 if state.position > 0 else 1, 0, abs(state.position), time_ns)
        arrive(exchange, order, time_ns)
        _file_ended(exchange)
    state.is_over = True


@kernel_inline
def logs_are_full(exchange: Exchange) -> bool:
    """Their arrays are twice as long as the most that one moment, or the close, can add."""
    return 2 * exchange.state.ended > len(exchange.ended) or 2 * exchange.state.fills > len(exchange.fills)

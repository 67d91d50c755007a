"""The compiled loops that play a feed: for a strategy, which sees it through a `Market`, or for a list of orders."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lob_pipeline.compiled import kernel_inline, kernel_leaf, kernel_part
from lob_pipeline.trading.accounts import marked_profit
from lob_pipeline.trading.exchange.advancing import close, logs_are_full, next_moment, send, send_cancel
from lob_pipeline.trading.exchange.feed import ASK, BID, PRICE, SIZE
from lob_pipeline.trading.exchange.market import MOST_TRADES
from lob_pipeline.trading.exchange.records import NEVER, RESTING, Exchange

View = Any  # the memory of a `Market`, as a record


@kernel_inline
def show(exchange: Exchange, view: View) -> None:
    """Copy the present into the strategy's view.

    The strategy is shown a moment, and its own orders as of that moment, one feed latency later.
    """
    state = exchange.state
    book = exchange.book
    now = state.moment
    prices = view._price_scale
    sizes = view._size_scale
    for level in range(view.levels):
        view.ask_sizes[level] = book[level, now, ASK, SIZE] / sizes
        view.bid_sizes[level] = book[level, now, BID, SIZE] / sizes
        view.ask_prices[level] = book[level, now, ASK, PRICE] / prices if book[level, now, ASK, SIZE] else 0.0
        view.bid_prices[level] = book[level, now, BID, PRICE] / prices if book[level, now, BID, SIZE] else 0.0
    view.time_ns = exchange.moments[now].time_ns + state.seeing_ns
    view.ask = view.ask_prices[0]
    view.bid = view.bid_prices[0]
    view.ask_size = view.ask_sizes[0]
    view.bid_size = view.bid_sizes[0]
    mid = (book[0, now, ASK, PRICE] + book[0, now, BID, PRICE]) / 2
    view.tick = (view._step_below_dollar if mid < view._dollar else view._step_from_dollar) / prices
    view.position = state.position / sizes
    view.entry_price = state.entry_price / prices if state.position else 0.0
    view.profit = marked_profit(state, mid) * view._multiplier / (prices * sizes)

    trades_end = exchange.moments[now].trades_end
    first_listed = max(state.trades_shown, trades_end - MOST_TRADES)
    for at in range(state.trades_shown, trades_end):
        trade = exchange.trades[at]
        shown = view._trades[max(at - first_listed, 0)]
        shown.price = trade.price / prices
        shown.size = trade.size / sizes
        shown.side = -trade.side
        view.bought += shown.size * (shown.side > 0)
        view.sold += shown.size * (shown.side < 0)
    view._trade_count = trades_end - first_listed
    state.trades_shown = trades_end

    for index in range(state.open):
        order = exchange.open[index]
        own = view._orders[index]
        own.id = order.id
        own.kind = order.kind
        own.side = order.side
        own.price = order.price / prices
        own.size = (order.size - order.filled) / sizes
        own.ahead = order.ahead / sizes
        own.sent_ns = order.sent_ns
        own.is_resting = order.status == RESTING
        own.is_cancelling = order.cancel_sent_ns != NEVER
    view._order_count = state.open
    view._next_id = state.sent


@kernel_part
def collect(exchange: Exchange, view: View) -> None:
    """Send the orders and cancels that the strategy has entered in its view."""
    state = exchange.state
    time_ns = exchange.moments[state.moment].time_ns + state.seeing_ns
    for index in range(view._order_count):
        own = view._orders[index]
        if index == state.open:
            price = round(own.price * view._price_scale)
            send(exchange, own.kind, own.side, price, round(own.size * view._size_scale), time_ns)
        if own.is_cancelling and exchange.open[index].cancel_sent_ns == NEVER:
            send_cancel(exchange, exchange.open[index], time_ns)
    view._has_sent = 0


@kernel_inline
def next_decision(exchange: Exchange, view: View) -> bool:
    """Play on to the strategy's next turn. False if the day is over, or if the logs must be emptied first."""
    state = exchange.state
    if view._has_sent:
        collect(exchange, view)
    while not logs_are_full(exchange):
        if state.moment == state.last_moment:
            close(exchange, True)
            break
        next_moment(exchange)
        moment = exchange.moments[state.moment]
        if moment.is_usable and moment.time_ns >= state.next_decision_ns and state.moment < state.last_moment:
            state.next_decision_ns = moment.time_ns + state.every_ns
            show(exchange, view)
            return True
    return False


@kernel_leaf
def next_turn(states: np.ndarray, views: np.ndarray, rest: tuple) -> bool:
    """`next_decision` for Python, which passes an array of one record thirty times as fast as the record itself."""
    return next_decision(Exchange(states[0], *rest), views[0])


@kernel_leaf
def play_compiled(exchange: Exchange, view: View, decide: Callable[[Any, View], None], strategy: Any) -> None:
    """`decide` comes as a function pointer, so this loop is compiled once for all strategies."""
    while next_decision(exchange, view):
        decide(strategy, view)


@kernel_leaf
def play_orders(exchange: Exchange, orders: np.ndarray) -> None:
    """Send each at its time; they are in that order. Returns early if the logs must be emptied."""
    state = exchange.state
    while not logs_are_full(exchange):
        is_last = state.moment == state.last_moment
        until_ns = exchange.moments[state.moment].time_ns + 1 if is_last else exchange.moments[state.moment + 1].time_ns
        while state.sent < len(orders) and orders[state.sent].sent_ns < until_ns:
            wanted = orders[state.sent]
            order = send(exchange, wanted.kind, wanted.side, wanted.price, wanted.size, wanted.sent_ns)
            if wanted.cancel_sent_ns != NEVER:
                send_cancel(exchange, order, wanted.cancel_sent_ns)
        if is_last:
            close(exchange, False)
            break
        next_moment(exchange)

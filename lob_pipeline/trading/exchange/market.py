"""All that a strategy can see and do. It holds the present and nothing else, so no strategy can look ahead.

It is a C structure, which Python reads quickly and which Numba takes as a record, with these same methods.
"""

import ctypes
from collections.abc import Sequence
from ctypes import c_bool, c_double, c_int64

from lob_pipeline.market.schema import TICK_LEVELS

BUY = 1
SELL = -1
KINDS = ("limit", "post_only", "immediate_or_cancel", "market", "close")
LIMIT, POST_ONLY, IMMEDIATE, MARKET, CLOSE = range(5)
MOST_OPEN_ORDERS = 128
MOST_TRADES = 512
LARGEST_NUMBER = 1e17  # of a price or size as the exchange holds it, so that sums fit in 64 bits


class Order(ctypes.Structure):
    """One of the strategy's orders that is in flight or resting."""

    _fields_ = (
        ("id", c_int64),
        ("side", c_int64),
        ("price", c_double),
        ("size", c_double),  # still unfilled
        ("ahead", c_double),  # the size before it in its queue; infinite while that is unknown
        ("sent_ns", c_int64),
        ("kind", c_int64),
        ("is_resting", c_bool),
        ("is_cancelling", c_bool),
    )


class Trade(ctypes.Structure):
    """A visible execution."""

    _fields_ = (
        ("price", c_double),
        ("size", c_double),
        ("side", c_int64),  # of the aggressor: BUY if the ask was lifted
    )


class Market(ctypes.Structure):
    """Prices and cash are in the instrument's currency, and sizes in its own unit."""

    _fields_ = (
        ("time_ns", c_int64),  # on the strategy's clock, which is later than the book's by the feed's latency
        ("ask", c_double),
        ("bid", c_double),
        ("ask_size", c_double),
        ("bid_size", c_double),
        ("tick", c_double),  # the price step at the mid
        ("position", c_double),
        ("entry_price", c_double),  # the mean price at which the position was opened
        ("profit", c_double),  # today, after fees, with the position valued at the mid
        ("bought", c_double),  # by everyone else's aggressive orders so far today
        ("sold", c_double),
        ("levels", c_int64),  # that the four arrays hold; an empty level has a price and a size of 0
        ("_order_count", c_int64),
        ("_trade_count", c_int64),
        ("_next_id", c_int64),
        ("_has_sent", c_int64),
        ("_price_scale", c_double),  # the rest is as in the `Feed`
        ("_size_scale", c_double),
        ("_multiplier", c_double),
        ("_dollar", c_int64),
        ("_step_below_dollar", c_int64),
        ("_step_from_dollar", c_int64),
        ("ask_prices", c_double * TICK_LEVELS),
        ("bid_prices", c_double * TICK_LEVELS),
        ("ask_sizes", c_double * TICK_LEVELS),
        ("bid_sizes", c_double * TICK_LEVELS),
        ("_orders", Order * MOST_OPEN_ORDERS),
        ("_trades", Trade * MOST_TRADES),
    )

    @property
    def mid(self) -> float:
        return (self.ask + self.bid) / 2

    @property
    def imbalance(self) -> float:
        """Of the best sizes, from -1 (all on the ask) to +1 (all on the bid)."""
        return (self.bid_size - self.ask_size) / (self.bid_size + self.ask_size)

    @property
    def orders(self) -> Sequence[Order]:
        """Valid during this call only: to remember an order, keep its `id`."""
        return self._orders[: self._order_count]

    @property
    def trades(self) -> Sequence[Trade]:
        """Since the last call, oldest first; the latest 512 if there were more."""
        return self._trades[: self._trade_count]

    def best(self, side: int) -> float:
        """The bid for BUY, and the ask for SELL."""
        return self.bid if side > 0 else self.ask

    def ticks_behind(self, order: Order) -> int:
        """How far the order is from the best price of its side; negative if it is better."""
        return round(order.side * (self.best(order.side) - order.price) / self.tick)

    def exposure(self, side: int) -> float:
        """The position towards that side, if all of that side's open orders were filled."""
        total = side * self.position
        for index in range(self._order_count):
            if self._orders[index].side == side:
                total += self._orders[index].size
        return total

    def has_room(self, side: int, size: float, limit: float) -> bool:
        """Whether a further order keeps the exposure within `limit`."""
        return self.exposure(side) + size < limit + 0.5 / self._size_scale

    def limit(self, side: int, price: float, size: float) -> int:
        """Take what is there up to `price`, and rest with the remainder. Each kind of order returns its id."""
        return self._send(LIMIT, side, price, size)

    def post_only(self, side: int, price: float, size: float) -> int:
        """Rest at `price`, or be rejected if that would trade on arrival."""
        return self._send(POST_ONLY, side, price, size)

    def immediate_or_cancel(self, side: int, price: float, size: float) -> int:
        """Take what is there up to `price`, and drop the remainder."""
        return self._send(IMMEDIATE, side, price, size)

    def market_order(self, side: int, size: float) -> int:
        """Walk the visible book, and drop any remainder."""
        return self._send(MARKET, side, self.best(-side), size)

    def cancel(self, order_id: int) -> None:
        """The order can still fill until the cancel arrives. Cancelling one that has ended does nothing."""
        for index in range(self._order_count):
            order = self._orders[index]
            if order.id == order_id and not order.is_cancelling:
                order.is_cancelling = True
                self._has_sent = 1

    def cancel_all(self) -> None:
        for order in self.orders:
            self.cancel(order.id)

    def quote(self, side: int, size: float, limit: float, join: bool, stay: bool, reach: int = 2) -> None:
        """Keep at most one post-only order on that side, within the position `limit`.

        With `join`, an order is sent to the best price if there is none. It is cancelled once it is `reach` ticks
        behind, or when it is at the best price without `stay`. In between, it keeps its place in the queue.
        """
        for index in range(self._order_count):
            order = self._orders[index]
            if order.side == side and order.kind == POST_ONLY:
                behind = self.ticks_behind(order)
                if behind >= reach or (behind <= 0 and not stay):
                    self.cancel(order.id)
                return
        if join and self.has_room(side, size, limit):
            self.post_only(side, self.best(side), size)

    def take(self, side: int, size: float, limit: float) -> None:
        """Withdraw that side's quote, and send a market order as soon as the position `limit` allows."""
        for order in self.orders:
            if order.side == side and order.kind == POST_ONLY:
                self.cancel(order.id)
        if self.has_room(side, size, limit):
            self.market_order(side, size)

    def _send(self, kind: int, side: int, price: float, size: float) -> int:
        if side != BUY and side != SELL:
            raise ValueError("An order's side must be BUY (+1) or SELL (-1).")
        whole_size = size * self._size_scale
        if not 0.5 < whole_size < LARGEST_NUMBER or abs(whole_size - round(whole_size)) > 1e-3:
            raise ValueError("An order's size must be above 0, with no more decimals than the instrument's sizes.")
        whole_price = price * self._price_scale
        step = self._step_below_dollar if whole_price < self._dollar else self._step_from_dollar
        if not 0.5 < whole_price < LARGEST_NUMBER:
            raise ValueError("An order's price must be a number above 0.")
        steps = round(whole_price / step)
        if kind != MARKET and abs(whole_price / step - steps) > 1e-3 and price != self.best(side):
            raise ValueError("An order's price must be on the grid, as round(price / market.tick) * market.tick is.")
        if self._order_count == MOST_OPEN_ORDERS:
            raise ValueError("A strategy can have 128 open orders. Look at market.orders before sending another.")
        order = self._orders[self._order_count]
        order.id = self._next_id
        order.kind = kind
        order.side = side
        order.price = price if price == self.best(side) else steps * step / self._price_scale
        order.size = size
        order.ahead = float("inf")
        order.sent_ns = self.time_ns
        order.is_resting = False
        order.is_cancelling = False
        self._order_count += 1
        self._next_id += 1
        self._has_sent = 1
        return order.id

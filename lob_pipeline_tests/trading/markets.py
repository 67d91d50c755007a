"""Small order-by-order days, written by hand or drawn at random."""

import collections

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.known_quotes import exchange_day
from lob_pipeline.market.schema import EMPTY_PRICE, MESSAGE_COLUMNS, Event, book_columns
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.exchange.replaying import replay
from lob_pipeline_tests.helpers import DATE, DRILLS, TEN

drill = pytest.mark.skipif(not DRILLS, reason="it is slow, so `make drills` runs it")
ADD, CANCEL, DELETE, EXECUTE, HIDDEN = range(1, 6)
MS = 1_000_000
# Bids of 300 at $20.00, in two orders, and 400 and 500 behind. The asks mirror them from $20.01.
OPENING = [
    (0, ADD, 10 * (side < 0) + number, size, 2000 + (side < 0) - side * behind, side)
    for side in (1, -1)
    for number, (size, behind) in enumerate([(100, 0), (200, 0), (400, 1), (500, 2)], 1)
]


def day_of(events, levels=3, until_ms=1000, **market):
    """Events are (milliseconds after ten, type, order id, size, price in cents, side), and follow `OPENING`."""
    events = [*OPENING, *events, (until_ms, HIDDEN, 0, 1, 2000, 1)]
    sizes = {1: collections.Counter(), -1: collections.Counter()}
    messages = []
    book = []
    for ms, event, order, size, price, side in events:
        if event <= EXECUTE:
            sizes[side][price] += size if event == ADD else -size
        messages.append((TEN + round(ms * MS), event, order, size, price * (1 if event == Event.HALT else 100), side))
        shown = {each: sorted((+sizes[each]).items(), reverse=each > 0)[:levels] for each in sizes}
        row = []
        for level in range(levels):
            for each in (-1, 1):
                price, size = shown[each][level] if level < len(shown[each]) else (-each * EMPTY_PRICE / 100, 0)
                row += [round(price * 100), size]
        book.append(row)
    tables = pa.table(list(np.array(messages).T), names=MESSAGE_COLUMNS)
    return exchange_day(tables, pa.table(list(np.array(book).T), names=book_columns(levels)), DATE, **market)


def settings(rules=(), **orders):
    return TradingSettings(rules=dict(rules), orders=orders)


def orders_of(*rows, kind=None):
    """Rows of (milliseconds, side, price in cents or None, size), and perhaps the milliseconds of a cancel."""
    ms, side, price, size, cancel_ms = np.array([(*row, None)[:5] for row in rows], float).T
    table = {"time_ns": TEN + ms * MS, "side": side, "price": price / 100, "size": size}
    return pd.DataFrame(table | {"cancel_time_ns": TEN + cancel_ms * MS} | ({"kind": kind} if kind else {}))


def fills(events, *orders, kind=None, feed=lambda feed: feed, rules=(), **order_settings):
    """As (order, milliseconds, price in cents, size, is maker)."""
    found = replay(orders_of(*orders, kind=kind), feed(day_of(events).feed), settings(rules, **order_settings))
    return [
        (row.order, (row.time_ns - TEN) / MS, round(100 * row.price), row.size, row.is_maker)
        for row in found.itertuples()
    ]


def random_events(random, count=250, resting=None, start_ms=0):
    """A valid flow around $20 that trades through levels, and moves the price. `resting` is the book so far."""
    resting = {order: [size, price, side] for _, _, order, size, price, side in OPENING} if resting is None else resting
    events = []
    ms = start_ms
    while len(events) < count:
        ms += int(random.choice([0, 1, 3])) if events else 1
        side = int(random.choice([1, -1]))
        own = sorted((order for order in resting if resting[order][2] == side), key=lambda at: -side * resting[at][1])
        if len(own) < 4 or random.random() < 0.45:
            opposite = min(side * price for _, price, each in resting.values() if each != side) * side
            order = 100 + 1000 * start_ms + len(events)
            resting[order] = [
                100 * int(random.integers(1, 4)),
                opposite - side * int(random.choice([1, 1, 2, 3])),
                side,
            ]
            events.append((ms, ADD, order, *resting[order]))
            continue
        trades = random.random() < 0.6
        order = own[0] if trades else own[random.integers(len(own))]
        size = int(random.choice([100, resting[order][0]]))
        resting[order][0] -= size
        events.append((ms, EXECUTE if trades else CANCEL, order, size, *resting[order][1:]))
        if not resting[order][0]:
            del resting[order]
    return events, resting

"""Each rule of the exchange on a day worked by hand, and all of them together on random days."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.known_quotes import as_day
from lob_pipeline.errors import LobError
from lob_pipeline.market.schema import Event
from lob_pipeline.market.units import Units
from lob_pipeline.trading.exchange.feed import Feed
from lob_pipeline.trading.exchange.market import BUY, SELL
from lob_pipeline.trading.exchange.replaying import replay
from lob_pipeline.trading.one_share.book_rows import rows_from_table
from lob_pipeline.trading.strategies.base import Strategy
from lob_pipeline.trading.strategies.yardsticks import BuyAndHold
from lob_pipeline_tests.helpers import TEN, simulated_days, simulated_ticks
from lob_pipeline_tests.trading.markets import (
    ADD,
    CANCEL,
    DELETE,
    EXECUTE,
    HIDDEN,
    MS,
    OPENING,
    day_of,
    fills,
    orders_of,
    random_events,
    settings,
)

BID = (10, BUY, 2000, 50)  # arrives at 11 ms, behind the orders 1 and 2
QUEUE_TRADES = [(20, EXECUTE, 1, 100, 2000, 1), (21, ADD, 5, 90, 2000, 1), (22, EXECUTE, 2, 200, 2000, 1)]


def test_an_order_fills_only_when_a_later_order_at_its_price_trades_and_for_up_to_that_size():
    later = [(30, EXECUTE, 5, 30, 2000, 1), (35, HIDDEN, 0, 999, 2000, 1), (40, EXECUTE, 5, 40, 2000, 1)]
    assert fills(QUEUE_TRADES, BID) == []
    assert fills(QUEUE_TRADES + later, BID) == [(0, 30, 2000, 30, True), (0, 40, 2000, 20, True)]


def test_our_orders_share_an_execution_oldest_first():
    events = [*QUEUE_TRADES, (30, EXECUTE, 5, 60, 2000, 1)]
    assert fills(events, (12, BUY, 2000, 50), BID) == [(1, 30, 2000, 50, True), (0, 30, 2000, 10, True)]


@pytest.mark.parametrize(("added_ms", "filled"), [(11, False), (11.001, True)])
def test_an_order_arrives_after_every_row_up_to_its_time(added_ms, filled):
    assert bool(fills([(added_ms, ADD, 5, 90, 2000, 1), (30, EXECUTE, 5, 90, 2000, 1)], BID)) == filled


@pytest.mark.parametrize(("cancel_ms", "filled"), [(29, True), (28.999, False)])
def test_so_does_a_cancel(cancel_ms, filled):
    assert bool(fills([*QUEUE_TRADES, (30, EXECUTE, 5, 90, 2000, 1)], (*BID, cancel_ms))) == filled


def test_an_id_whose_add_was_not_seen_is_ahead():
    assert fills([*QUEUE_TRADES, (30, EXECUTE, 777, 60, 2000, 1)], BID) == []


def test_a_trade_at_a_worse_price_or_the_opposite_quote_fills_the_whole_order_at_its_own_price():
    emptied = [(20, DELETE, 1, 100, 2000, 1), (20, DELETE, 2, 200, 2000, 1)]
    assert fills(emptied, BID) == []
    assert fills([*emptied, (30, EXECUTE, 3, 1, 1999, 1)], BID) == [(0, 30, 2000, 50, True)]
    flicker = [(30, ADD, 20, 1, 2000, -1), (30, DELETE, 20, 1, 2000, -1)]
    assert fills(emptied + flicker, BID) == [(0, 30, 2000, 50, True)]


def test_an_execution_that_empties_a_side_still_fills():
    gone = [(20, DELETE, order, size, price, 1) for _, _, order, size, price, _ in OPENING[:3]]
    assert fills([*gone, (30, EXECUTE, 4, 500, 1998, 1), (40, ADD, 5, 9, 1998, 1)], BID) == [(0, 30, 2000, 50, True)]


def test_a_market_order_walks_the_book_and_cannot_take_the_same_shares_twice():
    events = [(30, ADD, 20, 70, 2001, -1)]
    assert fills(events, (10, BUY, None, 350), (20, BUY, None, 2000), (40, BUY, None, 100)) == [
        (0, 11, 2001, 300, False),
        (0, 11, 2002, 50, False),
        (1, 21, 2002, 350, False),
        (1, 21, 2003, 500, False),
        (2, 41, 2001, 70, False),
    ]


def test_taken_shares_come_back_once_their_level_has_shrunk_and_grown():
    events = [(20, DELETE, 12, 200, 2001, -1), (30, ADD, 20, 200, 2001, -1)]
    assert fills(events, (10, BUY, 2001, 300), (40, BUY, 2001, 300), kind="immediate_or_cancel") == [
        (0, 11, 2001, 300, False),
        (1, 41, 2001, 200, False),
    ]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("limit", [(0, 11, 2001, 300, False), (0, 30, 2001, 60, True)]),
        ("immediate_or_cancel", [(0, 11, 2001, 300, False)]),
        ("post_only", []),
    ],
)
def test_what_each_kind_does_with_a_price_that_crosses(kind, expected):
    events = [(20, HIDDEN, 0, 5, 2001, 1), (30, ADD, 20, 60, 2001, -1)]
    assert fills(events, (10, BUY, 2001, 400), kind=kind) == expected


@pytest.mark.parametrize(
    ("queue", "sizes"),
    # 300 are ahead, 300 join, half of all are cancelled and 170 trade: 300, 150 or none are then ahead.
    [("cautious", []), ("proportional", [20]), ("front", [50])],
)
def test_estimated_queues(queue, sizes):
    events = [(20, ADD, 5, 300, 2000, 1), (25, CANCEL, 5, 300, 2000, 1), (30, EXECUTE, 2, 170, 2000, 1)]
    assert [fill[3] for fill in fills(events, BID, queue=queue, feed=Feed.without_order_ids)] == sizes


def test_without_ids_no_more_can_be_ahead_than_the_level_has_held():
    events = [(20, DELETE, 2, 200, 2000, 1), (21, ADD, 5, 90, 2000, 1)]
    events += [(30, EXECUTE, 1, 100, 2000, 1), (31, EXECUTE, 5, 10, 2000, 1)]
    assert fills(events, BID, feed=Feed.without_order_ids) == [(0, 31, 2000, 10, True)]
    with pytest.raises(LobError, match="no order ids"):
        fills(events, BID, feed=Feed.without_order_ids, queue="exact")


def test_on_level_one_an_order_behind_the_best_waits_for_all_that_is_revealed_unless_depth_is_estimated():
    events = [(20, ADD, 5, 100, 1999, 1), (25, DELETE, 1, 100, 2000, 1), (25, DELETE, 2, 200, 2000, 1)]
    events += [(30, EXECUTE, 3, 400, 1999, 1), (31, EXECUTE, 5, 60, 1999, 1)]
    order = (10, BUY, 1999, 50)

    def estimated(feed):
        return feed.with_estimated_depth(np.full((len(feed), 2, 4), 380))

    assert fills(events, order) == [(0, 31, 1999, 50, True)]
    assert fills(events, order, feed=Feed.level_one) == []
    assert fills(events, order, feed=estimated) == [(0, 30, 1999, 20, True), (0, 31, 1999, 30, True)]


def test_the_position_limit_counts_resting_orders():
    orders = BID, (20, BUY, None, 60), (30, BUY, None, 50), (40, SELL, None, 150), (50, SELL, None, 1)
    assert [fill[0] for fill in fills([], *orders, max_position=100)] == [2, 3]


def test_a_halt_withdraws_orders_and_rejects_new_ones():
    events = [(15, Event.HALT, 0, 0, -1, -1), (18, Event.HALT, 0, 0, 1, -1), *QUEUE_TRADES]
    orders = BID, (14.5, BUY, None, 1), (16, BUY, None, 1), (20, BUY, None, 1)
    assert fills([*events, (30, EXECUTE, 5, 90, 2000, 1)], *orders) == [(3, 21, 2001, 1, False)]


def test_so_does_a_break_between_sessions():
    events = [(120_001, ADD, 5, 90, 2000, 1), (120_030, EXECUTE, 5, 90, 2000, 1)]
    hours = {"open_margin_minutes": 0, "close_margin_minutes": 0}
    for sessions, count in ((["10:00-10:01", "10:02-11:00"], 0), (["10:00-11:00"], 1)):
        feed = day_of(events, until_ms=130_000, sessions=sessions, **hours).feed
        assert len(replay(orders_of(BID), feed, settings())) == count


def test_fees_by_share_and_by_value_with_a_rebate():
    feed = day_of([*QUEUE_TRADES, (30, EXECUTE, 5, 90, 2000, 1)]).feed
    orders = orders_of((5, BUY, None, 10), BID)
    rules = {"fee": 0.003, "fee_rate": 1e-4}
    paid = replay(orders, feed, settings(rules, maker_fee=-0.002, maker_fee_rate=0)).fee_cash
    assert paid.tolist() == pytest.approx([10 * (0.003 + 0.002001), -0.1])
    assert replay(orders, feed, settings(rules)).fee_cash[1] == pytest.approx(50 * (0.003 + 0.002))


def test_fractional_sizes_and_a_multiplier():
    feed = replace(day_of([]).feed, units=Units(size_decimals=3, multiplier=50, is_us_stock=False))
    found = replay(orders_of((5, BUY, None, 0.35)), feed, settings({"fee": 2}))
    assert found["size"].tolist() == [0.3, 0.05]
    assert found.fee_cash.tolist() == pytest.approx([0.6, 0.1])
    assert found.markout_1ms.tolist() == pytest.approx([-0.005 * 50, -0.015 * 50])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"side": 0}, r"side 0.*\+1 to buy"),
        ({"price": 20.005}, r"multiple of the tick, \$0.01"),
        ({"price": "cheap"}, "must be a number"),
        ({"size": 0.5}, "multiple of 1"),
        ({"cancel_time_ns": 0}, "no earlier"),
        ({"time_ns": pd.Timestamp("2024-03-04")}, "not timestamps"),
        ({"kind": "stop"}, "one of limit"),
    ],
)
def test_a_bad_order_is_named(change, message):
    with pytest.raises(LobError, match=message):
        replay(orders_of(BID).assign(**change), day_of([]).feed, settings())


def true_queue_fill_ms(events, sent_ms, side, price, cancel_ms):
    """An independent oracle, which keeps whole queues and puts a one-share order in its own."""
    queues = {}
    resting = False
    for ms, event, order, size, at, its_side in [*OPENING, *events]:
        if ms > cancel_ms + 1:
            return None
        if ms > sent_ms + 1 and not resting:
            if any(queue and each != side and side * (price - level) >= 0 for (each, level), queue in queues.items()):
                return sent_ms + 1
            queues.setdefault((side, price), {})["ours"] = 1
            resting = True
        queue = queues.setdefault((its_side, at), {})
        is_behind_ours = "ours" in queue and order in list(queue)[list(queue).index("ours") :]
        if resting and event == EXECUTE and its_side == side and (side * (price - at) > 0 or is_behind_ours):
            return ms
        if resting and event == ADD and its_side != side and side * (price - at) >= 0:
            return ms
        queue[order] = queue.get(order, 0) + (size if event == ADD else -size)
        if not queue[order]:
            del queue[order]
    return None


@pytest.mark.parametrize("seed", range(8))
def test_fill_times_are_those_of_a_true_queue_and_a_cautious_estimate_is_never_earlier(seed):
    random = np.random.default_rng(seed)
    events, _ = random_events(random)
    feed = day_of(events, levels=10).feed
    sent = random.integers(0, events[-1][0] - 5, 40)
    mids = feed.mid[feed.moment_at(TEN + sent * MS)] // 100
    rows = [
        (ms, random.choice([1, -1]), mid + random.integers(-2, 4), 1, ms + 60)
        for ms, mid in zip(sent, mids, strict=True)
    ]
    exact, cautious = (
        (replay(orders_of(*rows), feed, settings(queue=queue)).set_index("order").time_ns - TEN) / MS
        for queue in ("exact", "cautious")
    )
    expected = {number: true_queue_fill_ms(events, *row[:3], row[4]) for number, row in enumerate(rows)}
    assert exact.to_dict() == {number: ms for number, ms in expected.items() if ms is not None}
    assert 10 < len(exact) < 40
    assert (cautious >= exact[cautious.index]).all()


class Restless(Strategy):
    """Sends every kind of order, in a way that depends on all that it can see."""

    def on_book(self, market):
        seen = market.time_ns // MS + market.bid_size + market.ask_sizes[1] + market.position + len(market.trades)
        for order in market.orders:
            seen += min(order.ahead, 7.0)
            if order.sent_ns < market.time_ns - 25 * MS:
                market.cancel(order.id)
        draw = int(seen * 7919) % 1009
        side = BUY if draw % 2 else SELL
        price = market.best(side) + (draw // 2 % 5 - 2) * market.tick
        size = 1.0 + draw % 450
        if draw % 7 == 0:
            market.market_order(side, size)
        elif draw % 7 == 1:
            market.immediate_or_cancel(side, price, size)
        elif draw % 7 == 2:
            market.post_only(side, price, size)
        elif draw % 7 < 5:
            market.limit(side, price, size)


TERMS = settings({"feed_latency_ms": 2, "fee_rate": 1e-4}, maker_fee=-0.002, max_position=1500)


def restless_day(events, strategy=None):
    return (strategy or Restless()).play(replace(day_of(events, levels=5), settings=TERMS))


@pytest.mark.parametrize("seed", range(8))
def test_cash_and_position_balance(seed):
    outcome = restless_day(random_events(np.random.default_rng(seed), 600)[0])
    filled, orders, day = pd.DataFrame(outcome.fills), pd.DataFrame(outcome.orders), outcome.daily_pnl
    position = (filled.side * filled["size"]).cumsum()
    assert position.iloc[-1] == 0
    assert position.abs().max() <= 1500
    assert len(orders) > 150  # so the logs were emptied on the way
    assert {"filled", "cancelled", "unfilled", "would_cross", "over_limit"} <= set(orders.status)
    net = pytest.approx(-(filled.side * filled["size"] * filled.price).sum() - filled.fee_cash.sum())
    assert day["net_cash"] == net
    assert day["spread_cash"] + day["move_cash"] - day["fee_cash"] == net
    assert outcome.trades["net_cash"].sum() == net
    own = orders.loc[filled.order].reset_index()
    assert (filled.time_ns >= own.time_ns + MS)[own.kind != "close"].all()
    assert (filled.time_ns <= own.end_time_ns).all()
    assert not (filled.side * (filled.price - own.price) > 0).any()
    assert filled.groupby("order")["size"].sum().to_dict() == orders.filled[orders.filled > 0].to_dict()
    assert (orders.filled <= orders["size"]).all()


@pytest.mark.parametrize("seed", range(8))
def test_rewriting_the_future_changes_no_earlier_order(seed):
    past, resting = random_events(np.random.default_rng(seed))
    now_ms = past[-1][0]
    futures = (random_events(np.random.default_rng(other), 99, copy.deepcopy(resting), now_ms)[0] for other in (20, 21))
    first, second = (restless_day(past + future) for future in futures)

    def until(rows, ms, columns):
        return pd.DataFrame(rows).query(f"time_ns <= {TEN + ms * MS}")[columns].fillna(0).to_numpy().tolist()

    sent = ["time_ns", "kind", "side", "price", "size"]
    assert until(first.orders, now_ms + 2, sent) == until(second.orders, now_ms + 2, sent) != []
    assert until(first.orders, now_ms + 99, sent) != until(second.orders, now_ms + 99, sent)
    filled = ["order", "time_ns", "price", "size"]
    assert until(first.fills, now_ms, filled) == until(second.fills, now_ms, filled)


def test_the_same_code_under_numba_and_a_replay_of_its_orders_give_the_same_fills():
    events, _ = random_events(np.random.default_rng(0), 600)
    plain, compiled = (restless_day(events, Restless(compiled=compiled)) for compiled in (False, True))
    pd.testing.assert_frame_equal(pd.DataFrame(plain.fills), pd.DataFrame(compiled.fills))
    orders = pd.DataFrame(plain.orders).query("kind != 'close'")
    replayed = replay(orders, day_of(events, levels=5).feed, TERMS)
    expected = pd.DataFrame(plain.fills).query("order in @orders.order")
    pd.testing.assert_frame_equal(replayed[list(expected)], expected)


def test_a_round_trip_by_hand_in_a_traders_terms():
    seen = []

    class Once(Strategy):
        def on_book(self, market):
            seen.append(((market.time_ns - TEN) / MS, [order.ahead for order in market.orders], market.position))
            if len(seen) == 1:
                market.limit(BUY, market.bid, 50)
                market.limit(BUY, 19.98, 1)

    events = [(15, CANCEL, 2, 50, 2000, 1), *QUEUE_TRADES[:2], (22, EXECUTE, 2, 150, 2000, 1)]
    events += [(30, EXECUTE, 5, 90, 2000, 1), (500, ADD, 6, 20, 2000, 1)]
    terms = settings({"feed_latency_ms": 4}, maker_fee=-0.002)
    outcome = Once().play(replace(day_of(events), settings=terms))
    assert seen[:3] == [(4, [], 0), (19, [250, 500], 0), (24, [150, 500], 0)]
    assert seen[-2] == (34, [500], 50)
    # It buys 50 at 20.00 with the mid at 20.005. The mid dips to 20.00. The close sells 20 at 20.00 and 30 at 19.99.
    expected = {"spread_cash": 0.25 - 0.1 - 0.45, "move_cash": 0, "fee_cash": -0.1 + 0.15, "net_cash": -0.35}
    expected |= {"high_cash": 0.35, "drawdown_cash": 0.7, "fill_rate": 0.5, "queue_seconds": 0.025, "trades": 1}
    expected |= {"markout_100ms": 0.0, "markout_1s": None, "queue_model": "exact"}
    assert {name: outcome.daily_pnl[name] for name in expected} == pytest.approx(expected)
    assert outcome.orders["status"].tolist() == ["filled", "day_ended", "filled"]
    assert outcome.trades["exit_price"].tolist() == pytest.approx([19.994])


def test_a_market_order_for_one_share_earns_what_the_papers_rules_give():
    class Hold(Strategy):
        def on_book(self, market):
            if market.time_ns == first_decision_ns:
                market.market_order(BUY, 1)

    day = replace(as_day(simulated_days(rows=40_000)[0]), settings=settings({"fee_rate": 1e-4, "latency_ms": 900}))
    day = replace(day, load_rows=lambda: rows_from_table(simulated_ticks(), 100))
    first_decision_ns = day.rows.time_ns[9]
    assert Hold().net_cash(day) == pytest.approx(BuyAndHold().net_cash(day))

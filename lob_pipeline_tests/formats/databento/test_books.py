"""From records to events and books: worked cases, and random markets against a plain Python book."""

import collections
import datetime as dt
import random

import databento_dbn as dbn
import numpy as np
import pytest

from benchmarks.dbn_files import INSTRUMENT, mbo_records
from lob_pipeline.formats.databento import dbn_file
from lob_pipeline.formats.databento.records import END_OF_EVENT as LAST
from lob_pipeline_tests.formats.databento.records import ABC, CENT, OPENING, SECOND, START, by_price, mbo

# Each case follows OPENING, which leaves order 1 bidding for 10 at 99, and order 2 offering 20 at 101.
CASES = {
    "cancels": ("3 C B 99 4 1 L; 4 C B 99 6 1 L", [("CANCEL", 1, 4, 99, 1), ("DELETE", 1, 6, 99, 1)]),
    "a smaller order keeps its place": ("3 M B 99 7 1 L", [("CANCEL", 1, 3, 99, 1)]),
    "a larger order loses it": ("3 M B 99 11 1 L", [("DELETE", 1, 10, 99, 1), ("ADD", 1, 11, 99, 1)]),
    "a moved order loses it": ("3 M A 102 5 2 L", [("DELETE", 2, 20, 101, -1), ("ADD", 2, 5, 102, -1)]),
    "a modify of an unknown order adds it": ("3 M B 98 5 3 L", [("ADD", 3, 5, 98, 1)]),
    "a Nasdaq execution": ("3 T B 101 5 0 L; 3 F A 101 5 2 L; 3 C A 101 5 2 L", [("EXECUTION", 2, 5, 101, -1)]),
    "a CME execution": ("3 T A 99 4 9 -; 3 F B 99 4 1 -; 3 M B 99 6 1 L", [("EXECUTION", 1, 4, 99, 1)]),
    "an execution at another price": (
        "3 T B 100 5 0 -; 3 F A 100 5 2 -; 3 C A 101 5 2 L",
        [("EXECUTION", 2, 5, 100, -1)],
    ),
    "an iceberg": (
        "3 T A 99 13 9 -; 3 F B 99 13 1 -; 3 M B 99 7 1 L",
        [("EXECUTION", 1, 10, 99, 1), ("ADD", 1, 3, 99, 1), ("EXECUTION", 1, 3, 99, 1), ("ADD", 1, 7, 99, 1)],
    ),
    "a fill that changes nothing": (
        "3 T A 99 10 9 -; 3 F B 99 10 1 L",
        [("EXECUTION", 1, 10, 99, 1), ("ADD", 1, 10, 99, 1)],
    ),
    "an order modified to cross": (
        "3 T B 101 10 1 -; 3 F B 101 10 1 -; 3 F A 101 10 2 -; 3 C B 99 10 1 -; 3 M A 101 10 2 L",
        [("DELETE", 1, 10, 99, 1), ("EXECUTION", 2, 10, 101, -1)],
    ),
    "a trade beyond its fills": (
        "3 T B 101 8 0 -; 3 F A 101 5 2 -; 3 C A 101 5 2 L",
        [("HIDDEN_EXECUTION", 0, 3, 101, -1), ("EXECUTION", 2, 5, 101, -1)],
    ),
    "a trade with no side": ("3 T N 100.5 7 0 L", [("HIDDEN_EXECUTION", 0, 7, 100.5, 0)]),
    "a CME auction": (
        "3 T N 100 10 0 -; 3 F N 100 10 1 -; 3 F N 100 10 2 -; 3 C B 99 10 1 -; 3 M A 101 10 2 L",
        [("CROSS", 0, 10, 100, 0), ("DELETE", 1, 10, 99, 1), ("CANCEL", 2, 10, 101, -1)],
    ),
    "a fill that is not printed": ("3 F A 101 5 2 -; 3 C A 101 5 2 L", [("CANCEL", 2, 5, 101, -1)]),
}


@pytest.mark.parametrize("case", CASES)
def test_events(read, case):
    script, expected = CASES[case]
    found = read(f"{OPENING}; {script}")
    assert [row.event for row in found.rows[3:]] == expected
    assert not found.dropped


def test_no_row_shows_a_half_changed_book(read):
    replaced = read(f"{OPENING}; 3 C B 99 10 1 -; 3 A B 100 10 3 L").rows[3:]
    assert [row.bids for row in replaced] == [{100: 10}, {100: 10}]
    crossing = "3 A B 101 5 3 -; 3 T B 101 5 3 -; 3 F A 101 5 2 -; 3 C A 101 5 2 -; 3 C B 101 5 3 L"
    assert [(row.asks, row.bids) for row in read(f"{OPENING}; {crossing}").rows[3:]] == [({101: 15}, {99: 10})] * 3


def test_an_execution_has_the_book_that_it_left(read):
    rows = read(f"{OPENING}; 3 T B 101 20 3 -; 3 F A 101 20 2 -; 3 C A 101 20 2 -; 3 A B 101 5 3 L").rows[3:]
    assert [(row.asks, row.bids) for row in rows] == [({}, {99: 10}), ({}, {101: 5, 99: 10})]


@pytest.mark.parametrize("clear", ["", "9 R N - 0 0 S;"])
def test_a_snapshot_replaces_the_book_in_one_row_at_its_time_of_receipt(read, clear):
    records = mbo(f"{OPENING}; {clear} 9 A B 98 3 1 S; 9 A A 103 4 5 S; 20 C B 98 1 1 L")
    records["ts_event"][3:-1] = START - 86_400 * SECOND
    snapshot, after = read(records).rows[3:]
    assert snapshot == (records["ts_recv"][3], ("BOOK_UPDATE", 0, 0, 0, 0), {103: 4}, {98: 3})
    assert after.bids == {98: 2}


def test_a_later_snapshot_replaces_the_one_just_before_it(read):
    assert [row.bids for row in read("0 A B 98 3 1 S; 600 A B 97 3 2 S").rows] == [{98: 3}, {97: 3}]


@pytest.mark.parametrize(
    ("script", "is_partial"),
    [
        (OPENING, False),
        ("0 A B 99 10 1 S; 1 A A 101 20 2 L", False),
        ("0 A B 99 10 0 T; 0 A A 101 20 0 TL", False),
        ("1 A B 99 10 1 L; 2 A A 101 20 2 L", True),
        (f"{OPENING}; 3 A B 98 1 3 GL", True),
    ],
)
def test_a_book_is_partial_without_a_snapshot_or_clear_and_after_a_gap(read, script, is_partial):
    assert read(script).is_partial == is_partial


def test_a_snapshot_makes_the_next_day_whole(read):
    found = read("1 A B 99 10 1 L; 86400 A B 99 10 1 S; 86401 A B 98 1 2 L")
    assert [rows.is_partial_book for rows in found.batches][:2] == [True, False]


def test_a_feed_of_best_quotes_has_one_level_from_its_first_row(read, monkeypatch):
    monkeypatch.setattr(dbn_file, "BLOCK_BYTES", 56)
    quotes = "2 A B 99 10 0 T; 2 A A 101 20 0 TL; 3 T B 101 5 0 L; 4 A B 98 7 0 T; 4 A A - 0 0 TL"
    found = read(f"0 R N - 0 0 L; 1 R N - 0 0 L; {quotes}")
    assert {tuple(rows.columns)[-1] for rows in found.batches} == {"bid_size_1"}
    assert [(row.asks, row.bids) for row in found.rows[3:]] == [({101: 20}, {99: 10})] * 2 + [({}, {98: 7})] * 2
    assert found.rows[4].event == ("EXECUTION", 0, 5, 101, -1)


def test_bad_records_are_counted_and_the_rest_is_kept(read):
    bad = "3 C B 99 1 77 L; 4 A N 99 1 5 L; 5 A B - 1 6 L; 6 T B 99 0 0 L; 7 X B 99 1 7 L; 8 A B 97 1 8 L"
    records = mbo(f"{OPENING}; {bad}; 9 A B 96 1 9 L; 10 A B 98 1 10 L")
    records["ts_recv"][-3] = dbn.UNDEF_TIMESTAMP
    records["instrument_id"][-2] = 999
    found = read(records)
    reasons = ["unknown_order", "unknown_side", "no_price", "no_size", "unknown_action", "no_time", "unknown_symbol"]
    assert found.dropped == dict.fromkeys(reasons, 1)
    assert found.rows[-1].bids == {99: 10, 98: 1}


def test_time_is_the_venues_and_never_runs_backwards(read):
    records = mbo(f"{OPENING}; 1 A B 98 1 3 L; 4 A B 97 1 4 L; 5 A B 96 1 5 L")
    records["ts_event"][4] = dbn.UNDEF_TIMESTAMP
    found = [row.time_ns - START for row in read(records).rows]
    assert found == [0, SECOND, 2 * SECOND, 2 * SECOND, 4 * SECOND + 20_000, 5 * SECOND]


def test_fine_negative_and_huge_prices_stay_exact(read, monkeypatch):
    monkeypatch.setattr(dbn_file, "BLOCK_BYTES", 56)
    found = read(f"{OPENING}; 3 A B 98.4375 1 3 L; 4 A B -250 2 4 L; 5 A A 1e11 3 5 L; 6 C B 99 1 1 L")
    assert found.rows[-1][2:] == ({101: 20, 1e11: 3}, {99: 9, 98.4375: 1, -250: 2})
    found = read(f"{OPENING}; 3 A B 98.046875 1 3 L; 4 C B 99 1 1 L")
    assert found.rows[-1][2:] == ({101: 20}, {99: 9, 98.046875: 1})


def test_symbols_follow_the_date_and_venues_stay_apart(read):
    monday, tuesday, wednesday = (dt.date(2024, 3, day) for day in (4, 5, 6))
    records = mbo("0 A B 99 1 1 L; 1 A B 98 2 1 L; 2 A B 97 3 1 L; 86400 A B 50 4 2 L")
    records["publisher_id"][1] = 9
    records["instrument_id"][2] = 8
    mappings = [("ABC", INSTRUMENT, monday, tuesday), ("XYZ", INSTRUMENT, tuesday, wednesday), ("DEF", 8)]
    assert {book: rows[-1].bids for book, rows in read(records, mappings=mappings).books.items()} == {
        ("ABC", "XNAS"): {99: 1},
        ("ABC", "XNYS"): {98: 2},
        ("DEF", "XNAS"): {97: 3},
        ("XYZ", "XNAS"): {50: 4},
    }
    assert ("ABC-8", "XNAS") in read(records, mappings=[*ABC, ("ABC", 8)]).books


class RandomMarket:
    """Writes random events, and keeps their book in the plainest way: as a dictionary of orders."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.time_ns = START
        self.records = []
        self.orders = {}
        self.books = {}  # at the end of each time
        self.traded = 0
        self.write("R", "N", 0, 0, 0, LAST)

    def write(self, action, side, cents, size, order, flags=0):
        self.records.append((self.time_ns, action, side, cents * CENT, size, order, flags))
        if action == "R":
            self.orders.clear()
        elif action == "T":
            self.traded += size
        elif action == "C":
            side, cents, left = self.orders.pop(order)
            if left > size:
                self.orders[order] = (side, cents, left - size)
        elif action != "F":
            self.orders[order] = (side, cents, size)
        if flags & LAST:
            self.books[self.time_ns] = top_ten(self.orders)

    def step(self):
        choose = self.random
        self.time_ns += choose.choice([0, 1, 1000])
        order = choose.choice(list(self.orders) or [0])
        side, cents, size = self.orders.get(order, ("B", 0, 0))
        new_side = choose.choice("AB")
        distance = choose.randint(1, choose.choice([3, 30, 3000]))
        kind = choose.choices(["add", "cancel", "modify", "trade", "clear"], [50, 25, 15, 20, 0.1])[0]
        if kind == "add" or not size:
            new_cents = 5000 + (distance if new_side == "A" else -distance)
            self.write("A", new_side, new_cents, choose.randint(1, 9), choose.getrandbits(62), LAST)
        elif kind == "cancel":
            self.write("C", side, cents, choose.choice([size, choose.randint(1, size)]), order, LAST)
        elif kind == "modify":
            new_cents = choose.choice([cents, 5000 + (distance if side == "A" else -distance)])
            self.write("M", side, new_cents, choose.randint(1, 9), order, LAST)
        elif kind == "trade":
            filled = choose.choice([size, choose.randint(1, size + 2)])
            self.write("T", "A" if side == "B" else "B", cents, filled + choose.choice([0, 0, 2]), 0)
            self.write("F", side, cents, filled, order)
            if filled == size:
                self.write("C", side, cents, size, order, LAST)
            else:
                self.write("M", side, cents, abs(size - filled), order, LAST)
        else:
            self.write("R", "N", 0, 0, 0, LAST)


def top_ten(orders):
    sizes = {"A": collections.Counter(), "B": collections.Counter()}
    for side, cents, size in orders.values():
        sizes[side][cents] += size
    return dict(sorted(sizes["A"].items())[:10]), dict(sorted(sizes["B"].items())[-10:])


def orders_after(rows):
    """The resting orders that the neutral events alone imply."""
    orders = {}
    for event, order, size, cents, direction in (row.event for row in rows):
        side = "B" if direction > 0 else "A"
        if event == "BOOK_UPDATE":
            orders.clear()
        elif event == "ADD":
            assert order not in orders
            orders[order] = (side, cents, size)
        elif event != "HIDDEN_EXECUTION":
            left = orders.pop(order)[2] - size
            assert left > 0 if event == "CANCEL" else left == 0 if event == "DELETE" else left >= 0
            if left:
                orders[order] = (side, cents, left)
    return orders


@pytest.mark.parametrize(("seed", "block_bytes"), [(0, 1 << 20), (1, 1000), (2, 20_000)])
def test_random_markets_in_one_file_match_a_plain_book(read, monkeypatch, seed, block_bytes):
    monkeypatch.setattr(dbn_file, "BLOCK_BYTES", block_bytes)
    markets = {"ABC": RandomMarket(seed), "XYZ": RandomMarket(seed + 100)}
    parts = []
    for instrument, each in enumerate(markets.values()):
        for _ in range(1500):
            each.step()
        parts.append(mbo_records(each.records))
        parts[-1]["instrument_id"] = instrument
    records = np.concatenate(parts)
    found = read(records[records["ts_recv"].argsort(kind="stable")], mappings=[("ABC", 0), ("XYZ", 1)])
    assert not found.dropped
    for symbol, each in markets.items():
        rows = found.books[symbol, "XNAS"]
        books = {row.time_ns: (row.asks, row.bids) for row in rows}
        shown = None
        for time_ns, expected in each.books.items():  # a modify that changes nothing has no row
            shown = books.get(time_ns, shown)
            assert shown == expected
        assert orders_after(rows) == each.orders
        assert sum(row.event[2] for row in rows if "EXECUTION" in row.event[0]) == each.traded


@pytest.mark.parametrize(("schema", "levels"), [("mbp-10", 10), ("mbp-1", 1)])
@pytest.mark.parametrize("block_bytes", [100, 1 << 20])
def test_a_trade_by_price_has_the_book_after_it(read, monkeypatch, schema, levels, block_bytes):
    monkeypatch.setattr(dbn_file, "BLOCK_BYTES", block_bytes)
    records = by_price(
        schema,
        (0, "A", "A", 20, LAST, 20),
        (1, "T", "B", 5, 0, 20),
        (1, "C", "A", 5, 0, 15),
        (1, "C", "A", 3, 0, 12),
        (1, "A", "A", 1, LAST, 13),
        (2, "T", "N", 2, LAST, 13),
        (3, "T", "B", 0, LAST, 13),
        (4, "T", "B", 4, LAST, 9),
        (4, "A", "A", 2, LAST, 11),
    )
    found = read(records, schema)
    assert [row.asks[101] for row in found.rows] == [20, 15, 15, 13, 13, 13, 9, 11]
    assert [row.event for row in found.rows if row.event[0] != "BOOK_UPDATE"] == [
        ("EXECUTION", 0, 5, 101, -1),
        ("HIDDEN_EXECUTION", 0, 2, 101, 0),
        ("EXECUTION", 0, 4, 101, -1),
    ]
    assert found.dropped == {"no_size": 1}
    assert tuple(found.batches[0].columns)[-1] == f"bid_size_{levels}"


def test_tbbo_keeps_the_quote_before_each_trade_and_trades_have_no_book(read):
    trades = [(1, "T", "B", 5, 0, 20), (1, "T", "A", 3, LAST, 15)]
    events = [("EXECUTION", 0, 5, 101, -1), ("EXECUTION", 0, 3, 101, 1)]
    found = read(by_price("tbbo", *trades), "tbbo").rows
    assert [(row.event, row.asks[101]) for row in found] == list(zip(events, [20, 15], strict=True))
    found = read(by_price("trades", *trades), "trades")
    assert [row.event for row in found.rows] == events
    assert {rows.content for rows in found.batches} == {"trades"}

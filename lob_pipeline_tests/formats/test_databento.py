"""Databento's files: the book builder against a plain Python book, the other schemas, faults, and real samples."""

import collections
import datetime as dt
import itertools
import random
import zipfile

import databento_dbn as dbn
import numpy as np
import pandas as pd
import py7zr
import pytest

from benchmarks.dbn_files import INSTRUMENT, as_mbo, blank_records, header, mbo_records, write_dbn
from lob_pipeline.formats.databento import dbn_file, market, mbo_csv
from lob_pipeline.formats.databento.records import AFTER_GAP, NO_PRICE, SNAPSHOT, TOP_OF_BOOK
from lob_pipeline.formats.databento.records import END_OF_EVENT as LAST
from lob_pipeline.formats.readers import readers_of
from lob_pipeline.formats.rows import Reading, Unplaced
from lob_pipeline.formats.sources import convert_source
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.schema import Event, book_columns
from lob_pipeline_tests.helpers import lob, select, simulated_days, small_folder

START = pd.Timestamp("2024-03-04 10:00", tz="America/New_York").value
SECOND = 10**9
CENT = 10**7
ABC = [("ABC", INSTRUMENT)]
OPENING = "0 R N - 0 0 L; 1 A B 99 10 1 L; 2 A A 101 20 2 L"
FLAGS = {"L": LAST, "S": SNAPSHOT, "T": TOP_OF_BOOK, "G": AFTER_GAP, "-": 0}


def mbo(script):
    """Records of "second action side cents size order flags", separated by semicolons."""
    rows = []
    for second, action, side, cents, size, order, flags in map(str.split, script.split(";")):
        price = NO_PRICE if cents == "-" else round(float(cents) * CENT)
        time_ns = START + int(second) * SECOND
        rows.append((time_ns, action, side, price, int(size), int(order), sum(FLAGS[flag] for flag in flags)))
    return mbo_records(rows)


class Read:
    """All that a reader yields for a file. Prices are in cents, and a side of the book is a dictionary."""

    def __init__(self, path):
        reader = next(reader for reader in readers_of(path) if reader.recognizes(path))
        self.batches = []
        self.dropped = collections.Counter()
        self.books = collections.defaultdict(list)
        for rows in reader.read(path, Reading(path.parent)):
            if isinstance(rows, Unplaced):
                self.dropped[rows.reason] += rows.rows
            elif rows.dropped:
                self.dropped[rows.dropped] += len(rows)
            else:
                self.batches.append(rows)
                self.books[rows.symbol, rows.venue] += self._rows(rows)

    @staticmethod
    def _rows(rows):
        cent = 10**rows.price_decimals / 100
        columns = rows.columns
        events = (columns[name].tolist() for name in ("type", "order_id", "size", "price", "direction"))
        names = [name for name in book_columns(10) if name in columns]
        cells = np.array([columns[name] for name in names]).T.reshape(len(rows), len(names) // 4, 2, 2)
        for time_ns, event, order, size, price, direction, book in zip(rows.time_ns, *events, cells, strict=True):
            asks, bids = ({at / cent: depth for at, depth in book[:, side].tolist() if depth} for side in (0, 1))
            yield Row(int(time_ns), (Event(event).name, order, size, price / cent, direction), asks, bids)

    @property
    def rows(self):
        (rows,) = self.books.values()
        return rows

    @property
    def is_partial(self):
        return any(rows.is_partial_book for rows in self.batches)


Row = collections.namedtuple("Row", "time_ns event asks bids")


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(market, "_RECORDS_A_BOOK", 0)  # so that small blocks stay small

    def read(records, schema="mbo", mappings=ABC, **options):
        records = mbo(records) if isinstance(records, str) else records
        return Read(write_dbn(tmp_path / "day.dbn", header(schema, mappings, **options), records))

    return read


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


def by_price(schema, *rows):
    """Rows of (second, action, side, size, flags, size at the ask). The ask is 101, and so is every trade."""
    records = blank_records(schema, len(rows))
    for name in records.dtype.names:
        if "_px_" in name:
            records[name] = NO_PRICE
    for record, (second, action, side, size, flags, ask_size) in zip(records, rows, strict=True):
        values = {"action": ord(action), "side": ord(side), "size": size, "flags": flags, "price": 101 * CENT}
        values |= dict.fromkeys(["ts_event", "ts_recv"], START + second * SECOND)
        values |= {"ask_px_00": 101 * CENT, "ask_sz_00": ask_size, "bid_px_00": 99 * CENT, "bid_sz_00": 10}
        for name in values.keys() & set(records.dtype.names):
            record[name] = values[name]
    return records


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


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("name", ["day.dbn", "DAY.mbo.dbn.zst"])
def test_every_version_as_the_library_writes_it(tmp_path, read, version, name):
    records = mbo(OPENING)
    fields = ("publisher_id", "instrument_id", "ts_event", "order_id", "price", "size", "ts_recv", "flags")
    encoded = [
        dbn.MBOMsg(
            **{field: int(record[field]) for field in fields},
            action=dbn.Action(chr(record["action"])),
            side=dbn.Side(chr(record["side"])),
        )
        for record in records
    ]
    path = write_dbn(tmp_path / name, header("mbo", ABC, version=version), *map(bytes, encoded))
    assert Read(path).rows == read(records).rows


def test_a_recording_of_the_live_feed(tmp_path, read):
    """It states no schema, names its symbols in records, and has a time of sending after each record."""
    raw = dbn.SType.RAW_SYMBOL
    mapping = dbn.SymbolMappingMsg(0, INSTRUMENT, START, raw, "ABC", raw, "ABC", START, START + SECOND)
    first, *others = (record.tobytes() for record in mbo(OPENING))
    trade = by_price("trades", (1, "T", "B", 5, 0, 0)).tobytes()
    records = [bytes(mapping), first, bytes(dbn.SystemMsg(START, "Heartbeat")), trade, *others]
    sent = [bytes([record[0] + 2]) + record[1:] + bytes(8) for record in records]
    found = Read(write_dbn(tmp_path / "live.dbn", header(None, [], ts_out=True), *sent))
    assert found.books == read(OPENING).books
    assert found.dropped == {"other_schema": 1}


HEADER = header("mbo", ABC)
RECORDS = mbo(OPENING).tobytes()
BROKEN = {
    "does not start as a DBN file": [b"", b"<html>403 Forbidden</html>"],
    "header is cut off": [HEADER[:50]],
    "version 9 of DBN": [b"DBN\x09" + HEADER[4:] + RECORDS],
    "cut off within record 3": [HEADER + RECORDS[:-1], HEADER + RECORDS[:-50]],
    "record 2 is damaged": [
        HEADER + RECORDS[:56] + start + RECORDS[58:] for start in (b"\0\0", b"\x0d\xa0", b"\x0e\xee")
    ],
    "ohlcv-1m, is not supported. Request one of these schemas: mbo": [header("ohlcv-1m", ABC)],
    "does not say which symbols": [header("mbo", []) + RECORDS],
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_explained(tmp_path, message):
    for content in BROKEN[message]:
        with pytest.raises(DataError, match=message):
            Read(write_dbn(tmp_path / "day.dbn", content))


TRADING = f"{OPENING}; 3 A B 98.046875 5 6412777162812 L; 4 T B 101 5 0 -; 4 F A 101 5 2 -; 4 C A 101 5 2 L"


def export(path, records, pretty=True):
    """As Databento's own library writes CSV."""
    options = {"pretty_px": pretty, "pretty_ts": pretty}
    compression = dbn.Compression.ZSTD if path.suffix == ".zst" else dbn.Compression.NONE
    with path.open("wb") as file, dbn.Transcoder(file, dbn.Encoding.CSV, compression, **options) as transcoder:
        transcoder.write(HEADER + records.tobytes())
    return path


@pytest.mark.parametrize(("name", "pretty"), [("day.csv", True), ("day.csv.zst", False)])
def test_the_csv_export_gives_the_rows_of_its_dbn(tmp_path, monkeypatch, read, name, pretty):
    monkeypatch.setattr(mbo_csv, "BATCH_ROWS", 5)
    assert Read(export(tmp_path / name, mbo(TRADING), pretty)).books == read(TRADING).books


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6412777162812", "6.41278E+12", "row 4: its order_id cannot be read"),
        ("0.980468750", "n0ne", "row 4: its price cannot be read"),
        (",6412777162812,", ",", "line 5 does not match the header"),
        (",flags,", ",marks,", "has no column flags"),
        (",symbol", ",name", "map_symbols"),
    ],
)
def test_a_csv_that_would_give_a_wrong_book_is_refused(tmp_path, old, new, message):
    path = export(tmp_path / "day.csv", mbo(TRADING))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        Read(path)


def test_a_csv_names_an_instrument_by_its_first_row_of_each_day(tmp_path, monkeypatch):
    monkeypatch.setattr(mbo_csv, "BATCH_ROWS", 2)
    path = export(tmp_path / "day.csv", mbo(f"{OPENING}; 86400 A B 50 4 3 L; 172800 A B 49 1 4 L"))
    pd.read_csv(path, dtype=str).assign(symbol=["abc", "ABC.", "", "XYZ", "XYZ"]).to_csv(path, index=False)
    found = {symbol: rows[-1][2:] for (symbol, _), rows in Read(path).books.items()}
    assert found == {"ABC": ({101: 20}, {99: 10}), "XYZ": ({}, {50: 4, 49: 1})}


def test_two_exports_joined_with_their_headers(tmp_path, read):
    records = mbo(TRADING)
    path = tmp_path / "day.csv"
    path.write_text(export(path, records[:3]).read_text() + export(path, records[3:]).read_text())
    found = Read(path)
    assert found.books == read(TRADING).books
    assert found.dropped == {"unreadable": 1}


def test_a_batch_download_with_an_evening_in_the_next_file_and_a_weekend(tmp_path):
    """UTC days start at 19:00 in New York, nine hours after `START`."""
    files = {"20240305": "32500 A B 98 1 7 L", "20240304": TRADING, "20240310": "518400 A B 98 1 7 S"}
    with zipfile.ZipFile(tmp_path / "XNAS-20240311-ABCDEF.zip", "w") as archive:
        archive.writestr("manifest.json", "{}")
        for date, script in files.items():
            member = write_dbn(tmp_path / f"xnas-itch-{date}.mbo.dbn.zst", HEADER, mbo(script))
            archive.write(member, member.name)
    delivery = convert_source(tmp_path / "XNAS-20240311-ABCDEF.zip", tmp_path)
    ((symbol, date, piece),) = delivery.pieces
    assert (symbol, date, piece.stored.rows, piece.is_partial_book) == ("ABC", dt.date(2024, 3, 4), 6, False)
    assert delivery.unplaced == {"market_closed": 1}
    ((*_, late),) = convert_source(write_dbn(tmp_path / "late.dbn", HEADER, mbo(TRADING)[1:]), tmp_path).pieces
    assert late.is_partial_book


def test_a_damaged_member_of_a_batch_download_is_named(tmp_path):
    path = tmp_path / "batch.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("day.dbn", HEADER + RECORDS)
    path.write_bytes(path.read_bytes().replace(RECORDS[:56], RECORDS[56:112]))
    with pytest.raises(DataError, match=r"day\.dbn cannot be unpacked"):
        Read(path)


def snapshots(folder):
    return select(folder, "SELECT * EXCLUDE (symbol, settings_id) FROM snapshots ORDER BY time_ns")


def test_a_day_as_dbn_has_the_snapshots_of_its_lobster_files(tmp_path):
    (day,) = simulated_days()
    lobster = small_folder(tmp_path / "lobster", [day])
    lob(lobster, "ingest")
    folder = small_folder(tmp_path / "dbn")
    records = as_mbo(day.messages, day.book, pd.Timestamp(day.date, tz="America/New_York").value)
    whole = write_dbn(folder.raw / "whole.dbn.zst", HEADER, records).read_bytes()
    (folder.raw / "cut.dbn.zst").write_bytes(whole[: len(whole) // 2])
    printed = " ".join(lob(folder, "ingest", code=1).split())
    assert "cut.dbn.zst: it is cut off or damaged" in printed
    assert len(snapshots(lobster)) > 50
    assert snapshots(folder) == snapshots(lobster)


def test_the_intc_day_as_dbn_has_the_snapshots_of_its_lobster_files(market_data, tmp_path):
    lobster = small_folder(tmp_path / "lobster")
    with py7zr.SevenZipFile(market_data / "days/INTC_2013-01-31_2013-01-31_10.7z") as archive:
        archive.extractall(lobster.raw)
    lob(lobster, "ingest")
    messages = pd.read_csv(next(lobster.raw.rglob("*_message_*")), header=None, usecols=range(6))
    messages[0] = (messages[0] * SECOND).round()
    book = pd.read_csv(next(lobster.raw.rglob("*_orderbook_*")), header=None)
    midnight_ns = pd.Timestamp("2013-01-31", tz="America/New_York").value
    folder = small_folder(tmp_path / "dbn")
    write_dbn(folder.raw / "intc.dbn.zst", HEADER, as_mbo(messages.to_numpy(np.int64), book.to_numpy(), midnight_ns))
    lob(folder, "ingest")
    assert len(snapshots(folder)) == 1727
    assert snapshots(folder) == snapshots(lobster)


def test_the_arl_book_matches_its_reference_at_every_sequence_number(market_data):
    found = Read(market_data / "vendors/databento/arl-20250717.mbo.csv")
    books = collections.defaultdict(list)
    for row in found.rows:
        books[row.time_ns].append((row.asks, row.bids))
    reference = pd.read_csv(market_data / "vendors/databento/arl-20250717.mbp-10.csv")
    reference = reference.drop_duplicates("sequence", keep="last")
    assert len(reference) == 3360
    for time, of_time in itertools.groupby(reference.to_dict("records"), lambda record: record["ts_event"]):
        # Rows have no sequence number, so those that share a time must come in order, and end with the last.
        ours = iter(books[pd.Timestamp(time).value])
        for record in of_time:
            expected = (reference_side(record, "ask"), reference_side(record, "bid"))
            assert expected in ours, record["sequence"]
        assert books[pd.Timestamp(time).value][-1] == expected
    assert not found.dropped
    assert not found.is_partial


def reference_side(record, side):
    levels = ((record[f"{side}_px_0{depth}"], record[f"{side}_sz_0{depth}"]) for depth in range(10))
    return {round(price * 100, 2): size for price, size in levels if size}


def test_the_es_hour_counts_each_trade_once(market_data):
    path = market_data / "vendors/databento/esh4-glbx-mdp3-20231225.mbo.dbn.zst"
    records = dbn.DBNDecoder(compression=dbn.Compression.ZSTD).write_and_decode(path.read_bytes())[1:]
    expected = collections.Counter()
    for trade in (record for record in records if record.action == dbn.Action.TRADE):
        expected[trade.ts_event, trade.price / CENT, {"A": 1, "B": -1, "N": 0}[str(trade.side)]] += trade.size
    found = Read(path)
    traded = collections.Counter()
    for time_ns, (event, _, size, cents, direction), asks, bids in found.rows:
        if event in ("EXECUTION", "CROSS"):
            traded[time_ns, cents, direction] += size
            assert min(asks) > max(bids)
    assert traded == expected
    assert not found.dropped


def test_the_samples_are_ingested(market_data, tmp_path):
    futures = "[symbols.ESH4.market]\ncalendar = 'CMES'\n[symbols.ESU4.market]\ncalendar = 'CMES'\n"
    venues = {"ASAI": "XCHI", "CGAU": "XCIS", "HL": "IEXG", "RIOT": "XCHI"}
    stocks = "".join(f"[symbols.{symbol}.market]\nvenue = '{venue}'\n" for symbol, venue in venues.items())
    folder = small_folder(tmp_path, settings=futures + stocks)
    lob(folder, "ingest", *market_data.glob("vendors/databento/*.dbn.zst"))
    assert select(folder, "SELECT symbol, date::TEXT, venue, levels, status FROM days ORDER BY symbol") == [
        ("ASAI", "2024-07-03", "XCHI", 10, "ok"),
        ("CGAU", "2024-07-03", "XCIS", 1, "ok"),
        ("ESH4", "2023-12-26", "GLBX", 10, "ok"),
        ("ESU4", "2024-07-02", "GLBX", 1, "ok"),
        ("HL", "2024-07-03", "IEXG", 1, "ok"),
        ("RIOT", "2024-07-03", "XCHI", 10, "ok"),
    ]
    # Two files hold these 120 trades.
    assert select(folder, "SELECT count(*), sum(trade_size) FROM snapshots WHERE symbol = 'ESU4'") == [(120, 253)]

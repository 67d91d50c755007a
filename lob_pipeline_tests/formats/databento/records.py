"""Databento's records written by hand, and what a reader makes of a file."""

import collections

import numpy as np
import pandas as pd

from benchmarks.dbn_files import INSTRUMENT, blank_records, header, mbo_records
from lob_pipeline.formats.databento.records import AFTER_GAP, NO_PRICE, SNAPSHOT, TOP_OF_BOOK
from lob_pipeline.formats.databento.records import END_OF_EVENT as LAST
from lob_pipeline.formats.readers import readers_of
from lob_pipeline.formats.rows import Reading, Unplaced
from lob_pipeline.market.schema import Event, book_columns

START = pd.Timestamp("2024-03-04 10:00", tz="America/New_York").value
SECOND = 10**9
CENT = 10**7
ABC = [("ABC", INSTRUMENT)]
OPENING = "0 R N - 0 0 L; 1 A B 99 10 1 L; 2 A A 101 20 2 L"
HEADER = header("mbo", ABC)
FLAGS = {"L": LAST, "S": SNAPSHOT, "T": TOP_OF_BOOK, "G": AFTER_GAP, "-": 0}


def mbo(script):
    """Records of "second action side cents size order flags", separated by semicolons."""
    rows = []
    for second, action, side, cents, size, order, flags in map(str.split, script.split(";")):
        price = NO_PRICE if cents == "-" else round(float(cents) * CENT)
        time_ns = START + int(second) * SECOND
        rows.append((time_ns, action, side, price, int(size), int(order), sum(FLAGS[flag] for flag in flags)))
    return mbo_records(rows)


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

"""Writes DBN files, for the benchmark and the tests."""

import collections
import datetime as dt
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import databento_dbn as dbn
import numpy as np
import pyarrow as pa

from lob_pipeline.formats.databento.records import END_OF_EVENT, LAYOUTS, NO_PRICE, RECORD_TYPES
from lob_pipeline.market.schema import Event

INSTRUMENT = 7
NASDAQ = 2
_ALWAYS = (dt.date(2000, 1, 1), dt.date(2100, 1, 1))
_FIRST_FILLER = 1 << 40
_MBO_FIELDS = ("ts_event", "action", "side", "price", "size", "order_id", "flags")


def blank_records(schema: str, count: int) -> np.ndarray:
    records = np.zeros(count, LAYOUTS[schema])
    records["length"] = records.itemsize // 4
    records["rtype"] = RECORD_TYPES[schema]
    records["publisher_id"] = NASDAQ
    records["instrument_id"] = INSTRUMENT
    return records


def mbo_records(rows: Sequence[tuple]) -> np.ndarray:
    """Each row has the time, action, side, price in billionths, size, order id and flags."""
    records = blank_records("mbo", len(rows))
    for name, values in zip(_MBO_FIELDS, zip(*rows, strict=True), strict=True):
        records[name] = list("".join(values).encode()) if name in ("action", "side") else values
    records["ts_recv"] = records["ts_event"] + 20_000
    return records


def header(schema: str | None, mappings: Iterable[tuple], **options: Any) -> bytes:
    """Each mapping is a symbol and its instrument id, and perhaps its first date and the date after its last."""
    intervals = collections.defaultdict(list)
    for symbol, instrument, *dates in mappings:
        start, end = dates or _ALWAYS
        intervals[symbol].append(SimpleNamespace(start_date=start, end_date=end, symbol=str(instrument)))
    metadata = dbn.Metadata(
        dataset="XNAS.ITCH",
        start=0,
        stype_in=dbn.SType.RAW_SYMBOL,
        stype_out=dbn.SType.INSTRUMENT_ID,
        schema=schema and dbn.Schema(schema),
        symbols=list(intervals),
        mappings=[SimpleNamespace(raw_symbol=symbol, intervals=spans) for symbol, spans in intervals.items()],
        **options,
    )
    return metadata.encode()


def write_dbn(path: Path, *parts: bytes | np.ndarray) -> Path:
    """Compressed if the name ends in .zst."""
    with pa.output_stream(path) as stream:
        for part in parts:
            stream.write(part if isinstance(part, bytes) else part.tobytes())
    return path


def as_mbo(messages: np.ndarray, book: np.ndarray, midnight_ns: int) -> np.ndarray:
    """A day in LOBSTER's columns, as one MBO event for each row.

    Such a day says nothing of the orders beyond its deepest level. So a level that comes into view gets one order
    for its whole size, and one that goes out of view has its orders cancelled.
    """
    day = _OrderFlow(midnight_ns + int(messages[0, 0]))
    moved = np.append(True, (book[1:, ::2] != book[:-1, ::2]).any(axis=1))
    for row, (time_ns, event, order_id, size, price, direction) in enumerate(messages.tolist()):
        day.time_ns = midnight_ns + time_ns
        level = ("B" if direction > 0 else "A", price)
        shown = {}
        if moved[row]:
            cells = book[row].reshape(-1, 2).tolist()
            shown = {(side, price): size for side, (price, size) in zip(itertools.cycle("AB"), cells) if size}
            change = {Event.ADD: size, Event.HIDDEN_EXECUTION: 0}.get(event, -size)
            day.reveal(shown | {level: shown.get(level, 0) - change})
        if event == Event.ADD:
            day.add(level, order_id, size)
        elif event <= Event.EXECUTION:
            day.reduce(level, order_id, size, is_trade=event == Event.EXECUTION)
        else:
            day.write("T", ("N", price), size, 0)
        if moved[row]:
            day.hide_all_but(shown)
        day.rows[-1] = (*day.rows[-1][:-1], END_OF_EVENT)
    return mbo_records(day.rows)


class _OrderFlow:
    """A level is a side and a price."""

    def __init__(self, time_ns: int) -> None:
        self.time_ns = time_ns
        self.rows = [(time_ns, "R", "N", NO_PRICE, 0, 0, 0)]
        self._queues: dict[tuple, dict[int, int]] = collections.defaultdict(dict)
        self._fillers = itertools.count(_FIRST_FILLER)

    def write(self, action: str, level: tuple, size: int, order_id: int) -> None:
        self.rows.append((self.time_ns, action, level[0], level[1] * 100_000, size, order_id, 0))

    def add(self, level: tuple, order_id: int, size: int) -> None:
        self._queues[level][order_id] = size
        self.write("A", level, size, order_id)

    def reduce(self, level: tuple, order_id: int, size: int, is_trade: bool) -> None:
        """The size of an order that is not known comes from the front of the queue."""
        queue = self._queues[level]
        while size:
            order = order_id if order_id in queue else next(iter(queue))
            taken = min(size, queue[order])
            size -= taken
            queue[order] -= taken
            if is_trade:
                self.write("T", ("A" if level[0] == "B" else "B", level[1]), taken, 0)
                self.write("F", level, taken, order)
            if queue[order]:
                self.write("M", level, queue[order], order)
            else:
                self.write("C", level, taken, order)
                del queue[order]

    def reveal(self, sizes: dict[tuple, int]) -> None:
        for level, size in sizes.items():
            if size > 0 and not self._queues[level]:
                self.add(level, next(self._fillers), size)

    def hide_all_but(self, shown: dict[tuple, int]) -> None:
        for level in sorted(self._queues.keys() - shown.keys()):
            for order, size in self._queues.pop(level).items():
                self.write("C", level, size, order)

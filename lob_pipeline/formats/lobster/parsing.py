"""Blocks of LOBSTER CSV text to checked Arrow tables."""

import codecs
import csv
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lob_pipeline.errors import LobError
from lob_pipeline.formats.lobster.names import Kind
from lob_pipeline.market.calendar import HOUR
from lob_pipeline.market.schema import MESSAGE_COLUMNS, TICK_LEVELS, Event, book_columns

MAX_LEVELS = 1000
MAX_LINE_BYTES = 1 << 16
ORIGINAL = "Use the file as LOBSTER delivered it."
_INTEGER = re.compile(r"-?\d{1,18}([.,]0?)?", re.ASCII)
_TIME = re.compile(r"\d{1,9}([.,]\d*)?", re.ASCII)
_DECIMAL = re.compile(r"-?\d+[.,]?\d*([eE][+-]?\d+)?", re.ASCII)


class RowError(LobError):
    """A fault at a row of data, counted from 0 within its block."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Layout:
    """How a file is laid out, as its first line shows."""

    kind: Kind
    delimiter: str
    fields: int

    @functools.cached_property
    def columns(self) -> Sequence[str]:
        return MESSAGE_COLUMNS if self.kind == "message" else book_columns(self.fields // 4)

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """Of what is kept. Deeper levels are checked, but nothing reads them."""
        return pa.schema([pa.field(name, pa.int64(), nullable=False) for name in self.columns[: 4 * TICK_LEVELS]])


def read_layout(start: bytes, kind: Kind) -> tuple[Layout, int]:
    """The layout, and the number of bytes before the first row of data."""
    if b"\0" in start:
        raise LobError("it is not plain text (UTF-16, or a spreadsheet's own format?). Save it as UTF-8 CSV.")
    offset = len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0
    lines = start[offset:].splitlines(keepends=True)
    # Blank lines and headers hold no number; a damaged row still holds some, and is reported as such.
    while lines and not any(_DECIMAL.fullmatch(cell) for cell in _split(lines[0])[1]):
        offset += len(lines.pop(0))
    if not lines:
        raise LobError(f"it holds no rows of numbers. {ORIGINAL}")
    delimiter, cells = _split(lines[0])
    if kind == "message" and len(cells) not in (6, 7):
        raise LobError(f"its first row has {len(cells)} columns; a message file has 6 or 7. {ORIGINAL}")
    if kind == "orderbook" and (len(cells) - (not cells[-1])) % 4:
        raise LobError(f"its first row has {len(cells)} columns; an order book has 4 a level. {ORIGINAL}")
    if len(cells) > 4 * MAX_LEVELS:
        raise LobError(f"it has {len(cells) // 4} levels and the limit is {MAX_LEVELS}. Request fewer.")
    return Layout(kind, delimiter, len(cells)), offset


def delimiter_of(line: str) -> str:
    return next((mark for mark in ";\t" if mark in line), ",")


def _split(line: bytes, delimiter: str | None = None) -> tuple[str, list[str]]:
    text = line.decode(errors="replace")
    delimiter = delimiter or delimiter_of(text)
    return delimiter, [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter), [])]


def parse_block(block: memoryview, layout: Layout) -> pa.Table:
    """Parse whole lines."""
    from lob_pipeline.formats.lobster.number_rows import read_rows  # Numba loads only when there is a file to read

    text = np.frombuffer(block, np.uint8)
    words = np.ndarray((max(len(text) - 7, 0),), "<u8", block, strides=(1,))
    batches, at, rows = [], 0, 0
    while at < len(text):
        # An odd multiple of a cache line, so that the columns do not all fall on the same cache set.
        room = (len(text) - at) // (5 * layout.fields) // 16 * 16 + 24
        out = np.frombuffer(pa.allocate_buffer(8 * room * len(layout.columns)), np.int64).reshape(-1, room)
        count, at = read_rows(text, words, at, ord(layout.delimiter), layout.fields, layout.kind == "message", out)
        if layout.kind == "message":
            _check_messages(out[:, :count], rows)
        rows += count
        if count < room and at < len(text):
            raise RowError(rows, _fault(bytes(block[at : at + MAX_LINE_BYTES]).splitlines()[0], layout))
        columns = [
            pa.Array.from_buffers(pa.int64(), count, [None, pa.py_buffer(column)])
            for column in out[: len(layout.schema)]
        ]
        batches.append(pa.RecordBatch.from_arrays(columns, schema=layout.schema))
    return pa.Table.from_batches(batches, layout.schema)


def _check_messages(columns: np.ndarray, first_row: int) -> None:
    time_ns, event, _, size, _, direction = columns
    checks = {
        "the time is not in seconds after midnight": (time_ns >= 0) & (time_ns < 24 * HOUR),
        "the event type is not one of 1 to 7": (event >= Event.ADD) & (event <= Event.HALT),
        "the direction is neither 1 nor -1": (np.abs(direction) == 1) | (event > Event.EXECUTION),
        "the size is not positive": (size > 0) | (event > Event.EXECUTION),
    }
    for cause, valid in checks.items():
        if not valid.all():
            raise RowError(first_row + int(valid.argmin()), f"{cause}. {ORIGINAL}")


def _fault(line: bytes, layout: Layout) -> str:
    """Why a line could not be read, in the terms of the format."""
    cells = _split(line, layout.delimiter)[1]
    if len(cells) != layout.fields:
        cause = f"{len(cells)} columns where the first row has {layout.fields}"
        return f"{cause}; the file is cut short or damaged. Download it again."
    for name, cell in zip(layout.columns, cells, strict=False):
        if not (_TIME if name == "time_ns" else _INTEGER).fullmatch(cell):
            return f"{name.removesuffix('_ns')} is {_describe(name, cell)}. {ORIGINAL}"
    return f"it holds stray characters. {ORIGINAL}"


def _describe(column: str, cell: str) -> str:
    if not _DECIMAL.fullmatch(cell):
        return f"{cell[:40]!r}, not a number" if cell else "empty"
    if "e" in cell.lower():
        return f"{cell}: a spreadsheet has rounded it"
    if column == "time_ns":
        return f"{cell[:40]}, not seconds after midnight"
    if re.fullmatch(r"\d{1,3}[.,]\d{3}", cell):
        return f"{cell}, with a thousands separator or decimals"
    if "price" in column:
        return f"{cell[:40]}: prices must be whole numbers of 1/10,000 dollar, not dollars"
    return f"{cell[:40]}, not a whole number"

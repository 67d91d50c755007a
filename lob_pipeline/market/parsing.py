"""Blocks of LOBSTER CSV text to checked Arrow tables."""

import codecs
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lob_pipeline.errors import LobError
from lob_pipeline.market.calendar import HOUR, SECOND
from lob_pipeline.market.lobster import MESSAGE_COLUMNS, Event, book_columns
from lob_pipeline.market.names import Kind

MAX_LEVELS = 1000
ORIGINAL = "Use the file as LOBSTER delivered it."
_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)
_DECIMAL = re.compile(r"-?\d+[.,]?\d*([eE][+-]?\d+)?", re.ASCII)


class RowError(LobError):
    """A fault at a line, counted from 0 within its block."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Layout:
    """How a file is laid out, as its first line shows."""

    kind: Kind
    delimiter: str
    fields: int
    decimal_point: str

    @property
    def columns(self) -> list[str]:
        return list(MESSAGE_COLUMNS) if self.kind == "message" else book_columns(self.fields // 4)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([pa.field(name, pa.int64(), nullable=False) for name in self.columns])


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
    if kind == "orderbook" and len(cells) % 4:
        raise LobError(f"its first row has {len(cells)} columns; an order book has 4 a level. {ORIGINAL}")
    if len(cells) > 4 * MAX_LEVELS:
        raise LobError(f"it has {len(cells) // 4} levels and the limit is {MAX_LEVELS}. Request fewer.")
    decimal_comma = delimiter != "," and any(b"," in line for line in lines)
    return Layout(kind, delimiter, len(cells), "," if decimal_comma else "."), offset


def _split(line: bytes, delimiter: str | None = None) -> tuple[str, list[str]]:
    text = line.decode(errors="replace")
    delimiter = delimiter or next((mark for mark in ";\t" if mark in text), ",")
    return delimiter, [cell.strip().strip('"') for cell in text.split(delimiter)]


def parse_block(block: memoryview, layout: Layout) -> pa.Table:
    """Parse whole lines. Rows with every cell empty are passed over."""
    columns = layout.columns
    types = dict.fromkeys(columns, pa.int64()) | {"time_ns": pa.float64()}
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(block),
            pa.csv.ReadOptions(column_names=[*columns, "participant"][: layout.fields], use_threads=False),
            pa.csv.ParseOptions(delimiter=layout.delimiter),
            pa.csv.ConvertOptions(
                column_types=types,
                include_columns=columns,
                null_values=[""],
                decimal_point=layout.decimal_point,
            ),
        )
    except pa.ArrowInvalid as error:
        raise _first_fault(block, layout) or RowError(0, f"{error}. {ORIGINAL}") from None
    if any(column.null_count for column in table.columns):
        if fault := _first_fault(block, layout):
            raise fault
        table = table.drop_null()
    if layout.kind == "message":
        table = _with_nanoseconds(table)
    return pa.Table.from_arrays(table.columns, schema=layout.schema)


def _with_nanoseconds(table: pa.Table) -> pa.Table:
    seconds, event, direction = (table[name].to_numpy() for name in ("time_ns", "type", "direction"))
    checks = {
        "the time is not in seconds after midnight": (seconds >= 0) & (seconds < 24 * HOUR / SECOND),
        "the event type is not one of 1 to 7": (event >= Event.ADD) & (event <= Event.HALT),
        "the direction is neither 1 nor -1": (np.abs(direction) == 1) | (event > Event.EXECUTION),
        "the size is not positive": (table["size"].to_numpy() > 0) | (event > Event.EXECUTION),
    }
    for cause, valid in checks.items():
        if not valid.all():
            raise RowError(int(valid.argmin()), f"{cause}. {ORIGINAL}")
    # A double resolves a hundredth of a nanosecond at this size, so rounding recovers the digits.
    return table.set_column(0, "time_ns", pc.cast(pa.array(np.rint(seconds * SECOND)), pa.int64()))


def _first_fault(block: memoryview, layout: Layout) -> RowError | None:
    """Explain a block that Arrow refused, in the terms of the format."""
    for number, line in enumerate(bytes(block).splitlines()):
        cells = _split(line, layout.delimiter)[1]
        if not any(cells):
            continue
        if len(cells) != layout.fields:
            cause = f"{len(cells)} columns where the first row has {layout.fields}"
            return RowError(number, f"{cause}; the file is cut short or damaged. Download it again.")
        for name, cell in zip(layout.columns, cells, strict=False):
            if not (_DECIMAL if name == "time_ns" else _INTEGER).fullmatch(cell):
                return RowError(number, f"{name.removesuffix('_ns')} is {_describe(name, cell)}. {ORIGINAL}")
    return None


def _describe(column: str, cell: str) -> str:
    if not _DECIMAL.fullmatch(cell):
        return f"{cell[:40]!r}, not a number" if cell else "empty"
    if "e" in cell.lower():
        return f"{cell}: a spreadsheet has rounded it"
    if "price" in column:
        return f"{cell[:40]}: prices must be whole numbers of 1/10,000 dollar, not dollars"
    return f"{cell[:40]}, not a whole number"

"""Blocks of LOBSTER CSV text to checked tables of integers, through Arrow's CSV reader."""

import codecs
import csv
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lob_pipeline.formats.lobster.cells import NUMBER, PADDING, USE_ORIGINAL, RowError, plain_numbers
from lob_pipeline.formats.lobster.names import Kind
from lob_pipeline.market.clock import HOUR
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.schema import MESSAGE_COLUMNS, TICK_LEVELS, Event, book_columns

MAX_LEVELS = 1000
MAX_LINE_BYTES = 1 << 16
_SECONDS = pa.decimal128(18, 13)  # a float could round to the wrong nanosecond


@dataclass(frozen=True)
class Layout:
    """How a file is laid out, as its first row of numbers shows."""

    kind: Kind
    delimiter: str
    fields: int

    @property
    def levels(self) -> int:
        return self.fields // 4 if self.kind == "orderbook" else 0

    @functools.cached_property
    def columns(self) -> Sequence[str]:
        """The fields that must hold numbers. Any that follow are ignored."""
        return MESSAGE_COLUMNS if self.kind == "message" else book_columns(self.levels)

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """The columns that are imported. Deeper levels are only checked."""
        return pa.schema([pa.field(name, pa.int64(), nullable=False) for name in self.columns[: 4 * TICK_LEVELS]])


def delimiter_of(line: str) -> str:
    return next((mark for mark in ";\t" if mark in line), ",")


def read_layout(start: bytes, kind: Kind) -> tuple[Layout, int]:
    """The layout, and the number of bytes of titles and headers before the first row of numbers."""
    lines = start.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    for index, line in enumerate(lines):
        text = line.decode(errors="replace")
        delimiter = delimiter_of(text)
        cells = [cell.strip(PADDING) for cell in next(csv.reader([text], delimiter=delimiter), [])]
        if _is_data(cells):
            _check_width(cells, kind)
            return Layout(kind, delimiter, len(cells)), len(start) - sum(map(len, lines[index:]))
    if b"\0" in start:
        raise DataError("it is not plain text (UTF-16, or a spreadsheet's own format?). Save it as UTF-8 CSV.")
    raise DataError(f"it holds no rows of numbers between commas, semicolons or tabs. {USE_ORIGINAL}")


def _is_data(cells: Sequence[str]) -> bool:
    """A damaged row still holds several numbers, and must be reported rather than skipped as a header."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    is_pandas_header = numbers == [str(column) for column in range(len(numbers))]
    return len(numbers) > 1 and not is_pandas_header


def _check_width(cells: Sequence[str], kind: Kind) -> None:
    """Empty cells at the end, which a trailing separator leaves, do not count."""
    if kind == "message" and (len(cells) < 6 or any(cells[7:])):
        raise DataError(f"its first row has {len(cells)} columns; a message file has 6 or 7. {USE_ORIGINAL}")
    if kind == "orderbook" and any(cells[len(cells) // 4 * 4 :]):
        raise DataError(f"its first row has {len(cells)} columns; an order book has 4 a level. {USE_ORIGINAL}")
    if len(cells) // 4 > MAX_LEVELS:
        raise DataError(f"it has {len(cells) // 4} levels and the limit is {MAX_LEVELS}. Request fewer.")


def parse_block(block: memoryview, layout: Layout) -> pa.Table:
    """Whole lines as a table of `layout.schema`. Raises `RowError` for a row that breaks the format."""
    try:
        table = _as_integers(_read(block, layout, pa.int64()), layout)
    except ValueError:  # Arrow names no row, and refuses harmless things such as "5.0" or a row of empty cells
        table = _as_integers(_read_as_text(block, layout), layout)
    if layout.kind == "message":
        _check_messages(table)
    return table


def _read(block: memoryview | bytes, layout: Layout, cell_type: pa.DataType, **parsing: object) -> pa.Table:
    """Times are left as text, whatever `cell_type` is."""
    names = [*layout.columns, *["ignored"] * (layout.fields - len(layout.columns))]
    table = pa.csv.read_csv(
        pa.py_buffer(block),
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        pa.csv.ParseOptions(delimiter=layout.delimiter, **parsing),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(names, cell_type) | {"time_ns": pa.string()},
            include_columns=layout.columns,
            null_values=[],
        ),
    )
    if layout.kind == "message" and layout.delimiter != ",":
        return table.set_column(0, "time_ns", pc.replace_substring(table["time_ns"], ",", "."))
    return table


def _read_as_text(block: memoryview, layout: Layout) -> pa.Table:
    """The slow way to read: it drops blank rows, and finds the row and cause of a fault."""
    blank = f"{PADDING}{layout.delimiter}".encode()
    lines = [line for line in bytes(block).splitlines() if line.strip(blank)]
    text = b"\n".join([*lines, b"\n"]).decode(errors="replace").encode()
    ragged = []

    def note_ragged(row: pa.csv.InvalidRow) -> str:
        cause = f"{row.actual_columns} columns where the first row has {layout.fields}"
        ragged.append(RowError(row.number - 1, f"{cause}; the file is cut short or damaged", "Download it again."))
        return "skip"

    cells = _read(text, layout, pa.string(), invalid_row_handler=note_ragged)
    cells = cells.slice(0, ragged[0].row if ragged else None)  # a fault in an earlier row is reported first
    numbers = plain_numbers(pa.table([pc.ascii_trim(column, PADDING) for column in cells], cells.column_names))
    if ragged:
        raise ragged[0]
    return numbers


def _as_integers(table: pa.Table, layout: Layout) -> pa.Table:
    columns = table.columns[: len(layout.schema)]
    if layout.kind == "message":
        columns[0] = _nanoseconds(columns[0].combine_chunks())
    return pa.Table.from_arrays(columns, schema=layout.schema)


def _nanoseconds(seconds: pa.StringArray) -> np.ndarray:
    """Exact, with any further decimals rounded half up."""
    if np.frombuffer(seconds.buffers()[2], np.uint8).max(initial=0) > ord("9"):
        raise ValueError("a time holds a letter")  # Arrow would accept 3.42E+04, which has lost its decimals
    # A decimal is a 128-bit count of its smallest unit, and 18 digits fit the lower half.
    unscaled = np.frombuffer(seconds.cast(_SECONDS).buffers()[1], np.int64, 2 * len(seconds))[::2]
    nanosecond = 10 ** (_SECONDS.scale - 9)
    return (unscaled + nanosecond // 2) // nanosecond


def _check_messages(messages: pa.Table) -> None:
    time_ns, event, _, size, _, direction = (column.to_numpy() for column in messages.columns)
    checks = {
        "the time is not in seconds after midnight": (time_ns >= 0) & (time_ns < 24 * HOUR),
        "the event type is not one of 1 to 7": (event >= Event.ADD) & (event <= Event.HALT),
        "the direction is neither 1 nor -1": (np.abs(direction) == 1) | (event > Event.EXECUTION),
        "the size is not positive": (size > 0) | (event > Event.EXECUTION),
    }
    for cause, valid in checks.items():
        if not valid.all():
            raise RowError(int(valid.argmin()), cause)

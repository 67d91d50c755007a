"""Finds a CSV file's header, under any title, and how its cells are separated."""

import collections
import csv
import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from lob_pipeline.formats.lobster.names import EXPECTED_NAME
from lob_pipeline.market.faults import DataError

MOST_COLUMNS = 5000
_HEAD_BYTES = 1 << 19
_LINES = 200
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_LINE_END = r"\r\n|\r|\n"
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    lines_before: int
    has_decimal_commas: bool
    mixes_line_ends: bool


def read_header(path: Path) -> Header:
    """DuckDB's own guess is not used: given ragged rows, it may skip data or take a title for the header."""
    head = _head(path)
    lines = re.split(_LINE_END, head, maxsplit=_LINES)[:_LINES]
    tables = {mark: [_cells(line, mark) for line in lines] for mark in ";\t|,"}
    widths = {mark: _usual_width(rows) for mark, rows in tables.items()}
    # Decimal commas split a row as well as its semicolons do, but not its header.
    found = [
        (widths[mark], -index, mark)
        for mark, rows in tables.items()
        if (index := next((at for at, row in enumerate(rows) if _is_header(row, widths[mark])), None)) is not None
    ]
    if not found:
        raise DataError(
            "it has no header row that names its columns, between commas, semicolons or tabs. Add one; or, if it is "
            f"a LOBSTER file, name the pair {EXPECTED_NAME}."
        )
    width, index, delimiter = max(found)
    if width > MOST_COLUMNS:
        raise DataError(f"it has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Drop those that are not needed.")
    names, *rows = tables[delimiter][-index:]
    names = [cell or f"column{place}" for place, cell in enumerate(names)]
    has_decimal_commas = delimiter != "," and _has_decimal_commas(rows)
    return Header(names, delimiter, -index, has_decimal_commas, len({*re.findall(_LINE_END, head.rstrip())}) > 1)


def open_bytes(path: Path) -> pa.NativeFile:
    """Unpacked, if the file's name says that it is packed."""
    return pa.input_stream(pa.OSFile(str(path)), compression=_COMPRESSIONS.get(path.suffix.lower()))


def _head(path: Path) -> str:
    with open_bytes(path) as stream:
        head = stream.read(_HEAD_BYTES)
    if b"\0" in head:
        raise DataError("it is not plain text (UTF-16, or a spreadsheet's own format?). Save it as UTF-8 CSV.")
    if not head.strip():
        raise DataError("it is empty. Download it again.")
    return head.decode("utf-8-sig", errors="replace")


def _cells(line: str, delimiter: str) -> list[str]:
    row = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def _usual_width(rows: list[list[str]]) -> int:
    counts = collections.Counter(len(row) for row in rows if len(row) > 1)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _is_header(row: list[str], width: int) -> bool:
    """A title that a spreadsheet has padded to the table's width has few cells that are not empty."""
    return len(row) == width and 2 * sum(map(bool, row)) > width and not any(map(_NUMBER.fullmatch, row))


def _has_decimal_commas(rows: list[list[str]]) -> bool:
    """1,234 could be either, so another number must show it."""
    cells = [cell for row in rows for cell in row]
    return any(re.fullmatch(r"-?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+)", cell) for cell in cells) and not any(
        re.fullmatch(r"-?\d+\.(\d\d?|\d{4,})", cell) for cell in cells
    )

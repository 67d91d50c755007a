"""How a number may be spelled in a LOBSTER file, and why any other spelling is refused."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from lob_pipeline.market.faults import DataError, Fault

USE_ORIGINAL = "Use the file as LOBSTER delivered it."
PADDING = ' \t"'
NUMBER = re.compile(r"-?\d+[.,]?\d*([eE][+-]?\d+)?", re.ASCII)
_INTEGER = r"^(?P<number>-?\d{1,18})(?:[.,]0?)?$"  # "5.0" is 5, but "5.000" may be 5,000
_TIME = r"^(?P<number>\d{1,5}(?:\.\d{0,10}|$))\d*$"  # decimals after the tenth cannot change the nanosecond


class RowError(DataError):
    """A fault in one row. `row` counts from 0 within the block of rows that was being read."""

    def __init__(self, row: int, cause: str, remedy: str = USE_ORIGINAL, fault: Fault = Fault.UNREADABLE) -> None:
        super().__init__(f"{cause}. {remedy}", fault)
        self.row = row


def plain_numbers(cells: pa.Table) -> pa.Table:
    """Text cells respelled so that Arrow can cast them. Raises for the first cell that is no valid number."""
    columns, faults = {}, []
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        found = pc.extract_regex(column, _TIME if name == "time_ns" else _INTEGER)
        columns[name] = pc.struct_field(found, "number")
        if found.null_count:
            row = pc.index(found.is_null(), True).as_py()
            faults.append(RowError(row, f"{name.removesuffix('_ns')} is {_describe(name, column[row].as_py())}"))
    if faults:
        raise min(faults, key=lambda fault: fault.row)
    return pa.table(columns)


def _describe(column: str, cell: str) -> str:
    shown = cell[:40]
    if re.fullmatch(r"-?\d{1,3}([.,\s']\d{3})+([.,]\d+)?", cell):
        return f"{shown}, with a thousands separator or decimals"
    if not NUMBER.fullmatch(cell):
        return f"{shown!r}, not a number" if cell else "empty"
    if "e" in cell.lower():
        return f"{shown}, with an exponent, as when a spreadsheet has rounded it"
    if column == "time_ns":
        return f"{shown}, not seconds after midnight"
    if "price" in column:
        return f"{shown}: prices must be whole numbers of 1/10,000 dollar, not dollars"
    return f"{shown}, not a whole number"

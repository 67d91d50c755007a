"""How the text of a cell becomes a number or a time, as SQL. A cell that does not fit becomes NULL."""

import re
from collections.abc import Sequence

MISSING = ("", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", "<NA>", "NAT", ".")
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
# DuckDB's own casts ignore what follows a time, such as a zone or PM, so the whole cell is matched first.
_FORMS = {
    "BIGINT": r"[-+]?\d{1,19}",
    "DOUBLE": r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?",
    "DATE": _DATE,
    "TIME": rf"(0 days )?{_CLOCK}",
    "TIMESTAMP": rf"{_DATE}[T ]{_CLOCK}",
    "TIMESTAMPTZ": rf"{_DATE}[T ]{_CLOCK}(Z| UTC|[-+]\d\d(:?\d\d)?)",
}
NUMBER_TYPES = ("BIGINT", "DOUBLE")
GROUPED = r"[-+]?\d{1,3}([,' \xa0]\d{3})+(\.\d+)?"  # with a thousands separator


def name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def is_missing(cell: str) -> str:
    return f"({cell} IS NULL OR upper(trim({cell}::VARCHAR)) IN {MISSING})"


def type_of(sample: Sequence[str | None]) -> str:
    """The DuckDB type that most of the cells are written in. A few bad ones do not change it."""
    cells = [cell.strip() for cell in sample if cell and cell.strip().upper() not in MISSING]
    fits = {kind: sum(bool(re.fullmatch(form, cell)) for cell in cells) for kind, form in _FORMS.items()}
    kind = max(fits, key=fits.__getitem__)
    if 2 * fits[kind] <= len(cells):
        return "VARCHAR" if cells else "DOUBLE"
    has_nanoseconds = kind.startswith("TIME") and any(re.search(r"\.\d{7}", cell) for cell in cells)
    return f"{kind}_NS" if has_nanoseconds else kind


def cast(cell: str, kind: str) -> str:
    if kind == "VARCHAR":
        return cell
    if kind in NUMBER_TYPES:
        return f"try_cast({cell} AS {kind})"
    plain = f"replace({cell}, '0 days ', '')" if kind.removesuffix("_NS") == "TIME" else cell
    form = rf"\s*({_FORMS[kind.removesuffix('_NS')]})\s*"
    return f"CASE WHEN regexp_full_match({cell}, {text(form)}) THEN try_cast({plain} AS {kind}) END"


# A date may also be written 20240304, or with the time of its midnight.
AS_DATE = rf"""CASE WHEN regexp_full_match(trim(cell::VARCHAR), '\d{{8}}')
    THEN try_strptime(trim(cell::VARCHAR), '%Y%m%d')::DATE
    WHEN regexp_matches(cell::VARCHAR, '^\s*{_DATE}') THEN try_cast(cell::VARCHAR AS DATE) END"""

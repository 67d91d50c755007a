"""The compiled reader of LOBSTER's rows of numbers.

A book row nearly repeats the row before, so most cells are recognized by one comparison and never parsed. That makes
this about five times as fast as Arrow's CSV reader, and times come out as exact nanoseconds.
"""

import numpy as np

from lob_pipeline.compiled import kernel, kernel_leaf

_LF, _CR, _MINUS, _ZERO, _SPACE, _QUOTE = b'\n\r-0 "'
_POINT, _COMMA = b".,"
_MOST_DIGITS = 18


@kernel_leaf
def _byte(text: np.ndarray, at: int) -> int:
    return text[np.uint64(at)] if at < len(text) else _LF


@kernel_leaf
def _past_padding(text: np.ndarray, at: int) -> int:
    while _byte(text, at) == _SPACE or _byte(text, at) == _QUOTE:
        at += 1
    return at


@kernel_leaf
def _number(text: np.ndarray, at: int, is_time: bool, delimiter: int) -> tuple[int, int]:
    """The cell's value and where it ends, which is -1 if it holds no number."""
    at = _past_padding(text, at)
    sign = -1 if _byte(text, at) == _MINUS else 1
    start = at = at + (sign < 0)
    value = 0
    while 0 <= _byte(text, at) - _ZERO <= 9:
        value = 10 * value + _byte(text, at) - _ZERO
        at += 1
    if not 0 < at - start <= (9 if is_time else _MOST_DIGITS):
        return 0, -1
    tenths_of_nanoseconds, place = 0, 10**9
    if _byte(text, at) == _POINT or _byte(text, at) == _COMMA != delimiter:
        at += 1
        while 0 <= _byte(text, at) - _ZERO <= 9:
            if not is_time and (_byte(text, at) != _ZERO or place < 10**9):  # "5.0" is 5; "5.000" may be 5000
                return 0, -1
            tenths_of_nanoseconds += place * (_byte(text, at) - _ZERO)
            place //= 10
            at += 1
    if is_time:
        value = value * 10**9 + (tenths_of_nanoseconds + 5) // 10
    return sign * value, _past_padding(text, at)


@kernel
def read_rows(
    text: np.ndarray, words: np.ndarray, at: int, delimiter: int, fields: int, timed: bool, out: np.ndarray
) -> tuple[int, int]:
    """Fill `out[column, row]` from `text[at:]`. Returns the rows read and where reading stopped.

    It stops at the end, when `out` is full, or at the start of a faulty line. `words[i]` is the eight bytes from
    `text[i]` on. Fields beyond `len(out)`, and lines with only empty cells, are passed over.
    """
    columns, rows = len(out), 0
    # For each column, its last cell: the value, the length with its delimiter, and the bytes if they fit a word.
    values, lengths = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
    masks, known = np.zeros(columns, np.uint64), np.ones(columns, np.uint64)
    while at < len(text) and rows < out.shape[1]:
        line = at
        while _byte(text, at) == delimiter or _byte(text, at) == _SPACE or _byte(text, at) == _QUOTE:
            at += 1
        if _byte(text, at) == _LF or _byte(text, at) == _CR:
            at += 1
            continue
        at = line
        for column in range(columns):
            word = words[np.uint64(at)] if at < len(words) else np.uint64(0)
            if word & masks[column] != known[column]:
                values[column], end = _number(text, at, timed and column == 0, delimiter)
                if end < 0:
                    return rows, line
                ends_line = _byte(text, end) == _LF or _byte(text, end) == _CR
                if not (ends_line if column == fields - 1 else _byte(text, end) == delimiter):
                    return rows, line
                lengths[column] = end + 1 - at
                fits = lengths[column] <= 8 and at < len(words)
                masks[column] = ~np.uint64(0) >> np.uint64(64 - 8 * lengths[column]) if fits else np.uint64(0)
                known[column] = word & masks[column] if fits else np.uint64(1)
            out[column, rows] = values[column]
            at += lengths[column]
        while fields > columns and _byte(text, at) != _LF and _byte(text, at) != _CR:
            if _byte(text, at) == delimiter:
                return rows, line
            at += 1
        rows += 1
    return rows, min(at, len(text))

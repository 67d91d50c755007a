"""Failures that are the user's to act on. They are shown as a message, never as a traceback."""

import difflib
import errno
import os
from collections.abc import Iterable


class LobError(Exception):
    """Names what is wrong, where, and the remedy."""


class NotEnoughData(LobError):
    """The data is sound but cannot support the work asked for, which is skipped with this reason."""


class Unavailable(LobError):
    """A service or a worker is missing. It says nothing about the data, so it is never stored as a result."""


def suggestion(mistyped: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    close = difflib.get_close_matches(mistyped, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known[:30]) or 'none yet'}."


def is_disk_full(error: BaseException | None) -> bool:
    """SQLite, Arrow, DuckDB and PyTorch each raise an error of their own, so the text decides."""
    signs = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full", "disk I/O error")
    return error is not None and (any(sign in str(error) for sign in signs) or is_disk_full(error.__context__))


def explain(error: BaseException) -> str:
    if is_disk_full(error):
        return "The disk is full, or failing. Free some space (see `lob prune`) and run again; finished work is kept."
    if isinstance(error, LobError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    return f"{type(error).__name__}: {error}"

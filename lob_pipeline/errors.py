"""Failures that are the user's to act on. They are shown as a message, never as a traceback."""

import difflib
import errno
import os
import traceback
from collections.abc import Iterable
from pathlib import Path


class LobError(Exception):
    """Names what is wrong, where, and the remedy."""


class NotEnoughData(LobError):
    """The data is sound but cannot support the work asked for, which is skipped with this reason."""


class Unavailable(LobError):
    """A service or a worker is missing. It says nothing about the data, so it is never stored as a result."""


class UndeclaredSetting(Exception):
    """A fault in a stage or a model, so it is shown with the line that caused it."""


def near_miss(mistyped: str, choices: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    close = difflib.get_close_matches(mistyped, sorted(set(choices) - {mistyped}), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def suggestion(mistyped: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    return near_miss(mistyped, known).strip() or f"Choose from: {', '.join(known[:30]) or 'none yet'}."


def note_origin(error: BaseException) -> None:
    """Name the last line of this package that ran, since a traceback does not come back from a worker."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parent)]
    if isinstance(error, UndeclaredSetting):
        ours.pop()  # the line that read the setting, not the one that refused
    error.add_note(f"({ours[-1].filename}, line {ours[-1].lineno})")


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
    return " ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])

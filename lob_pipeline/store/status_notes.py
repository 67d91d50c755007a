"""What `lob status` shows, and the notes of it that spare a large folder a look at every result.

A note holds for as long as the files that it watches are unchanged. Moving a result removes its symbol's note.
"""

import contextlib
import datetime as dt
import functools
import importlib.metadata
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import xxhash

from lob_pipeline.store.folder import DataFolder, write_atomically

FEWEST_NOTED_DAYS = 1000  # symbol-days. A smaller folder is looked at in full each time
IMPORTS = "_imports"  # the name of that note, which no symbol can have


@dataclass(frozen=True)
class SymbolStatus:
    looked_at: str  # when its files were checked for damage
    first: str | None
    last: str | None
    days: int  # with a file
    usable: int
    gaps: list[list[str]]  # the stretches of trading days between the first and the last that have no file
    uncleaned: int
    done: dict[str, int]  # days, by kind of result
    possible: dict[str, int]
    stale: int
    failures: list[str]
    damage: list[str]
    presets: list[str]  # of its latest scores and backtests
    guests: list[str]  # members with walk-forward rows that lob.toml does not name


@dataclass(frozen=True)
class ImportStatus:
    symbols: list[str]
    days: int
    errors: list[str]
    damage: list[str]
    unimported: int  # files in the inbox


def now() -> str:
    return f"{dt.datetime.now():%Y-%m-%d %H:%M}"


def stamps(paths: Iterable[Path | str], folder: DataFolder) -> dict[str, Any]:
    """Take them before the look that they are to vouch for."""
    return {str(path): _stamp(str(path), is_inbox=str(path) == str(folder.raw)) for path in paths}


def _stamp(path: str, is_inbox: bool) -> Any:
    try:
        if is_inbox:  # a folder's own time misses a file that is written over
            return xxhash.xxh3_64_hexdigest(repr(sorted(_files_under(path))).encode())
        stat = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return [stat.st_size, stat.st_mtime_ns]


def _files_under(folder: str) -> Iterator[tuple[str, int]]:
    for entry in os.scandir(folder):
        if entry.is_dir():
            yield from _files_under(entry.path)
        else:
            yield entry.name, entry.stat().st_ctime_ns


@functools.cache
def _origin(folder: DataFolder) -> list[str]:
    return [str(folder.root), importlib.metadata.version("lob-pipeline")]


def write_note[Status: (SymbolStatus, ImportStatus)](
    folder: DataFolder, name: str, status: Status, watched: dict[str, Any]
) -> None:
    note = {"origin": _origin(folder), "watched": watched, "status": asdict(status)}
    write_atomically(folder.status_note(name), json.dumps(note))


def _holding_note(folder: DataFolder, name: str) -> dict[str, Any] | None:
    with contextlib.suppress(FileNotFoundError, ValueError):
        note = json.loads(folder.status_note(name).read_bytes())
        if note["origin"] == _origin(folder) and stamps(note["watched"], folder) == note["watched"]:
            return note
    return None


def read_note[Status: (SymbolStatus, ImportStatus)](folder: DataFolder, name: str, kind: type[Status]) -> Status | None:
    """None if there is none, or it no longer holds."""
    note = _holding_note(folder, name)
    return kind(**note["status"]) if note else None


def renew_note(folder: DataFolder, symbol: str) -> bool:
    """Date it now, if it still holds and names no damage. Hold the lock of the symbol's results."""
    note = _holding_note(folder, symbol)
    if not note or note["status"]["damage"]:
        return False
    write_note(folder, symbol, SymbolStatus(**note["status"] | {"looked_at": now()}), note["watched"])
    return True

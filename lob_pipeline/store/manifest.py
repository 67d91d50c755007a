"""The `result.json` of a result: its key, what it says of itself, and the files that it must have."""

import contextlib
import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import xxhash

MANIFEST = "result.json"
FileRecord = tuple[int, int, str]  # size, modification time in nanoseconds, and digest


def _digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


@dataclass(frozen=True)
class Manifest:
    key: str
    arguments: dict[str, Any]  # with the slot, enough to plan the task again
    info: dict[str, Any]
    skipped: str | None = None  # why the work could not be done
    set_aside: bool = False  # it stands in for work that kept crashing, or is built on a result that does
    seconds: float | None = None  # that the work took
    files: dict[str, FileRecord] = field(default_factory=dict)

    def listing(self, folder: Path) -> Self:
        """With the files that `folder` holds now."""
        files = {}
        for path in sorted(folder.rglob("*")):
            if path.is_file() and path.name != MANIFEST:
                stat = path.stat()
                files[path.relative_to(folder).as_posix()] = stat.st_size, stat.st_mtime_ns, _digest(path)
        return replace(self, files=files)

    def damage_in(self, folder: str, restamp: bool = False) -> str | None:
        """The first file that is not as it was written.

        A file is only read if its modification time has changed, as after copying the data folder.
        `restamp` then puts the time back, so that the next look is quick again.
        """
        for name, (size, modified_ns, digest) in self.files.items():
            path = f"{folder}/{name}"
            try:
                stat = os.stat(path)  # noqa: PTH116
                if stat.st_size != size:
                    return f"{name} has {stat.st_size:,} bytes of the {size:,} that were written"
                if stat.st_mtime_ns != modified_ns:
                    if _digest(path) != digest:
                        return f"{name} has changed since it was written"
                    if restamp:
                        with contextlib.suppress(PermissionError):
                            os.utime(path, ns=(stat.st_atime_ns, modified_ns))
            except FileNotFoundError:
                return f"{name} is missing"
        return None


def read_manifest(folder: str) -> dict[str, Any] | None:
    """The fields of a `Manifest`, or None if the file is missing or unreadable."""
    try:
        with open(f"{folder}/{MANIFEST}", "rb") as file:  # noqa: PTH123
            fields = json.loads(file.read())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    return fields if isinstance(fields, dict) and fields.keys() == Manifest.__dataclass_fields__.keys() else None

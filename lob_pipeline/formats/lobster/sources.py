"""Converts a LOBSTER file, or an archive of them, in one pass."""

import errno
import gzip
import uuid
import zipfile
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lob_pipeline.errors import LobError
from lob_pipeline.formats.lobster.conversion import Content, Converter, check_size
from lob_pipeline.formats.lobster.names import EXPECTED_NAME, RECREATED, FileName, base_name, parse_name
from lob_pipeline.market.faults import DataError, Fault

_ARCHIVES = (".7z", ".zip")
_DATA_SUFFIXES = (
    *_ARCHIVES,
    ".csv",
    ".tsv",
    ".xls",
    ".xlsx",
    ".parquet",
    ".gz",
    ".bz2",
    ".xz",
    ".zst",
    ".tar",
    ".tgz",
    ".rar",
)
_READ_BYTES = 1 << 18  # few enough to be still in the processor's cache when they are copied
_PASSWORD = "it is password-protected. Unpack it yourself and use the CSV files."


@dataclass(frozen=True)
class Converted:
    """One CSV file of a source: its Parquet copy, or why there is none."""

    member: str  # the path inside an archive, or "" for a file on its own
    name: FileName
    parquet: Path
    content: Content | None
    error: str | None
    fault: Fault | None


def is_source(path: Path) -> bool:
    return path.suffix.lower() in _ARCHIVES or parse_name(path.name) is not None


class _Member:
    """Converts one file as its bytes arrive. A fault in it spares the rest of its archive."""

    def __init__(self, member: str, name: FileName, scratch: Path) -> None:
        self._member = member
        self._name = name
        # A member's own path could lead out of the scratch folder, so it is not used.
        self._target = scratch / f"{uuid.uuid4().hex}.parquet"
        self._converter = Converter(name.kind, self._target)
        self._content: Content | None = None
        self.error: str | None = None
        self.fault: Fault | None = None

    def attempt(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Call `action` unless the file has already failed, and keep a fault for the result instead of raising it."""
        try:
            return None if self.error else action(*arguments)
        except DataError as error:
            self.error = str(error)
            self.fault = error.fault
            self._converter.close()

    def write(self, data: bytes) -> int:
        if not self._target.parent.exists():
            raise CancelledError  # an interrupted import removes its scratch folder, which stops its readers
        self.attempt(self._converter.write, data)
        return len(data)

    def seekable(self) -> bool:
        return False  # py7zr asks this of the file that it unpacks into

    def close(self) -> None:
        self._content = self._content or self.attempt(self._converter.finish)

    def read_from(self, stream: Any, file_name: str) -> None:
        if file_name.lower().endswith(".gz"):
            stream = gzip.GzipFile(fileobj=stream)
        while not self.error and (data := stream.read(_READ_BYTES)):
            self.write(data)

    def result(self) -> Converted:
        self.close()
        return Converted(self._member, self._name, self._target, self._content, self.error, self.fault)


def convert_files(source: Path, scratch: Path) -> tuple[list[Converted], list[str]]:
    """Convert every LOBSTER file in `source` into `scratch`, and name the members that were skipped.

    Raises if the source as a whole is unreadable.
    """
    skipped: list[str] = []

    def open_member(member: str, size: int) -> _Member | None:
        name = parse_name(member or source.name)
        if name is None:
            if looks_like_data(member):
                skipped.append(member)
            return None
        sink = _Member(member, name, scratch)
        sink.attempt(check_size, size)
        sink.attempt(_check_observed, member or source.name)
        return sink

    read = {".7z": _read_7z, ".zip": _read_zip}.get(source.suffix.lower(), _read_file)
    try:
        members = read(source, open_member)
    except LobError, MemoryError, CancelledError:
        raise
    except Exception as error:  # a damaged archive makes its library raise almost anything
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise DataError(f"it is damaged or incomplete ({error}). Download it again.") from None
    if not members:
        others = f", only others such as {skipped[0]}" if skipped else ""
        raise DataError(f"it holds no LOBSTER files{others}. They are named {EXPECTED_NAME}. Unpack other formats.")
    return [member.result() for member in members], skipped


def _check_observed(path: str) -> None:
    if f"_{RECREATED}" in base_name(path).lower():
        raise DataError("its depth is recreated, not observed, so nothing may learn from it. Move it elsewhere.")


def looks_like_data(path: str) -> bool:
    name = base_name(path).lower()
    return not name.startswith(".") and (name.endswith(_DATA_SUFFIXES) or "_message" in name or "_orderbook" in name)


_OpenMember = Callable[[str, int], _Member | None]


def _read_file(source: Path, open_member: _OpenMember) -> list[_Member]:
    member = open_member("", source.stat().st_size)
    assert member is not None
    with source.open("rb") as stream:
        member.read_from(stream, source.name)
    return [member]


def _read_zip(source: Path, open_member: _OpenMember) -> list[_Member]:
    members = []
    with zipfile.ZipFile(source) as archive:
        for entry in archive.infolist():
            if not entry.is_dir() and (member := open_member(entry.filename, entry.file_size)):
                if entry.flag_bits & 1:
                    raise DataError(_PASSWORD)
                with archive.open(entry) as stream:
                    member.read_from(stream, entry.filename)
                member.close()
                members.append(member)
    return members


def _read_7z(source: Path, open_member: _OpenMember) -> list[_Member]:
    import py7zr

    members: dict[str, _Member] = {}

    class Sinks(py7zr.io.WriterFactory):
        def create(self, filename: str) -> Any:
            return members[filename]

    try:
        with source.open("rb") as stream, py7zr.SevenZipFile(stream) as archive:
            if archive.needs_password():
                raise DataError(_PASSWORD)
            entries = archive.list()
            # A solid archive unpacks every member on the way to the last, wanted or not.
            check_size(max((entry.uncompressed for entry in entries), default=0))
            for entry in entries:
                if not entry.is_directory and (member := open_member(entry.filename, entry.uncompressed)):
                    members[entry.filename] = member
            archive.extract(targets=list(members), factory=Sinks())
    except py7zr.exceptions.PasswordRequired:
        raise DataError(_PASSWORD) from None
    return list(members.values())

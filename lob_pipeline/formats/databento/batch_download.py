"""The .zip of a batch download, which has a DBN file for each day, or for each day and symbol."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from lob_pipeline.formats.databento import dbn_file
from lob_pipeline.formats.databento.market import neutral_rows
from lob_pipeline.formats.rows import Reading, Rows, Unplaced
from lob_pipeline.market.faults import DataError


def has_dbn_files(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_members(archive))
    except zipfile.BadZipFile, OSError:
        return False  # it is reported as a damaged archive when it is read as LOBSTER's


def read(path: Path, reading: Reading) -> Iterator[Rows | Unplaced]:
    with zipfile.ZipFile(path) as archive:
        for name in _members(archive):
            try:
                yield from neutral_rows(dbn_file.blocks(pa.PythonFile(archive.open(name), "r")))
            except DataError as error:
                raise DataError(f"{name}: {error}") from None
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last is for a password
                raise DataError(f"{name} cannot be unpacked ({error}). Download it again.") from None


def _members(archive: zipfile.ZipFile) -> list[str]:
    """Their names hold their dates, so this is the order of time."""
    names = (name for name in archive.namelist() if not Path(name).name.startswith("."))
    return sorted(name for name in names if name.lower().endswith(dbn_file.SUFFIXES))

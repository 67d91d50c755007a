"""The Parquet files under `imported/`, each named by the digest of its content."""

import os
from collections.abc import Iterable
from pathlib import Path

from lob_pipeline.formats.days.files import path_of
from lob_pipeline.store.folder import DataFolder, flush_to_disk
from lob_pipeline.store.imports.records import Delivered


def keep_copy(folder: DataFolder, symbol: str, file: Path, digest: str) -> None:
    target = folder.imported_file(symbol, digest)
    target.parent.mkdir(exist_ok=True)
    flush_to_disk(file)
    file.replace(target)


def keep_copies(folder: DataFolder, symbol: str, scratch: Path, digests: Iterable[str]) -> None:
    """Those that `scratch` lacks are there already."""
    for digest in digests:
        if path_of(scratch, digest).exists():
            keep_copy(folder, symbol, path_of(scratch, digest), digest)


def is_stored(folder: DataFolder, symbol: str, *files: Delivered) -> bool:
    return all(_is_whole(folder.imported_file(symbol, digest)) for file in files for digest in file.digests)


def _is_whole(path: Path) -> bool:
    """Whether it is there, up to the mark that ends every Parquet file."""
    try:
        with path.open("rb") as copy:
            copy.seek(max(copy.seek(0, os.SEEK_END) - 4, 0))
            return copy.read() == b"PAR1"
    except FileNotFoundError:
        return False

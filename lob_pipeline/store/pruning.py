"""Reclaims the space of what no view shows: superseded results, corrected imports and abandoned work."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.store.results import Results


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _superseded(folder: DataFolder) -> Iterator[Path]:
    for symbol in folder.superseded.glob("*/"):
        with Results(folder).lock(symbol.name):
            yield from list(symbol.iterdir())


def _replaced_imports(folder: DataFolder) -> Iterator[Path]:
    with folder.lock("import"):
        yield from set(folder.imported.glob("*/*.parquet")) - Imports(folder).parquet_files()


def _abandoned(folder: DataFolder) -> Iterator[Path]:
    """Each is named after the lock that its user holds."""
    for path in (*folder.drafts.glob("*"), *folder.checkpoints.glob("*"), *folder.locks.glob("process-*")):
        with contextlib.suppress(filelock.Timeout), folder.lock(path.stem).acquire(blocking=False):
            yield from filter(Path.exists, [path])


def prune(folder: DataFolder, dry_run: bool = False) -> dict[str, tuple[int, int]]:
    """The count and bytes of each kind of thing removed. It is safe beside a running command."""

    def remove(paths: Iterable[Path]) -> tuple[int, int]:
        sizes = []
        for path in paths:
            with contextlib.suppress(FileNotFoundError):  # a command was deleting it already
                sizes.append(_size(path))
                if not dry_run:
                    folder.discard(path)
        return len(sizes), sum(sizes)

    kinds = {"superseded results": _superseded, "replaced imports": _replaced_imports, "abandoned work": _abandoned}
    return {name: remove(find(folder)) for name, find in kinds.items()}

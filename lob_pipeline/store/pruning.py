"""Reclaims the space of what no view shows: superseded results, corrected imports and abandoned work."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.copies import is_stored
from lob_pipeline.store.imports.ledger import Ledger
from lob_pipeline.store.results import Results


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _superseded(folder: DataFolder) -> Iterator[Path]:
    """Each is named after its key. Anything else is the user's."""
    for symbol in folder.superseded.glob("*/"):
        with Results(folder).lock(symbol.name):
            yield from [path for path in symbol.iterdir() if re.fullmatch("[0-9a-f]{24}", path.name)]


def _replaced_imports(folder: DataFolder) -> Iterator[Path]:
    """An import may be the only copy of a day, so it goes only if a record names it and its successor is whole."""
    with folder.lock("import"):
        ledger = Ledger(folder)
        for symbol in ledger.symbols():
            records = ledger.records(symbol).values()
            needed = {digest for record in records for digest in record.digests}
            replaced = {
                digest
                for record in records
                if record.held and not record.error and is_stored(folder, symbol, *record.held)
                for digest in record.replaced
            }
            yield from filter(Path.exists, (folder.imported_file(symbol, digest) for digest in replaced - needed))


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

"""Keyed results. Each is a folder, published whole by a rename; what it replaces is kept until pruned."""

import contextlib
import datetime as dt
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from filelock import BaseFileLock

from lob_pipeline.store.folder import DataFolder, flush_to_disk, write_atomically

_MANIFEST = "result.json"


class Slot(NamedTuple):
    """Where the current result of one piece of work lies."""

    stage: str
    symbol: str
    date: dt.date
    settings_id: str
    name: str

    def __str__(self) -> str:
        return f"{self.stage}/symbol={self.symbol}/date={self.date}/settings_id={self.settings_id}/{self.name}"


@dataclass(frozen=True)
class Result:
    folder: DataFolder
    slot: Slot
    key: str
    arguments: dict[str, Any]  # with the slot, enough to plan this work again
    info: dict[str, Any]
    skipped: str | None  # why the work could not be done
    set_aside: bool  # it stands in for work that kept crashing, or is built on a result that does

    @property
    def path(self) -> Path:
        return self.folder.results / str(self.slot)


def _listed(folder: str) -> list[str]:
    """Paths are strings here: pathlib would take most of the time of a pass over a large store."""
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except FileNotFoundError:
        return []


class Results:
    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._root = folder, str(folder.results)

    def read(self, slot: Slot) -> Result | None:
        try:
            with open(f"{self._root}/{slot}/{_MANIFEST}", "rb") as manifest:  # noqa: PTH123
                return Result(self._folder, slot, **json.loads(manifest.read()))
        except FileNotFoundError:
            return None

    def current(self, slot: Slot, key: str) -> Result | None:
        result = self.read(slot)
        return result if result and result.key == key else None

    def symbols(self) -> set[str]:
        """Those with any result. "_" is the catalog's placeholder."""
        folders = self._folder.results.glob("*/symbol=*")
        return {folder.name.removeprefix("symbol=") for folder in folders if any(folder.iterdir())} - {"_"}

    def dates(self, symbol: str, stage: str) -> list[dt.date]:
        names = _listed(f"{self._root}/{stage}/symbol={symbol}")
        return [dt.date.fromisoformat(name.removeprefix("date=")) for name in names if name.startswith("date=")]

    def slots(self, symbol: str, stage: str, date: dt.date) -> Iterator[Slot]:
        day = f"{self._root}/{stage}/symbol={symbol}/date={date}"
        for settings in _listed(day):
            if settings.startswith("settings_id="):
                names = (name for name in _listed(f"{day}/{settings}") if not name.startswith("."))
                yield from (Slot(stage, symbol, date, settings.removeprefix("settings_id="), name) for name in names)

    def of_symbol(self, symbol: str, stage: str | None = None) -> Iterator[Result]:
        """Those of the latest date come first, within each stage."""
        for each in [stage] if stage else [name for name in _listed(self._root) if not name.startswith(".")]:
            for date in reversed(self.dates(symbol, each)):
                yield from filter(None, map(self.read, self.slots(symbol, each, date)))

    def copy_twin(self, slot: Slot, key: str, draft: Path) -> dict[str, Any] | None:
        """Fill `draft` from a result with this key, superseded or under other settings. Returns its manifest."""
        others = (other for other in self.slots(slot.symbol, slot.stage, slot.date) if other.name == slot.name)
        for twin in (self._superseded(slot.symbol) / key, *(Path(self._root, str(other)) for other in others)):
            if not twin.exists():
                continue
            with self.lock(slot.symbol), contextlib.suppress(FileNotFoundError):
                manifest = json.loads((twin / _MANIFEST).read_bytes())
                if manifest["key"] == key and not manifest["set_aside"]:
                    for file in filter(Path.is_file, twin.rglob("*")):
                        (draft / file.relative_to(twin)).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(file, draft / file.relative_to(twin))
                    return manifest
        return None

    def lock(self, symbol: str) -> BaseFileLock:
        """Held while any result of the symbol moves."""
        return self._folder.lock(f"results-{symbol}")

    def publish(self, slot: Slot, draft: Path, manifest: dict[str, Any], basis: str | None) -> Result:
        """`manifest` holds the fields of `Result` that follow the slot.

        `basis` is what the work was planned on. If the other results were checked on another, that check lapses.
        """
        (draft / _MANIFEST).write_text(json.dumps(manifest))
        for file in filter(Path.is_file, draft.rglob("*")):
            flush_to_disk(file)
        with self.lock(slot.symbol):
            if basis != self.checked_basis(slot.symbol):
                self._basis_file(slot.symbol).unlink(missing_ok=True)
            if earlier := self.read(slot):
                self._move_aside(earlier)
            target = Path(self._root, str(slot))
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(target)
            result = self.read(slot)
        assert result is not None
        return result

    def checked_basis(self, symbol: str) -> str | None:
        """The digest of the files, settings and code under which none of the symbol's results is stale."""
        with contextlib.suppress(FileNotFoundError):
            return self._basis_file(symbol).read_text()
        return None

    def retire(self, symbol: str, results: Iterable[Result], basis: str | None = None) -> None:
        """Take results out of the views, noting any `basis` that the rest hold on. `results` is read under the lock."""
        with self.lock(symbol):
            self._basis_file(symbol).unlink(missing_ok=True)
            for result in list(results):
                self._move_aside(result)
                with contextlib.suppress(OSError):
                    result.path.parent.rmdir()
                    result.path.parent.parent.rmdir()
            if basis:
                write_atomically(self._basis_file(symbol), basis)

    def _basis_file(self, symbol: str) -> Path:
        return self._folder.work / "checked" / symbol

    def _superseded(self, symbol: str) -> Path:
        return self._folder.superseded / symbol

    def _move_aside(self, result: Result) -> None:
        kept = self._superseded(result.slot.symbol) / result.key
        kept.parent.mkdir(parents=True, exist_ok=True)
        self._folder.discard(kept)
        result.path.rename(kept)

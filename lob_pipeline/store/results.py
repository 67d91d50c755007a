"""Keyed results. Each is a folder, published whole by a rename; what it replaces is kept until pruned."""

import contextlib
import datetime as dt
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock

from lob_pipeline.store.folder import DataFolder, flush_to_disk, write_atomically
from lob_pipeline.store.manifest import MANIFEST, Manifest, read_manifest

PLACEHOLDER = "_"  # the symbol of the empty files that let a view be made before there are results


class Slot(NamedTuple):
    """Where the current result of one task lies."""

    stage: str
    symbol: str
    date: dt.date
    settings_id: str
    name: str

    def __str__(self) -> str:
        return f"{self.stage}/symbol={self.symbol}/date={self.date}/settings_id={self.settings_id}/{self.name}"


@dataclass(frozen=True, kw_only=True)
class Result(Manifest):
    folder: DataFolder
    slot: Slot

    @property
    def path(self) -> Path:
        return self.folder.results / str(self.slot)


def listed(folder: Path | str) -> list[str]:
    """Paths are strings here: pathlib would take most of the time of a pass over a large store."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    except FileNotFoundError, NotADirectoryError:
        return []


class Results:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._root = str(folder.results)
        self._base = Results(folder.base) if folder.base else None

    def read(self, slot: Slot) -> Result | None:
        fields = read_manifest(f"{self._root}/{slot}")
        return Result(folder=self._folder, slot=slot, **fields) if fields else None

    def current(self, slot: Slot, key: str) -> Result | None:
        """The result with this key. Only its manifest is read, which is enough for its `info`."""
        result = self.read(slot)
        if result and result.key == key:
            return result
        return self._base.current(slot, key) if self._base else None

    def intact(self, slot: Slot, key: str) -> Result | None:
        """As `current`, with all its files as they were written."""
        result = self.current(slot, key)
        return result if result and not result.damage_in(f"{result.folder.results}/{slot}") else None

    def damage(self, slot: Slot, restamp: bool = False) -> str | None:
        """What is wrong with the slot's files, if it holds a result. For `restamp`, see `Manifest.damage_in`."""
        path = f"{self._root}/{slot}"

        def look() -> str | None:
            if result := self.read(slot):
                return result.damage_in(path, restamp)
            return f"{MANIFEST} is missing or unreadable" if Path(path).is_dir() else None

        found = look() and look()  # the first look may have met a result that another command was replacing
        return f"{self._folder.results.name}/{slot}/{found}" if found else None

    def symbols(self) -> set[str]:
        folders = self._folder.results.glob("*/symbol=*")
        return {folder.name.removeprefix("symbol=") for folder in folders if any(folder.iterdir())} - {PLACEHOLDER}

    def dates(self, symbol: str, stage: str) -> list[dt.date]:
        names = listed(f"{self._root}/{stage}/symbol={symbol}")
        return [dt.date.fromisoformat(name.removeprefix("date=")) for name in names if name.startswith("date=")]

    def slots(self, symbol: str, stage: str, date: dt.date) -> Iterator[Slot]:
        day = f"{self._root}/{stage}/symbol={symbol}/date={date}"
        for settings in listed(day):
            if settings.startswith("settings_id="):
                settings_id = settings.removeprefix("settings_id=")
                yield from (Slot(stage, symbol, date, settings_id, name) for name in listed(f"{day}/{settings}"))

    def slots_of_symbol(self, symbol: str, stage: str | None = None) -> Iterator[Slot]:
        """Those of the latest date come first, within each stage."""
        for each in [stage] if stage else listed(self._root):
            for date in reversed(self.dates(symbol, each)):
                yield from self.slots(symbol, each, date)

    def of_symbol(self, symbol: str, stage: str | None = None) -> Iterator[Result]:
        return filter(None, map(self.read, self.slots_of_symbol(symbol, stage)))

    def copy_twin(self, slot: Slot, key: str, draft: Path) -> Manifest | None:
        """Fill `draft` from an intact result with this key, superseded or under other settings."""
        others = (other for other in self.slots(slot.symbol, slot.stage, slot.date) if other.name == slot.name)
        for twin in (self._superseded(slot.symbol) / key, *(Path(self._root, str(other)) for other in others)):
            if not twin.exists():
                continue
            with self.lock(slot.symbol):
                fields = read_manifest(str(twin))
                if not fields or fields["key"] != key or fields["set_aside"]:
                    continue
                manifest = Manifest(**fields)
                if not manifest.damage_in(str(twin)):
                    for name in manifest.files:
                        (draft / name).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(twin / name, draft / name)
                    return manifest
        return None

    def lock(self, symbol: str) -> BaseFileLock:
        """Held while any result of the symbol moves."""
        return self._folder.lock(f"results-{symbol}")

    def publish(self, slot: Slot, draft: Path, manifest: Manifest, basis: str | None) -> Result:
        """`basis` is what the work was planned on: see `checked_basis`."""
        (draft / MANIFEST).write_text(json.dumps(vars(manifest.listing(draft))))
        for file in filter(Path.is_file, draft.rglob("*")):
            flush_to_disk(file)
        with self.lock(slot.symbol):
            # Another command has seen newer files or settings since this work began, so the work may be stale.
            if basis != self.checked_basis(slot.symbol):
                self._basis_file(slot.symbol).unlink(missing_ok=True)
            self._vacate(slot)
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

    def retire(self, symbol: str, slots: Iterable[Slot], basis: str | None = None) -> None:
        """Take results out of the views. `slots` is read under the lock. `basis` becomes the `checked_basis`."""
        with self.lock(symbol):
            if basis:
                self._basis_file(symbol).unlink(missing_ok=True)
            for slot in list(slots):
                self._basis_file(symbol).unlink(missing_ok=True)
                self._vacate(slot)
                self._remove_empty_folders(slot)
            if basis:
                write_atomically(self._basis_file(symbol), basis)

    def delete(self, symbol: str, slots: Iterable[Slot], with_superseded: bool) -> None:
        """Unlike `retire`, it keeps no copy."""
        with self.lock(symbol):
            self._basis_file(symbol).unlink(missing_ok=True)
            for slot in slots:
                self._note_change(slot)
                self._folder.discard(Path(self._root, str(slot)))
                self._remove_empty_folders(slot)
            if with_superseded:
                self._folder.discard(self._superseded(symbol))

    def _remove_empty_folders(self, slot: Slot) -> None:
        """Those of its settings, its date and its symbol."""
        with contextlib.suppress(OSError):
            for folder in Path(self._root, str(slot)).parents[:3]:
                folder.rmdir()

    def _basis_file(self, symbol: str) -> Path:
        return self._folder.work / "checked" / symbol

    def _superseded(self, symbol: str) -> Path:
        return self._folder.superseded / symbol

    def _note_change(self, slot: Slot) -> None:
        marker = self._folder.behind / slot.stage / slot.symbol
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        self._folder.status_note(slot.symbol).unlink(missing_ok=True)

    def _vacate(self, slot: Slot) -> None:
        self._note_change(slot)
        path = Path(self._root, str(slot))
        if result := self.read(slot):
            kept = self._superseded(slot.symbol) / result.key
            kept.parent.mkdir(parents=True, exist_ok=True)
            self._folder.discard(kept)
            path.rename(kept)
        else:
            self._folder.discard(path)

"""Keyed results. Each is a folder, published whole by a rename; what it replaces is kept until pruned."""

import datetime as dt
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lob_pipeline.store.folder import DataFolder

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
    slot: Slot
    path: Path
    key: str
    arguments: dict[str, Any]  # with the slot, enough to plan this work again
    info: dict[str, Any]
    skipped: str | None  # why the data could not support the work


class Results:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder

    def path(self, slot: Slot) -> Path:
        return self._folder.results / str(slot)

    def read(self, slot: Slot) -> Result | None:
        path = self.path(slot)
        try:
            return Result(slot, path, **json.loads((path / _MANIFEST).read_bytes()))
        except FileNotFoundError:
            return None

    def current(self, slot: Slot, key: str) -> Result | None:
        result = self.read(slot)
        return result if result and result.key == key else None

    def of_symbol(self, symbol: str, stage: str = "*") -> Iterator[Result]:
        for path in sorted(self._folder.results.glob(f"{stage}/symbol={symbol}/date=*/settings_id=*/*")):
            found_stage, _, date, settings_id, name = (part.split("=", 1)[-1] for part in path.parts[-5:])
            if result := self.read(Slot(found_stage, symbol, dt.date.fromisoformat(date), settings_id, name)):
                yield result

    def copy_twin(self, slot: Slot, key: str, draft: Path) -> bool:
        """Fill `draft` from a result with this key, superseded or under other settings, if there is one."""
        siblings = self.path(slot).parent.parent.glob(f"*/{slot.name}")
        for twin in (self._folder.superseded / key, *siblings):
            manifest = twin / _MANIFEST
            if manifest.exists() and json.loads(manifest.read_bytes())["key"] == key:
                shutil.copytree(twin, draft, dirs_exist_ok=True)
                return True
        return False

    @staticmethod
    def seal(draft: Path, key: str, arguments: dict[str, Any], info: dict[str, Any], skipped: str | None) -> None:
        manifest = {"key": key, "arguments": arguments, "info": info, "skipped": skipped}
        (draft / _MANIFEST).write_text(json.dumps(manifest))

    def publish(self, slot: Slot, draft: Path) -> Result:
        with self._folder.lock("publish"):
            if earlier := self.read(slot):
                self._move_aside(earlier)
            self.path(slot).parent.mkdir(parents=True, exist_ok=True)
            draft.rename(self.path(slot))
            result = self.read(slot)
        assert result is not None
        return result

    def retire(self, result: Result) -> None:
        """Take a result out of the views, unless it has been replaced meanwhile."""
        with self._folder.lock("publish"):
            if self.current(result.slot, result.key):
                self._move_aside(result)

    def _move_aside(self, result: Result) -> None:
        self._folder.superseded.mkdir(exist_ok=True)
        kept = self._folder.superseded / result.key
        if kept.exists():  # renamed first, so that a half-deleted twin can never be copied
            discarded = self._folder.work / "discarded"
            shutil.rmtree(discarded, ignore_errors=True)
            kept.rename(discarded)
        result.path.rename(kept)

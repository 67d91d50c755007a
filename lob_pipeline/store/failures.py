"""The latest failure of each piece of work that has not succeeded since."""

import contextlib
import datetime as dt
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lob_pipeline.configuration import digest
from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.results import Slot


@dataclass(frozen=True)
class Failure:
    slot: Slot
    key: str
    arguments: dict[str, Any]
    message: str
    set_aside: bool = False


class Failures:
    def __init__(self, folder: DataFolder) -> None:
        self._root = folder.root / "failures"

    def record(self, failure: Failure) -> None:
        write_atomically(self._path(failure.slot), json.dumps(asdict(failure), default=str))

    def clear(self, slot: Slot) -> None:
        self._path(slot).unlink(missing_ok=True)

    def of_symbol(self, symbol: str) -> list[Failure]:
        failures = []
        for path in (self._root / symbol).glob("*.json"):
            with contextlib.suppress(FileNotFoundError, ValueError):
                record = json.loads(path.read_bytes())
                stage, _, date, settings_id, name = record.pop("slot")
                failures.append(Failure(Slot(stage, symbol, dt.date.fromisoformat(date), settings_id, name), **record))
        return sorted(failures, key=lambda failure: failure.slot)

    def _path(self, slot: Slot) -> Path:
        return self._root / slot.symbol / f"{digest(str(slot))}.json"

"""The days that a symbol has been walked through. They outlast the results, so that a plain run can refill them."""

import datetime as dt
import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.results import Slot


@dataclass
class Walked:
    preset: str | None = None  # the one that lob.toml named when the symbol was last brought up to date
    days: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # by settings_id, then by "STAGE/NAME"

    def add(self, slots: Iterable[Slot]) -> None:
        found: dict[tuple[str, str], set[str]] = {}
        for slot in slots:
            found.setdefault((slot.settings_id, f"{slot.stage}/{slot.name}"), set()).add(str(slot.date))
        for (settings_id, member), dates in found.items():
            self._extend(settings_id, member, dates)

    def change_preset(self, preset: str) -> None:
        """The new preset takes over the days of the old one."""
        if self.preset and self.preset != preset:
            for member, dates in self.days.pop(self.preset, {}).items():
                self._extend(preset, member, dates)
        self.preset = preset

    def dates(self, settings_id: str, stage: str, names: Iterable[str] | None = None) -> set[dt.date]:
        """Of the results with these names, or with any."""
        members = self.days.get(settings_id, {})
        wanted = members.keys() if names is None else {f"{stage}/{name}" for name in names}
        dates = {date for member in wanted if member.startswith(f"{stage}/") for date in members.get(member, ())}
        return set(map(dt.date.fromisoformat, dates))

    def _extend(self, settings_id: str, member: str, dates: Iterable[str]) -> None:
        members = self.days.setdefault(settings_id, {})
        members[member] = sorted({*members.get(member, ()), *dates})


def _path(folder: DataFolder, symbol: str) -> Path:
    return folder.root / "walked" / f"{symbol}.json"


def read_walked(folder: DataFolder, symbol: str) -> Walked:
    """A lost record starts again from the results that there are."""
    try:
        return Walked(**json.loads(_path(folder, symbol).read_bytes()))
    except FileNotFoundError, ValueError:
        return Walked()


def write_walked(folder: DataFolder, symbol: str, walked: Walked) -> None:
    """Hold the lock of the symbol's results from reading to writing."""
    if walked != read_walked(folder, symbol):
        write_atomically(_path(folder, symbol), json.dumps(asdict(walked)))


def forget_walked(
    folder: DataFolder, symbol: str, settings_ids: Collection[str] | None, is_forgotten: Callable[[dt.date], bool]
) -> None:
    """The days of those variants, or with None, the whole record. Hold the lock of the symbol's results."""
    if settings_ids is None:
        _path(folder, symbol).unlink(missing_ok=True)
        return
    walked = read_walked(folder, symbol)
    for members in (walked.days[each] for each in settings_ids if each in walked.days):
        for member, dates in members.items():
            members[member] = [date for date in dates if not is_forgotten(dt.date.fromisoformat(date))]
    write_walked(folder, symbol, walked)

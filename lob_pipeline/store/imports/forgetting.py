"""Removes days' imports. The files that they came from are the user's and stay, so what they held is noted."""

import contextlib
import datetime as dt
import json
from collections.abc import Collection, Iterable, Mapping, Sequence

from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.imports.ledger import Day, Ledger
from lob_pipeline.store.imports.records import DayRecord

Days = Mapping[str, Sequence[dt.date]]  # by symbol


class ForgottenDays:
    """The inbox does not bring one back, unless its content has changed. Hold the import lock to change them."""

    def __init__(self, folder: DataFolder) -> None:
        self._path = folder.root / "forgotten.json"
        self._digests: dict[str, list[str]] = {}
        with contextlib.suppress(FileNotFoundError, ValueError):
            self._digests = json.loads(self._path.read_bytes())

    def holds(self, day: Day, digests: Iterable[str] = ()) -> bool:
        return _label(day) in self._digests and {*digests} <= {*self._digests[_label(day)]}

    def add(self, digests: Mapping[Day, Collection[str]]) -> None:
        self._digests |= {_label(day): sorted(each) for day, each in digests.items()}
        write_atomically(self._path, json.dumps(self._digests))

    def remove(self, days: Iterable[Day]) -> None:
        if [day for day in days if self._digests.pop(_label(day), None) is not None]:
            self.add({})


def _label(day: Day) -> str:
    return " ".join(map(str, day))


def sources_of(folder: DataFolder, days: Days) -> list[str]:
    """Those that are still there."""
    ledger = Ledger(folder)
    records = (ledger.record((symbol, date)) for symbol, dates in days.items() for date in dates)
    names = {file.source for record in records for file in record.delivered}
    return sorted(name for name in names if (folder.root / name).exists())


def forget_days(folder: DataFolder, days: Days) -> None:
    ledger = Ledger(folder)
    with folder.lock("import"), ledger.writing():
        for symbol, dates in days.items():
            records = ledger.records(symbol)
            leaving = {date: records.pop(date) for date in records.keys() & dates}
            needed = {digest for record in records.values() for digest in record.digests}
            ForgottenDays(folder).add({(symbol, date): record.digests for date, record in leaving.items()})
            for date, record in leaving.items():
                ledger.save((symbol, date), DayRecord())
                for digest in {*record.digests, *record.replaced} - needed:
                    folder.imported_file(symbol, digest).unlink(missing_ok=True)
            if not records:
                folder.discard(folder.imported / symbol)

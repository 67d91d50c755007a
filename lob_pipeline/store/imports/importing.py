"""Imports each source once into uncleaned Parquet."""

import collections
import contextlib
import datetime as dt
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from lob_pipeline.configuration import Configuration
from lob_pipeline.formats.days.pieces import counts_in_words
from lob_pipeline.formats.days.rules import LAYOUTS, ImportRules, read_layouts
from lob_pipeline.formats.lobster.names import parse_name
from lob_pipeline.formats.sources import Delivery, convert_source, find_sources, rules_key
from lob_pipeline.market.clock import SECOND
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.copies import is_stored
from lob_pipeline.store.imports.deliveries import Deliveries
from lob_pipeline.store.imports.forgetting import ForgottenDays
from lob_pipeline.store.imports.ledger import Day, Fingerprint, Ledger, Source
from lob_pipeline.store.imports.notes import symbol_notes
from lob_pipeline.store.imports.records import DayRecord, ImportedDay


@dataclass
class ImportReport:
    imported: int = 0
    unchanged: int = 0
    days: set[tuple[str, dt.date]] = field(default_factory=set)  # in the sources looked at, new or not
    errors: list[str] = field(default_factory=list)  # of sources as a whole
    refused: list[str] = field(default_factory=list)  # broken deliveries of days that have a sound one
    waiting: list[Path] = field(default_factory=list)  # still being written
    misnamed: list[Path] = field(default_factory=list)  # they look like data, but no reader takes them
    notes: list[str] = field(default_factory=list)  # on what was read now
    outdated: list[str] = field(default_factory=list)  # imports under earlier rules, whose files are gone
    empty: list[str] = field(default_factory=list)  # tables that were read now, and have no rows
    passed_over: set[str] = field(default_factory=set)  # symbols that the rules do not ask for

    def add(self, source: str, delivery: Delivery | None) -> None:
        """`delivery` is None for a source that could not be read."""
        self.imported += 1
        if delivery is None:
            return
        self.passed_over.update(delivery.passed_over)
        if delivery.unplaced:
            left_out = counts_in_words(delivery.unplaced.items())
            self.notes.append(f"{source}: rows that belong to no day were left out: {left_out}.")
        if not (delivery.files or delivery.pieces or delivery.passed_over):
            self.empty.append(source)
            self.notes += [] if delivery.unplaced else [f"{source}: it has no rows."]


def folder_rules(folder: DataFolder) -> ImportRules:
    """All results share the imports, so these follow lob.toml alone, whatever a command overrides."""
    root = folder.base or folder
    return ImportRules(Configuration.load(root.settings_file), read_layouts(root.root / LAYOUTS))


def _fingerprint(path: Path) -> Fingerprint | None:
    with contextlib.suppress(FileNotFoundError):
        stat = path.stat()
        return Fingerprint(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return None


def _day_of(source: Path) -> object:
    name = parse_name(source.name)
    return (name.symbol, name.date) if name else source


def _is_stale(source: Source, rules: ImportRules) -> bool:
    symbols = (symbol for symbol, _ in source.days)
    return bool(source.rules) and source.rules != rules_key(Path(source.name), rules, symbols)


class Imports:
    def __init__(self, folder: DataFolder, rules: ImportRules | None = None) -> None:
        """`rules` default to the folder's own, as they are at each call."""
        self._folder = folder
        self._given_rules = rules
        self._ledger = Ledger(folder)

    def symbols(self) -> list[str]:
        return self._ledger.symbols()

    def days(self, symbol: str) -> dict[dt.date, ImportedDay]:
        return {date: record.day for date, record in self._ledger.records(symbol).items()}

    def source_errors(self) -> dict[str, str]:
        """Why each source that could not be read as a whole, and is still there, failed."""
        return {each.name: each.error for each in self._ledger.sources() if each.error and self._exists(each.name)}

    def damage(self) -> list[str]:
        """What is lost of the ledger and the Parquet copies, and what will mend it."""
        lines = [f"{fault}. The next run rebuilds it." for fault in self._ledger.damage()]
        lines += [line for day, record in self._records() for line in self._lost_copies(day, record)]
        return lines + self._outdated(self._rules())

    def _lost_copies(self, day: Day, record: DayRecord) -> Iterator[str]:
        symbol, date = day
        lost = [file for file in record.held or () if not is_stored(self._folder, symbol, file)]
        needed = [part for part in record.parts if not is_stored(self._folder, symbol, part)]
        if lost and record.parts and not needed:
            yield f"{symbol} {date}: the import is missing or cut short. The next run makes it again."
            return
        for file in needed or lost:
            remedy = "The next run imports it again." if self._exists(file.source) else "Copy that file in again."
            yield f"{symbol} {date}: the import of {file} is missing or cut short. {remedy}"

    def _outdated(self, rules: ImportRules) -> list[str]:
        """The pieces that were read under other rules, from content that is no longer there to be read again."""
        days = collections.defaultdict(list)
        for (symbol, date), record in self._records():
            for part in record.parts:
                if part.rules != rules.key([symbol], [part.own_layout]):
                    now = _fingerprint(self._folder.root / part.source)
                    if not now or now[:2] != part.stamp:
                        days[symbol, part.source].append(date)
        return [
            f"{symbol} {' to '.join(map(str, sorted({dates[0], dates[-1]})))}: {source} was imported with another "
            "layout, time zone, sessions, calendar or venue than is set now, and is gone. Copy that file in again."
            for (symbol, source), dates in days.items()
        ]

    def changed(self, sources: Iterable[Path], quiet_seconds: float = 0) -> tuple[dict[Path, Fingerprint], list[Path]]:
        """The sources that are new or differ from their import: those that are ready, and those that must wait.

        Those that were read under other rules are among them, wherever they lie. One that changed within
        `quiet_seconds` may still be growing, and the other files of a LOBSTER day wait with it.
        """
        return self._changed(sources, quiet_seconds, self._rules())

    def _changed(
        self, sources: Iterable[Path], quiet_seconds: float, rules: ImportRules
    ) -> tuple[dict[Path, Fingerprint], list[Path]]:
        read = self._ledger.sources()
        stale = {source.name for source in read if _is_stale(source, rules)}
        known = {(source.name, *source.fingerprint) for source in read if source.name not in stale}
        prints = ((source, _fingerprint(source)) for source in {*sources, *map(self._folder.root.joinpath, stale)})
        changed = {source: now for source, now in prints if now and (self._name(source), *now) not in known}
        since_ns = time.time_ns() - quiet_seconds * SECOND
        busy = {_day_of(source) for source, now in changed.items() if quiet_seconds and now.changed_ns > since_ns}
        waiting = [source for source in changed if busy and _day_of(source) in busy]
        return {source: changed[source] for source in changed.keys() - waiting}, waiting

    def run(
        self,
        paths: Iterable[Path],
        quiet_seconds: float = 0,
        replace: bool = False,
        retry: bool = False,
        progress: Callable[[int, int], None] | None = None,
        convert: Callable[[Path, Path, ImportRules], Delivery] = convert_source,
        at_once: int = 2,
    ) -> ImportReport:
        """Import what is new under `paths`, and again whatever has lost its copy or was read under other rules.

        With `replace`, it overrules imports whose files are gone. With `retry`, unreadable sources are read again.
        """
        paths = list(paths)
        sources, misnamed = find_sources(paths)
        rules = self._rules()
        with self._folder.scratch("import") as scratch, self._ledger.writing(), contextlib.ExitStack() as stack:
            # On an interruption nothing waits for the readers, which stop when the scratch folder goes.
            stack.callback((readers := ThreadPoolExecutor(at_once)).shutdown, wait=False, cancel_futures=True)
            self._bring_back(sources if paths != [self._folder.raw] else ())
            lost = self._sources_to_read_again(rules)
            for name in [*lost, *(self.source_errors() if retry else ())]:
                self._ledger.forget_source(name)
            ready, waiting = self._changed([*sources, *map(self._folder.root.joinpath, lost)], quiet_seconds, rules)
            report = ImportReport(unchanged=len({*sources} - {*ready, *waiting}), waiting=waiting, misnamed=misnamed)
            largest_first = sorted(ready, key=ready.__getitem__, reverse=True)
            conversions = {readers.submit(convert, source, scratch, rules): source for source in largest_first}
            deliveries = Deliveries(self._folder, self._ledger, rules, scratch)
            for done, conversion in enumerate(as_completed(conversions), 1):
                source = conversions[conversion]
                if _fingerprint(source) != ready[source]:
                    report.waiting.append(source)
                else:
                    name = self._name(source)
                    report.add(name, deliveries.record(name, ready[source], conversion))
                if progress:
                    progress(done, len(conversions))
            deliveries.resolve_days(replace)
            self._describe({self._name(source) for source in sources}, set(map(self._name, ready)), report)
            report.outdated = self._outdated(rules)
        return report

    def _rules(self) -> ImportRules:
        return self._given_rules or folder_rules(self._folder)

    def _records(self) -> Iterator[tuple[Day, DayRecord]]:
        for symbol in self.symbols():
            yield from (((symbol, date), record) for date, record in self._ledger.records(symbol).items())

    def _bring_back(self, named: Iterable[Path]) -> None:
        """Forgotten days return when the user names their files."""
        forgotten = ForgottenDays(self._folder)
        names = set(map(self._name, named))
        sources = self._ledger.sources()
        days = {day for source in sources if source.name in names for day in source.days if forgotten.holds(day)}
        for source in sources if days else ():
            if days.intersection(source.days):
                self._ledger.forget_source(source.name)
        forgotten.remove(days)

    def _sources_to_read_again(self, rules: ImportRules) -> set[str]:
        """Those of lost copies, and those under other rules that a rebuilt ledger does not know of."""
        known = {source.name for source in self._ledger.sources()}
        names = set()
        for (symbol, _), record in self._records():
            names |= {file.source for file in record.delivered if not is_stored(self._folder, symbol, file)}
            unknown = (piece for piece in record.pieces if piece.source not in known)
            names |= {piece.source for piece in unknown if piece.rules != rules.key([symbol], [piece.own_layout])}
        return set(filter(self._exists, names))

    def _describe(self, looked_at: set[str], read: set[str], report: ImportReport) -> None:
        new_days: set[Day] = set()
        for source in self._ledger.sources():
            if source.name in looked_at or source.name in read:
                report.errors += filter(None, [source.error])
                report.days.update(source.days)
                report.misnamed += [Path(source.name, member) for member in source.skipped]
            new_days.update(source.days if source.name in read else ())
        for symbol in sorted({symbol for symbol, _ in report.days}):
            records = self._ledger.records(symbol)
            for date, record in records.items():
                if record.refused and (symbol, date) in report.days:
                    report.refused.append(f"{record.refused} The day keeps the import of {record.day.origin}.")
            new = {date: record for date, record in records.items() if (symbol, date) in new_days}
            report.notes += symbol_notes(self._folder, symbol, new)

    def _exists(self, source: str) -> bool:
        return (self._folder.root / source).exists()

    def _name(self, source: Path) -> str:
        """Sources inside the data folder are named relative to it, so that the folder can move."""
        return str(source).removeprefix(f"{self._folder.root}{os.sep}")

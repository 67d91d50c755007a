"""What a data folder holds and lacks. It computes nothing and changes no result."""

import datetime as dt
import itertools
from collections.abc import Collection, Container, Iterable, Set

from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plan, Plans, slot_name
from lob_pipeline.engine.tasks import Stage
from lob_pipeline.formats.days.rules import LAYOUTS
from lob_pipeline.formats.sources import find_sources
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.pipeline import staleness
from lob_pipeline.pipeline.repair import damaged
from lob_pipeline.pipeline.walking import guest_slots, member_names
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.stages.market.days import cleaned_days
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.recreating import RECREATED_BOOKS, shallow_days
from lob_pipeline.stages.walk_forward import WALK_FORWARD
from lob_pipeline.store.code import code_files
from lob_pipeline.store.failures import Failures
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.store.imports.ledger import Ledger
from lob_pipeline.store.results import Results
from lob_pipeline.store.status_notes import (
    FEWEST_NOTED_DAYS,
    IMPORTS,
    ImportStatus,
    SymbolStatus,
    now,
    read_note,
    renew_note,
    stamps,
    write_note,
)
from lob_pipeline.store.views.summaries import damaged_summaries


def day_errors(plan: Plan) -> dict[dt.date, str]:
    days = cleaned_days(plan).items()
    return {date: f"{plan.symbol} {date}: {day['reason']}" for date, day in days if day["status"] == "error"}


def task_errors(plan: Plan, only_set_aside: bool = False) -> list[str]:
    failures = Failures(plan.folder).of_symbol(plan.symbol)
    gone = list(staleness.stale(plan, failures))
    wanted = (failure for failure in failures if failure not in gone and (failure.set_aside or not only_set_aside))
    return list(dict.fromkeys(failure.message for failure in wanted))


def import_status(folder: DataFolder) -> ImportStatus:
    """In a large folder, it leaves a note."""
    imports = Imports(folder)
    layouts = folder.root / LAYOUTS
    of_imports = (folder.imported, Ledger(folder).path, *folder.imported.glob("*/"))
    watched = stamps(
        [folder.raw, folder.catalog, folder.settings_file, layouts, *layouts.glob("*"), *of_imports], folder
    )
    symbols = imports.symbols()
    inbox = find_sources([folder.raw])[0] if folder.raw.exists() else []
    errors = [*imports.source_errors().values()]
    status = ImportStatus(symbols, _imported_days(folder), errors, imports.damage(), len(imports.changed(inbox)[0]))
    if status.days >= FEWEST_NOTED_DAYS and folder.is_writable:
        write_note(folder, IMPORTS, status, watched)
    return status


def _imported_days(folder: DataFolder) -> int:
    return sum(1 for _ in folder.imported.glob("*/*.json"))


class Look:
    """One look at a folder's symbols, which reads each one's imports once."""

    def __init__(self, folder: DataFolder, preset: str | None = None) -> None:
        self._folder = folder
        self._of_every_symbol = stamps([folder.settings_file, *code_files(folder)], folder)
        self._watched = stamps([folder.imported, *folder.imported.glob("*/")], folder)
        self._configuration = Configuration.load(folder.settings_file, preset)
        self._plans = Plans(folder)

    def at(self, symbol: str) -> SymbolStatus:
        self._plans.release()
        return symbol_status(self._plans.of(symbol, self._configuration))

    def noting(self, symbol: str) -> SymbolStatus:
        """As `at`, and it leaves a note."""
        folder = self._folder
        own = str(folder.imported / symbol)
        is_shared = staleness.draws_on_others(self._plans.of(symbol, self._configuration))
        watched = {path: stamp for path, stamp in self._watched.items() if is_shared or path == own}
        with Results(folder).lock(symbol):
            watched |= self._of_every_symbol | stamps([folder.root / "failures" / symbol], folder)
            status = self.at(symbol)
            write_note(folder, symbol, status, watched)
        return status


def note_status(folder: DataFolder, symbols: Iterable[str], undamaged: Container[str]) -> None:
    """After a command in a large folder, so that the next `lob status` is quick.

    `undamaged` are the symbols whose files the command has checked, and found whole.
    """
    if _imported_days(folder) < FEWEST_NOTED_DAYS:
        return
    look = Look(folder)
    for symbol in symbols:
        with Results(folder).lock(symbol):
            is_renewed = symbol in undamaged and renew_note(folder, symbol)
        if not is_renewed:
            look.noting(symbol)
    if not read_note(folder, IMPORTS, ImportStatus):
        import_status(folder)


def _gaps(expected: Iterable[dt.date], found: Container[dt.date]) -> list[list[str]]:
    stretches = itertools.groupby(expected, found.__contains__)
    return [list(map(str, dates)) for is_found, dates in stretches if not is_found]


def symbol_status(plan: Plan) -> SymbolStatus:
    results = plan.results
    symbol = plan.symbol
    days = cleaned_days(plan)
    stale = staleness.stale_slots(plan)
    damage = damaged(plan)
    unsound = stale | damage.keys()

    def done(stage: Stage, branch: str, dates: Collection[dt.date], names: Set[str]) -> int:
        """`names` are those of the results that each date should have."""
        count = 0
        for date in {*dates}.intersection(results.dates(symbol, stage.name)):
            slots = (slot for slot in results.slots(symbol, stage.name, date) if slot not in unsound)
            count += names <= {slot.name for slot in slots if slot.settings_id == plan.settings_id(branch)}
        return count

    wanted: dict[str, tuple[Stage, str, Collection[dt.date], Set[str]]] = {
        kind: (WALK_FORWARD[branch], branch, timeline(plan, branch).scheduled, member_names(plan, branch))
        for kind, branch in (("scored", "recreation"), ("traded", "trading"))
    }
    wanted["recreated"] = RECREATED_BOOKS, "recreation", shallow_days(plan), {slot_name({})}
    refused = [f"{symbol} {date}: {day.refused}" for date, day in plan.imported.items() if day.refused]
    instrument = Instrument(plan.settings.market)
    dates = list(filter(instrument.has_traded, plan.imported))
    span = instrument.trading_days(dates[0], dates[-1]) if dates else []
    cut_short = (
        f"{path.relative_to(plan.folder.root)} is cut short" for path in damaged_summaries(plan.folder, symbol)
    )
    latest = (
        slot
        for stage in WALK_FORWARD.values()
        for date in results.dates(symbol, stage.name)[-1:]
        for slot in results.slots(symbol, stage.name, date)
    )
    return SymbolStatus(
        looked_at=now(),
        first=str(dates[0]) if dates else None,
        last=str(dates[-1]) if dates else None,
        days=len(dates),
        usable=sum(day["status"] == "ok" for day in days.values()),
        gaps=_gaps(span, plan.imported),
        uncleaned=len(plan.imported) - len(days),
        done={kind: done(*each) for kind, each in wanted.items()},
        possible={kind: len(dates) for kind, (_, _, dates, _) in wanted.items()},
        stale=len(stale),
        failures=[*day_errors(plan).values(), *refused, *task_errors(plan)],
        damage=[*damage.values(), *cut_short],
        guests=sorted({slot.name for branch in WALK_FORWARD for slot in guest_slots(plan, branch)}),
        presets=sorted({slot.settings_id for slot in latest} & PRESETS.keys()),
    )

"""Brings a data folder up to date: what a command, the daily schedule and a run from the UI all do."""

import concurrent.futures
import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lob_pipeline.configuration import Flat
from lob_pipeline.engine.tasks import Task
from lob_pipeline.formats.sources import find_sources
from lob_pipeline.market.symbols import chosen_symbols
from lob_pipeline.pipeline.aliases import align_aliases
from lob_pipeline.pipeline.pipeline import Days, Pipeline
from lob_pipeline.pipeline.repair import repair_tasks, restore_mlflow
from lob_pipeline.pipeline.status import day_errors, note_status, task_errors
from lob_pipeline.pipeline.unread_overrides import check_reads, check_sections
from lob_pipeline.pipeline.walking import latest_days, note_walked, retire_guests
from lob_pipeline.stages.chain import CHAIN, RECREATED_BOOK, STUDY_ASSETS, Asset
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.pooling import POOLED
from lob_pipeline.stages.recreation.recreating import shallow_days
from lob_pipeline.stages.studies import STUDIES
from lob_pipeline.store.imports.importing import ImportReport
from lob_pipeline.store.variants import name_variants
from lob_pipeline.store.views.catalog import refresh_catalog
from lob_pipeline.store.views.summaries import refresh_summaries

_DAYS_AT_ONCE = 5000  # symbol-days whose plans are held in memory
_SECONDS_BETWEEN_SUMMARIES = 10  # how far lob.duckdb lags behind work that is under way


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path] = ()  # by default, the inbox
    branches: Sequence[str] = ()
    studies: Sequence[str] = ()
    symbols: Sequence[str] = ()
    first: dt.date | None = None  # with it, every day from there is walked through; without, see `latest_days`
    last: dt.date | None = None
    retry: bool = False
    replace: bool = False
    quiet_seconds: float = 0
    name: str | None = None  # for the variant that the overrides make
    days: Mapping[str, Days] | None = None  # by branch, in place of those that `first` and `last` choose

    def covers(self, date: dt.date) -> bool:
        return (self.first or date) <= date <= (self.last or date)


class Update:
    def __init__(self, pipeline: Pipeline, request: Request, before_work: Callable[[], object] = tuple) -> None:
        self.pipeline = pipeline
        self.request = request
        self._before_work = before_work
        self.report = ImportReport()
        self.symbols: list[str] = []  # those asked for: else those in the paths given, else all
        self.files = 0, 0  # imported, and to import
        self.computed: set[tuple[str, dt.date]] = set()  # the days that had work
        self.repaired = 0  # damaged results
        self.restored_mlflow = False
        self._undamaged: set[str] = set()  # symbols

    @property
    def problems(self) -> list[str]:
        """What stopped work that was asked for. A broken day is no such thing: it is that day's result."""
        return [*self.report.errors, *self.pipeline.engine.failed.values()]

    def faults(self) -> list[str]:
        """The broken days among the files that were looked at, and the work that stays set aside."""
        faults = list(self.report.refused)
        for plan in map(self.pipeline.plan, self.symbols):
            faults += [error for date, error in day_errors(plan).items() if (plan.symbol, date) in self.report.days]
            faults += task_errors(plan, only_set_aside=True)
        return faults

    @property
    def touched(self) -> list[str]:
        """The symbols whose files or results may have changed."""
        return sorted({*self.pipeline.settled, *(symbol for symbol, _ in self.report.days)})

    def import_files(self) -> None:
        pipeline, request = self.pipeline, self.request
        paths = request.paths or [pipeline.folder.raw]

        def note_progress(done: int, total: int) -> None:
            self.files = done, total

        refresh_catalog(pipeline.folder)
        if request.branches and pipeline.imports.changed(find_sources(paths)[0], request.quiet_seconds)[0]:
            pipeline.engine.warm_up(["mlflow"])
        self.report = pipeline.import_files(paths, request.quiet_seconds, request.replace, request.retry, note_progress)

    def ingest(self) -> None:
        """Import and clean, and retire what has gone stale."""
        check_sections(self.pipeline.configuration, self._sections)
        self.import_files()
        pipeline = self.pipeline
        known = pipeline.plans.symbols()
        delivered = sorted({symbol for symbol, _ in self.report.days} & {*known})
        self.symbols = chosen_symbols(self.request.symbols, known) or (delivered if self.request.paths else known)
        if self.request.retry:
            pipeline.reopen(self.symbols)
        for symbols in self._batches():
            pipeline.settle(symbols)
        pipeline.settle(pipeline.results.symbols() - {*known})  # the pooled model, and any that were misnamed
        refresh_summaries(pipeline.folder, check=self.symbols)
        if pipeline.configuration.overrides:
            check_reads(pipeline.folder, pipeline.configuration, self.last_partitions(), pipeline.own_fold)
        if self.request.name and self.symbols:
            name_variants(pipeline.folder, self.request.name, self._variants())

    def run(self) -> None:
        """After `ingest`: repair, and compute the branches and studies."""
        self._repair([POOLED])
        for symbols in self._batches():
            for plan in map(self.pipeline.plan, symbols):
                for branch in self.request.branches:
                    retire_guests(plan, branch)
            self._repair(symbols)
            self._compute(self.tasks(symbols))
            self._conclude(symbols)

    def run_partitions(self, assets: Sequence[Asset], days: Days) -> None:
        """In place of `ingest` and `run`, for partitions that were chosen one by one."""
        refresh_catalog(self.pipeline.folder)
        self.symbols = list(dict(days))
        self.pipeline.settle(self.symbols)
        refresh_summaries(self.pipeline.folder, check=self.symbols)
        self._restore_mlflow()
        self._compute(self.pipeline.all_tasks(reversed(assets), days))
        self._conclude(self.symbols)

    def note_status(self) -> None:
        """Call it once all the work is done."""
        note_status(self.pipeline.folder, self.symbols, self._undamaged)

    def tasks(self, symbols: Sequence[str]) -> Iterator[Task]:
        """Policies take longest, so they come first."""
        branches = self.request.branches
        for branch in reversed(branches):
            yield from self.pipeline.all_tasks(CHAIN[branch], self.days(branch, symbols))
        if "recreation" in branches:
            yield from self.pipeline.all_tasks([RECREATED_BOOK], self.shallow_days(symbols))
        for asset in map(STUDY_ASSETS.__getitem__, self.request.studies):
            yield from self.pipeline.all_tasks([asset], self.last_days(asset.branch, symbols))

    def days(self, branch: str, symbols: Sequence[str]) -> Days:
        """The days of the request that go through the branch."""
        if self.request.days:
            return [day for day in self.request.days[branch] if day[0] in symbols]
        if self.pipeline.own_fold and not self.request.first:
            return self.last_days(branch, symbols)
        days = []
        for plan in map(self.pipeline.plan, symbols):
            if self.request.first:
                dates = list(filter(self.request.covers, timeline(plan, branch).days))
            else:
                dates = latest_days(plan, branch, self.request.last or dt.date.max)
            days += [(plan.symbol, date) for date in dates]
        return days

    def last_days(self, branch: str, symbols: Sequence[str]) -> Days:
        usable = {symbol: timeline(self.pipeline.plan(symbol), branch).days for symbol in symbols}
        return [(symbol, date) for symbol in symbols for date in [*filter(self.request.covers, usable[symbol])][-1:]]

    def shallow_days(self, symbols: Sequence[str]) -> Days:
        plans = map(self.pipeline.plan, symbols)
        return [(plan.symbol, date) for plan in plans for date in shallow_days(plan) if self.request.covers(date)]

    @property
    def _sections(self) -> list[str]:
        """Those of the settings that the request's work may read."""
        studies = [STUDIES[name] for name in self.request.studies]
        read = [name.partition(".")[0] for study in studies for name in ("study", study.branch, *study.settings)]
        return list(dict.fromkeys([*self.request.branches, *read]))

    def last_partitions(self) -> list[tuple[Asset, str, dt.date]]:
        """Each asset of the request, on each symbol's last day."""
        assets = [asset for branch in self.request.branches for asset in CHAIN[branch]]
        assets += map(STUDY_ASSETS.__getitem__, self.request.studies)
        last = [(asset, *day) for asset in assets for day in self.last_days(asset.branch, self.symbols)]
        shallow = self.shallow_days(self.symbols) if "recreation" in self.request.branches else []
        return last + [(RECREATED_BOOK, *day) for day in dict(shallow).items()]

    def _variants(self) -> dict[str, Flat]:
        configuration = self.pipeline.configuration
        return {
            configuration.settings_id(symbol, branch): differences
            for symbol in self.symbols
            for branch in ("market", *self._sections)
            if (differences := configuration.differences(symbol, branch))
        }

    def _restore_mlflow(self) -> None:
        self.restored_mlflow |= restore_mlflow(self.pipeline)

    def _repair(self, symbols: Sequence[str]) -> None:
        """MLflow comes first, so that a training that is made again finds its own run there."""
        self._restore_mlflow()
        tasks = [task for symbol in symbols for task in repair_tasks(self.pipeline.plan(symbol))]
        self._undamaged |= {*symbols} - {task.slot.symbol for task in tasks}
        self.repaired += len(tasks)
        self._compute(tasks)

    def _compute(self, tasks: Iterable[Task]) -> None:
        if lacking := self.pipeline.lacking(tasks):
            self.computed.update((task.slot.symbol, task.slot.date) for task in lacking)
            self._before_work()
            waiting = set(map(self.pipeline.start, lacking))
            while waiting := concurrent.futures.wait(waiting, _SECONDS_BETWEEN_SUMMARIES).not_done:
                refresh_summaries(self.pipeline.folder)
            self.pipeline.engine.drain()

    def _conclude(self, symbols: Sequence[str]) -> None:
        for symbol in symbols:
            note_walked(self.pipeline.plan(symbol))
            align_aliases(self.pipeline, symbol)
        refresh_summaries(self.pipeline.folder)

    def _batches(self) -> Iterator[list[str]]:
        batch: list[str] = []
        days = 0
        for symbol in self.symbols:
            if days >= _DAYS_AT_ONCE:
                yield batch
                self.pipeline.release()
                batch = []
                days = 0
            batch.append(symbol)
            days += len(self.pipeline.plans.imported(symbol))
        yield batch

"""One data folder under one configuration: what the commands and Dagster's runs work through."""

import datetime as dt
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType

from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.engine import Engine
from lob_pipeline.engine.plan import Plan, Plans
from lob_pipeline.engine.tasks import Task
from lob_pipeline.errors import LobError, NotEnoughData, Unavailable, is_disk_full
from lob_pipeline.formats.days.rules import IMPORT_SETTINGS, ImportRules
from lob_pipeline.formats.sources import Delivery, convert_source, find_sources, follows_rules
from lob_pipeline.pipeline import staleness
from lob_pipeline.pipeline.walking import note_walked
from lob_pipeline.recreation import models
from lob_pipeline.stages.chain import POOLED_MODEL, RECREATED_BOOK, Asset
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.pooling import POOLED
from lob_pipeline.stages.recreation.recreating import is_shallow
from lob_pipeline.stages.trading.strategies import check_names
from lob_pipeline.store.failures import Failures
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import ImportReport, Imports
from lob_pipeline.store.results import Result, Results

Days = Sequence[tuple[str, dt.date]]


@dataclass
class Outcome:
    """How the work of one partition turned out."""

    results: list[Result] = field(default_factory=list)
    note: str | None = None  # why there was nothing to do
    failures: dict[BaseException, str] = field(default_factory=dict)


class Pipeline:
    def __init__(self, folder: DataFolder, configuration: Configuration, own_fold: bool = False) -> None:
        """With `own_fold`, each day asked for also gets a fold that ends on it, whatever the cadence."""
        self.folder = folder
        self.configuration = configuration
        self.own_fold = own_fold
        self.settings = configuration.settings()
        for name in self.settings.recreation.models:
            models.entry(name)
        check_names(self.settings.trading)
        self.imports = Imports(folder)
        self.results = Results(folder)
        self.plans = Plans(folder)
        self.engine = Engine(folder, self.settings.runtime)
        self._cleaned: set[str] = set()
        self._started: dict[Task, Future[Result]] = {}

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.engine.close()

    def import_files(
        self,
        paths: Iterable[Path],
        quiet_seconds: float = 0,
        replace: bool = False,
        retry: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> ImportReport:
        """Call it before any planning."""
        engine = self.engine
        paths = list(paths)
        overridden = [name for name in IMPORT_SETTINGS if f"market.{name}" in self.configuration.overrides]
        if "venue" in overridden or (overridden and any(map(follows_rules, find_sources(paths)[0]))):
            raise LobError(
                f"market.{overridden[-1]} decides how files are imported, and all results share the imports. "
                f"Set it in {self.folder.settings_file}."
            )
        # A file may have killed the last command as it was read. If so, it now kills a worker instead.
        after_a_death = self.folder.has_draft("import")

        def convert(source: Path, scratch: Path, rules: ImportRules) -> Delivery:
            apart = source.is_relative_to(self.folder.root) if engine.on_cluster else after_a_death
            conversion = functools.partial(convert_source, source, scratch, rules)
            return engine.workers.call(conversion) if apart else conversion()

        at_once = engine.workers.count if engine.on_cluster else min(engine.workers.count, 8)
        return self.imports.run(paths, quiet_seconds, replace, retry, progress, convert, at_once)

    def plan(self, symbol: str) -> Plan:
        return self.plans.of(symbol, self.configuration)

    @property
    def settled(self) -> list[str]:
        return list(self.engine.bases)

    def settle(self, symbols: Iterable[str]) -> None:
        """Clean every imported day, since folds depend on which are usable, and retire what has gone stale."""
        plans = [self.plan(symbol) for symbol in dict.fromkeys(symbols) if symbol not in self.engine.bases]
        pooling = any(map(staleness.draws_on_others, plans))
        self._clean(self.plans.symbols() if pooling else [plan.symbol for plan in plans])
        for plan in plans:
            basis = staleness.basis(plan)
            if basis != self.results.checked_basis(plan.symbol):
                self._retire_stale(plan, basis)
            failures = Failures(self.folder)
            for failure in staleness.stale(plan, failures.of_symbol(plan.symbol)):
                failures.clear(failure.slot)
            self.engine.bases[plan.symbol] = basis

    def _retire_stale(self, plan: Plan, basis: str) -> None:
        note_walked(plan)
        stale = staleness.stale(plan, self.results.of_symbol(plan.symbol))
        self.results.retire(plan.symbol, (result.slot for result in stale), basis)
        note_walked(plan, adopt_preset=True)

    def _clean(self, symbols: Iterable[str]) -> None:
        """The folder's own days too: under overrides, its results would otherwise seem to have lost their days."""
        new = [symbol for symbol in symbols if symbol not in self._cleaned]
        plans = [plan for symbol in new for plan in dict.fromkeys([self.plan(symbol), self.plan(symbol).own])]
        tasks = (plan.task(stage, date) for plan in plans for date in plan.imported for stage in (TICKS, SNAPSHOTS))
        for day in [self.engine.start(task) for task in self.lacking(tasks)]:
            # A day that fails is reported and passed over, unless the fault is one that any day would meet.
            if (error := day.exception()) and (isinstance(error, Unavailable) or is_disk_full(error)):
                raise error
        self._cleaned.update(new)

    def reopen(self, symbols: Iterable[str]) -> None:
        """Forget which of their work was set aside, so that it is tried again. Call it before any planning."""
        failures = Failures(self.folder)
        for symbol in (*symbols, POOLED):
            self.results.retire(symbol, (result.slot for result in self.results.of_symbol(symbol) if result.set_aside))
            for failure in failures.of_symbol(symbol):
                failures.clear(failure.slot)

    def tasks(self, asset: Asset, symbol: str, date: dt.date) -> list[Task] | str:
        """What a run of the partition computes, or why there is nothing."""
        if symbol not in self.engine.bases:
            self.settle([symbol])
        plan = self.plan(symbol)
        is_study = asset.group == "studies"
        if is_study and not self.own_fold and date != max(timeline(plan, asset.branch).days, default=date):
            return "studies run on a symbol's latest day; set own_fold to run one here"
        if is_study or asset is POOLED_MODEL or (asset is RECREATED_BOOK and is_shallow(plan, date)):
            self.settle([*self.plans.symbols(), POOLED])
        try:
            return asset.work(plan, date, self.own_fold)
        except NotEnoughData as reason:
            return str(reason)

    def all_tasks(self, assets: Iterable[Asset], days: Days) -> Iterator[Task]:
        for asset, (symbol, date) in itertools.product(assets, days):
            tasks = self.tasks(asset, symbol, date)
            yield from [] if isinstance(tasks, str) else tasks

    def lacking(self, tasks: Iterable[Task]) -> list[Task]:
        """Those with no intact result."""
        return [task for task in dict.fromkeys(tasks) if not self.results.intact(task.slot, task.key)]

    def start(self, task: Task) -> Future[Result]:
        """Begin it without waiting, so that independent work fills the cores."""
        if task not in self._started:
            self._started[task] = self.engine.start(task)
        return self._started[task]

    def finish(self, asset: Asset, symbol: str, date: dt.date) -> Outcome:
        tasks = self.tasks(asset, symbol, date)
        if isinstance(tasks, str):
            return Outcome(note=tasks)
        outcome = Outcome()
        for future in list(map(self.start, tasks)):
            if error := future.exception():
                outcome.failures[error] = self.engine.failed[error]
            elif (result := future.result()).skipped:
                outcome.note = result.skipped
            else:
                outcome.results.append(result)
        return outcome

    def release(self) -> None:
        """Wait for the work under way, and free what was kept of it."""
        self.engine.drain()
        self._started.clear()
        self.plans.release()

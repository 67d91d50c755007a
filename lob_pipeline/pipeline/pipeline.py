"""One data folder under one configuration: what the assets and the commands work through."""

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
from lob_pipeline.errors import NotEnoughData, Unavailable, is_disk_full
from lob_pipeline.formats.lobster.sources import Delivery, convert_source
from lob_pipeline.pipeline import staleness
from lob_pipeline.recreation import models
from lob_pipeline.stages.chain import CHAIN
from lob_pipeline.stages.market.days import SNAPSHOTS
from lob_pipeline.stages.recreation.champions import mirror_champions
from lob_pipeline.stages.recreation.pooling import POOLED, pooled_tasks
from lob_pipeline.stages.recreation.recreating import is_shallow
from lob_pipeline.store.failures import Failures
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import ImportReport, Imports
from lob_pipeline.store.results import Result, Results
from lob_pipeline.store.views.catalog import refresh_catalog
from lob_pipeline.tracking.tracker import Tracker, tracking_uri

WORK = {asset: work for assets in CHAIN.values() for asset, work in assets.items()}
Days = Sequence[tuple[str, dt.date]]


@dataclass
class Outcome:
    """How one partition of one asset turned out."""

    results: list[Result] = field(default_factory=list)
    note: str | None = None  # why there was nothing to do
    failures: dict[BaseException, str] = field(default_factory=dict)


class Pipeline:
    def __init__(self, folder: DataFolder, configuration: Configuration, own_fold: bool = False) -> None:
        self.folder, self.configuration, self.own_fold = folder, configuration, own_fold
        self.settings = configuration.settings()
        for name in self.settings.recreation.models:
            models.entry(name)
        refresh_catalog(folder)
        self.imports, self.results, self.plans = Imports(folder), Results(folder), Plans(folder)
        self._cleaned: set[str] = set()
        self._started: dict[Task, Future[Result]] = {}
        self.engine = Engine(folder, self.settings.runtime)

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.engine.close()

    def import_files(
        self,
        paths: Iterable[Path],
        quiet_seconds: float = 0,
        replace: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> ImportReport:
        """Call it before any planning. After a command died importing, workers read the files, and die instead."""
        engine, after_a_death = self.engine, self.folder.has_draft("import")

        def convert(source: Path, scratch: Path) -> Delivery:
            apart = source.is_relative_to(self.folder.root) if engine.on_cluster else after_a_death
            conversion = functools.partial(convert_source, source, scratch)
            return engine.workers.call(conversion) if apart else conversion()

        at_once = engine.workers.count if engine.on_cluster else min(engine.workers.count, 8)
        return self.imports.run(paths, quiet_seconds, replace, progress, convert, at_once)

    def plan(self, symbol: str) -> Plan:
        return self.plans.of(symbol, self.configuration)

    def settle(self, symbols: Iterable[str]) -> None:
        """Clean every imported day, since folds depend on which are usable, and retire what has gone stale."""
        plans = [self.plan(symbol) for symbol in dict.fromkeys(symbols) if symbol not in self.engine.bases]
        pooling = any(map(staleness.draws_on_others, plans))
        self._clean(self.plans.symbols() if pooling else [plan.symbol for plan in plans])
        failures = Failures(self.folder)
        for plan in plans:
            basis = staleness.basis(plan)
            if basis != self.results.checked_basis(plan.symbol):
                self.results.retire(plan.symbol, staleness.stale(plan, self.results.of_symbol(plan.symbol)), basis)
            for failure in staleness.stale(plan, failures.of_symbol(plan.symbol)):
                failures.clear(failure.slot)
            self.engine.bases[plan.symbol] = basis

    def _clean(self, symbols: Iterable[str]) -> None:
        plans = [self.plan(symbol) for symbol in symbols if symbol not in self._cleaned]
        tasks = (plan.task(SNAPSHOTS, date) for plan in plans for date in plan.imported)
        for day in [self.engine.start(task) for task in tasks if not self.results.current(task.slot, task.key)]:
            # A day that fails is reported and passed over, unless the fault is one that any day would meet.
            if (error := day.exception()) and (isinstance(error, Unavailable) or is_disk_full(error)):
                raise error
        self._cleaned.update(plan.symbol for plan in plans)

    def align_champions(self) -> None:
        """Training moves MLflow's aliases; this moves those whose fold was retired with no newer one trained."""
        tracker = Tracker(self.folder, tracking_uri(self.folder))
        for symbol in self.engine.bases:
            with self.folder.mirror_lock(symbol):
                mirror_champions(self.folder, tracker, symbol)

    def reopen(self, symbols: Iterable[str]) -> None:
        """Forget which of their work was set aside, so that it is tried again. Call it before any planning."""
        failures = Failures(self.folder)
        for symbol in (*symbols, POOLED):
            self.results.retire(symbol, (result for result in self.results.of_symbol(symbol) if result.set_aside))
            for failure in failures.of_symbol(symbol):
                failures.clear(failure.slot)

    def tasks(self, asset: str, symbol: str, date: dt.date) -> list[Task] | str:
        """The partition's tasks, or why it has none."""
        if asset not in CHAIN["market"] and symbol not in self.engine.bases:
            self.settle([symbol])
        if asset in CHAIN["studies"] or (asset in CHAIN["recreated"] and is_shallow(self.plan(symbol), date)):
            self._settle_all()
        try:
            return WORK[asset](self.plan(symbol), date, self.own_fold)
        except NotEnoughData as reason:
            return str(reason)

    def _settle_all(self) -> None:
        self.settle([*self.plans.symbols(), POOLED])

    def all_tasks(self, assets: Iterable[str], days: Days) -> Iterator[Task]:
        for asset, (symbol, date) in itertools.product(assets, days):
            tasks = self.tasks(asset, symbol, date)
            yield from [] if isinstance(tasks, str) else tasks

    def is_current(self, assets: Iterable[str], symbol: str, date: dt.date) -> bool:
        current = self.plan(symbol).memo.setdefault("current", set())  # a fold's tasks recur on each day it serves
        for task in self.all_tasks(assets, [(symbol, date)]):
            if task not in current and not self.results.current(task.slot, task.key):
                return False
            current.add(task)
        return True

    def start(self, assets: Sequence[str], days: Days) -> None:
        """Begin these partitions' work without waiting, so that independent work fills the cores."""
        for task in self.all_tasks(assets, days):
            self._start(task)

    def _start(self, task: Task) -> Future[Result]:
        if task not in self._started:
            self._started[task] = self.engine.start(task)
        return self._started[task]

    def finish(self, asset: str, symbol: str, date: dt.date) -> Outcome:
        return self._outcome(self.tasks(asset, symbol, date))

    def has_failed(self, assets: Iterable[str], symbol: str, date: dt.date) -> bool:
        return any(self.finish(asset, symbol, date).failures for asset in assets)

    def pooled_models(self, until: dt.date) -> Outcome:
        self._settle_all()
        try:
            return self._outcome(pooled_tasks(self.plan(POOLED), until))
        except NotEnoughData as reason:
            return Outcome(note=str(reason))

    def _outcome(self, tasks: list[Task] | str) -> Outcome:
        if isinstance(tasks, str):
            return Outcome(note=tasks)
        outcome = Outcome()
        for future in list(map(self._start, tasks)):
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

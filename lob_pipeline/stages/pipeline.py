"""One data folder under one configuration: what the assets and the commands work through."""

import datetime as dt
import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from types import TracebackType

from lob_pipeline.configuration import Configuration
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.recreation import models
from lob_pipeline.stages.chain import CHAIN
from lob_pipeline.stages.days import SNAPSHOTS
from lob_pipeline.stages.engine import Engine
from lob_pipeline.stages.plan import Plan
from lob_pipeline.stages.pooling import POOLED, pooled_steps
from lob_pipeline.stages.staleness import stale_results
from lob_pipeline.stages.steps import Step
from lob_pipeline.store.catalog import refresh_catalog
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports import Imports
from lob_pipeline.store.results import Result, Results

WORK = {asset: work for assets in CHAIN.values() for asset, work in assets.items()}


@dataclass
class Outcome:
    """How one partition of one asset turned out."""

    results: list[Result] = field(default_factory=list)
    note: str | None = None  # why there was nothing to do
    failures: list[tuple[Step, BaseException]] = field(default_factory=list)


class Pipeline:
    def __init__(self, folder: DataFolder, configuration: Configuration, own_fold: bool = False) -> None:
        self.folder, self.configuration, self.own_fold = folder, configuration, own_fold
        self.settings = configuration.settings()
        for name in self.settings.recreation.models:
            models.entry(name)
        self.imports, self.results = Imports(folder), Results(folder)
        self.engine = Engine(folder, self.settings.runtime)
        self._plans: dict[str, Plan] = {}
        self._settled: set[str] = set()
        self._started: dict[Step, Future[Result]] = {}
        refresh_catalog(folder)

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.engine.close()

    def plan(self, symbol: str) -> Plan:
        """The symbol's imported days are read once, so import before the first call."""
        if symbol not in self._plans:
            self._plans[symbol] = Plan(self.folder, self.configuration, symbol)
        return self._plans[symbol]

    def settle(self, symbols: Iterable[str]) -> None:
        """Clean every imported day, since folds depend on which are usable, and retire what has gone stale."""
        plans = [self.plan(symbol) for symbol in dict.fromkeys(symbols) if symbol not in self._settled]
        days = [self.engine.start(plan.step(SNAPSHOTS, date)) for plan in plans for date in plan.imported]
        for day in days:
            day.result()
        for plan in plans:
            for result in list(stale_results(self.folder, plan.symbol)):
                self.results.retire(result)
            self._settled.add(plan.symbol)

    def steps(self, asset: str, symbol: str, date: dt.date) -> list[Step] | str:
        """The partition's steps, or why it has none."""
        if asset not in CHAIN["market"]:
            pooling = asset in CHAIN["studies"] or asset in CHAIN["recreated"]  # these draw on other symbols
            self.settle([*self.plan(symbol).symbols, POOLED] if pooling else [symbol])
        try:
            return WORK[asset](self.plan(symbol), date, self.own_fold)
        except NotEnoughData as reason:
            return str(reason)

    def is_current(self, assets: Iterable[str], symbol: str, date: dt.date) -> bool:
        return all(self.results.current(step.slot, step.key) for step in self.all_steps(assets, [(symbol, date)]))

    def start(self, assets: Sequence[str], days: Sequence[tuple[str, dt.date]]) -> None:
        """Begin these partitions' work without waiting, so that independent work fills the cores."""
        for step in self.all_steps(assets, days):
            if step not in self._started:
                self._started[step] = self.engine.start(step)

    def pooled_models(self, until: dt.date) -> Outcome:
        self.settle([*self.plan(POOLED).symbols, POOLED])
        try:
            started = [self.engine.start(step) for step in pooled_steps(self.plan(POOLED), until)]
        except NotEnoughData as reason:
            return Outcome(note=str(reason))
        results = [future.result() for future in started]
        return Outcome(note=results[0].skipped) if results[0].skipped else Outcome(results)

    def failures(self) -> list[tuple[Step, BaseException]]:
        """Each fault so far once, with the first step that it stopped."""
        errors = ((step, future.exception()) for step, future in reversed(self._started.items()) if future.done())
        return [(step, error) for error, step in {error: step for step, error in errors if error}.items()]

    def all_steps(self, assets: Iterable[str], days: Sequence[tuple[str, dt.date]]) -> Iterator[Step]:
        for asset, (symbol, date) in itertools.product(assets, days):
            steps = self.steps(asset, symbol, date)
            yield from [] if isinstance(steps, str) else steps

    def finish(self, asset: str, symbol: str, date: dt.date) -> Outcome:
        steps = self.steps(asset, symbol, date)
        if isinstance(steps, str):
            return Outcome(note=steps)
        self.start([asset], [(symbol, date)])
        outcome = Outcome()
        for step, future in ((step, self._started[step]) for step in steps):
            if error := future.exception():
                outcome.failures.append((step, error))
            elif future.result().skipped:
                outcome.note = future.result().skipped
            else:
                outcome.results.append(future.result())
        return outcome

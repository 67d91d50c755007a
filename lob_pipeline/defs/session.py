"""Imports files, then materializes the partitions that are due: what a command and the daily schedule both do."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lob_pipeline.formats.lobster.sources import find_sources
from lob_pipeline.pipeline.pipeline import Days, Pipeline
from lob_pipeline.stages.chain import CHAIN
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.recreating import shallow_days
from lob_pipeline.store.imports.importing import ImportReport, chosen_symbols

if TYPE_CHECKING:  # Dagster takes seconds to load, which a command spends importing files
    import dagster as dg

_DAYS_AT_ONCE = 5000  # symbol-days whose plans are held in memory


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path]
    branches: Sequence[str]
    symbols: Sequence[str] = ()
    first: dt.date | None = None  # with it, every day is walked through; without, only the latest is trained
    last: dt.date | None = None
    retry: bool = False
    replace: bool = False
    quiet_seconds: float = 0

    def covers(self, date: dt.date) -> bool:
        return (self.first or date) <= date <= (self.last or date)


class Session:
    def __init__(self, pipeline: Pipeline, request: Request, tags: Mapping[str, str] | None = None) -> None:
        self.pipeline, self.request, self._tags = pipeline, request, tags or {}
        self.report, self.symbols, self.launched = ImportReport(), list[str](), 0
        self._recorded: dict[tuple[str, ...], set[str]] = {}
        self.files = 0, 0  # imported, and to import

    def ingest(self, instance: "dg.DagsterInstance | None" = None) -> None:
        """Import and clean. `symbols` become those asked for: else those in the paths given, else all."""
        pipeline, request = self.pipeline, self.request
        paths = request.paths or [pipeline.folder.raw]

        def note_progress(done: int, total: int) -> None:
            self.files = done, total

        if request.retry:
            pipeline.imports.forget_source_errors()
        if request.branches and pipeline.imports.changed(find_sources(paths)[0], request.quiet_seconds)[0]:
            pipeline.engine.warm_up()
        with ThreadPoolExecutor(1) as background:
            opening = background.submit(self._open, instance)
            self.report = pipeline.import_files(paths, request.quiet_seconds, request.replace, note_progress)
            self._instance = opening.result()
        from lob_pipeline.defs.market import record_import

        known = pipeline.plans.symbols()
        record_import(self._instance, self.report, known)
        self.symbols = chosen_symbols(request.symbols, known) or (
            sorted({symbol for symbol, _ in self.report.days}) if request.paths else known
        )
        if request.retry:
            pipeline.reopen(self.symbols)
        for symbols in self._batches():
            days = [(symbol, date) for symbol in symbols for date in pipeline.plan(symbol).imported]
            self.materialize([(list(CHAIN["market"]), days)])
        for symbols in self._batches():
            pipeline.settle(symbols)
        pipeline.settle(pipeline.results.symbols() - set(known))  # the pooled model, and any that were misnamed

    def run_branches(self) -> None:
        branches = self.request.branches
        groups = ["recreated", *branches] if "recreation" in branches else branches
        for symbols in self._batches():
            self.materialize([(list(CHAIN[group]), self.days(group, symbols)) for group in groups])
        self.pipeline.align_champions()

    def days(self, group: str, symbols: Sequence[str]) -> Days:
        """The days of the request that a group of assets has work for."""
        days = []
        for plan in map(self.pipeline.plan, symbols):
            usable = shallow_days(plan) if group == "recreated" else timeline(plan, group).days
            dates = list(filter(self.request.covers, usable))
            days += [
                (plan.symbol, date) for date in (dates if self.request.first or group == "recreated" else dates[-1:])
            ]
        return days

    def materialize(self, wanted: Sequence[tuple[Sequence[str], Days]]) -> None:
        """All the work starts at once; Dagster's runs then wait for their own shares of it."""
        from lob_pipeline.defs.launching import materialize

        due = [(assets, self._due(assets, days)) for assets, days in wanted if days]
        for assets, days in reversed(due):  # policies take longest, so they should not come last
            self.pipeline.start(assets, days)
        for assets, days in due:
            self.launched += materialize(self.pipeline, self._instance, assets, days, self._tags)
        self.pipeline.engine.drain()

    def _due(self, assets: Sequence[str], days: Days) -> Days:
        """Those that are not current, or that Dagster has no record of."""
        from lob_pipeline.defs.launching import recorded_partitions
        from lob_pipeline.defs.partitions import partition_key

        if (name := tuple(assets)) not in self._recorded:
            self._recorded[name] = recorded_partitions(self._instance, assets)
        recorded = self._recorded[name]
        return [
            day for day in days if partition_key(*day) not in recorded or not self.pipeline.is_current(assets, *day)
        ]

    def _batches(self) -> Iterator[list[str]]:
        batch: list[str] = []
        days = 0
        for symbol in self.symbols:
            if days >= _DAYS_AT_ONCE:
                yield batch
                self.pipeline.release()
                batch, days = [], 0
            batch.append(symbol)
            days += len(self.pipeline.plans.imported(symbol))
        yield batch

    def _open(self, instance: "dg.DagsterInstance | None") -> "dg.DagsterInstance":
        from lob_pipeline.defs.instance import open_instance
        from lob_pipeline.defs.orphans import fail_orphans

        instance = instance or open_instance(self.pipeline.folder)
        fail_orphans(instance, self.pipeline.folder)
        return instance

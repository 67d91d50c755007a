"""The vocabulary of planned work: a stage, one task of it, and the work that a worker gets."""

import datetime as dt
import functools
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.configuration import Flat, build_settings, digest
from lob_pipeline.resuming import SavedProgress
from lob_pipeline.settings import Settings
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result, Slot
from lob_pipeline.store.variants import differences_in_words
from lob_pipeline.store.views.tables import TABLES
from lob_pipeline.store.views.writing import write_table
from lob_pipeline.tracking.tracker import Tracker
from lob_pipeline.tracking.training import Training, run_name

Info = dict[str, Any]  # what a result says of itself, as JSON


@dataclass(frozen=True)
class Recipe:
    """What one task depends on. All but `after` and `hints` go into its key."""

    branch: str
    needs: Mapping[str, Sequence[Task]] = field(default_factory=dict)
    settings: Sequence[str] = ()  # dotted names or sections; reading any other raises
    facts: Mapping[str, Any] = field(default_factory=dict)
    after: Mapping[str, Sequence[Task]] = field(default_factory=dict)  # read only in parts that the key covers
    hints: Mapping[str, Any] = field(default_factory=dict)  # for messages


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    plan: Callable[..., Recipe]  # (plan, date, **arguments); raises NotEnoughData where there is no such work
    compute: Callable[[Work], Info]
    reads: Sequence[Stage] = ()  # the stages whose results it may use; Dagster's lineage is drawn from these
    version: int = 1  # raise it when a change to the code should refresh stored results
    light: bool = False  # quick, and mostly outside the interpreter lock, so a thread will do
    tracked: bool = False  # writes to MLflow
    mirror: Callable[[Work, Info], None] | None = None  # tells MLflow of a result, whether computed or copied
    optional: str | None = None  # the input of which some results may have been skipped
    reports_faults: bool = False  # `compute` runs even when the work is set aside, and makes that its result


@dataclass(frozen=True, eq=False)
class Task:
    stage: Stage
    slot: Slot
    key: str
    arguments: dict[str, Any]
    values: Flat  # the settings that it reads
    facts: Mapping[str, Any]
    needs: Mapping[str, Sequence[Task]]
    variant: Flat  # the overrides that its `settings_id` stands for

    def __str__(self) -> str:
        details = f" ({', '.join(map(str, self.arguments.values()))})" if self.arguments else ""
        return f"{self.slot.symbol} {self.slot.date} {self.stage.name}{details}"


def with_all_needs(tasks: Iterable[Task]) -> Iterator[Task]:
    waiting = list(tasks)
    seen = set(waiting)
    while waiting:
        yield (task := waiting.pop())
        new = {need for needs in task.needs.values() for need in needs} - seen
        seen |= new
        waiting += new


@dataclass
class Work:
    """A task with its inputs' results, as a worker gets it. `out` is the unpublished draft."""

    folder: DataFolder
    stage: Stage
    slot: Slot
    key: str
    arguments: dict[str, Any]
    values: Flat
    facts: Mapping[str, Any]
    variant: Flat
    inputs: dict[str, list[Result]]
    runtime: Flat
    tracking_uri: str
    basis: str | None  # see `Results.publish`
    set_aside: str | None = None  # why the work itself must not be tried again
    out: Path = field(init=False)

    @functools.cached_property
    def settings(self) -> Settings:
        return build_settings(self.values | self.runtime).only_given()

    @property
    def tracker(self) -> Tracker:
        return Tracker(self.folder, self.tracking_uri)

    @property
    def is_tracked(self) -> bool:
        """Work in a temporary folder must leave no trace, in MLflow either."""
        return not self.folder.base

    @functools.cached_property
    def progress(self) -> SavedProgress:
        return SavedProgress(self.folder.checkpoints / self.key, self.runtime["runtime.checkpoint_seconds"])

    def seconds_since(self, started: float) -> float:
        """For a training, with the time that any interrupted attempts gave to it."""
        return time.perf_counter() - started + self.progress.earlier_seconds

    def input(self, name: str, date: dt.date | None = None) -> Result:
        return next(result for result in self.inputs[name] if date in (None, result.slot.date))

    def write(self, table: str, pieces: Iterable[Mapping[str, Any]]) -> None:
        write_table(self.out, TABLES[table], pieces)

    def track(self, experiment: str, seconds: float, parameters: Flat | None = None, **outcome: Any) -> dict[str, str]:
        """Record this work's training in MLflow."""
        slot = self.slot
        data = digest([result.key for result in self.inputs.get("ticks") or itertools.chain(*self.inputs.values())])
        tags = {"symbol": slot.symbol, "fold_date": slot.date, "settings_id": slot.settings_id}
        tags["split_kind"] = self.facts["split_kind"]
        tags |= {"variant": differences_in_words(self.variant)} if self.variant else {}
        name = run_name(slot, self.arguments, self.variant)
        parameters = self.values | self.arguments | {"data_fingerprint": data} | (parameters or {})
        if artifacts := outcome.pop("artifacts", None):
            outcome["artifacts"] = artifacts.name
        training = Training(experiment, name, self.key, seconds, parameters, tags, **outcome)
        training.save(self.out)
        return self.tracker.record(training, self.out) if self.is_tracked else {}


def read_table(result: Result, table: str, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(result.path / f"{table}.parquet").read(columns)

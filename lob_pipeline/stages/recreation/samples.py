"""A recreation fold's standardized snapshots and its windows."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work, read_table
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.folds import Span
from lob_pipeline.market.schema import LOT
from lob_pipeline.market.taq import is_taq_row
from lob_pipeline.recreation.examples import Examples, make_examples
from lob_pipeline.recreation.scaling import fit_scales, standardize
from lob_pipeline.recreation.windows import window_ends
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS, read_depth, units_of
from lob_pipeline.stages.market.folds import FOLDS, day_tasks, fold_facts, timeline

SAMPLE_SETTINGS = "recreation.samples"


def _plan_standardized(plan: Plan, date: dt.date) -> Recipe:
    fold = timeline(plan, "recreation").fold(date)
    needs = day_tasks(plan, *fold.parts().values()) | {"fold": [plan.task(FOLDS, date, branch="recreation")]}
    return Recipe("recreation", needs, [SAMPLE_SETTINGS], fold_facts(fold, fold.parts()))


def _snapshots(work: Work, span: Span) -> pa.Table:
    return read_table(work.input("snapshots", span.date), "snapshots")


def _spans(work: Work) -> Iterator[tuple[Span, Info]]:
    for part, spans in work.facts["parts"].items():
        for span in spans:
            yield span, {**work.facts, "split": part, "day": span.date}


def _standardize(work: Work) -> Info:
    training = [_snapshots(work, span)[span.start : span.stop] for span in work.facts["parts"]["train"]]
    if sum(map(len, training)) < 2:
        raise NotEnoughData("the training part has under two snapshots")
    scales = fit_scales(training, work.settings.recreation.samples.winsorize)
    pieces = []
    for span, labels in _spans(work):
        table = standardize(_snapshots(work, span)[span.start : span.stop], scales)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        pieces.append(labels | columns | {"snapshot": np.arange(span.start, span.stop)})
    work.write("standardized", pieces)
    in_shares = {group: {name: LOT * lots for name, lots in asdict(scale).items()} for group, scale in scales.items()}
    work.write("volume_stats", ({**work.facts, "volumes": group, **stats} for group, stats in in_shares.items()))
    return {"scales": {group: asdict(scale) for group, scale in scales.items()}}


STANDARDIZED = Stage("standardized", _plan_standardized, _standardize, [FOLDS, TICKS, SNAPSHOTS], light=True)


def _plan_windows(plan: Plan, date: dt.date) -> Recipe:
    standardized = plan.task(STANDARDIZED, date)
    needs = {"standardized": [standardized], "snapshots": standardized.needs["snapshots"]}
    return Recipe("recreation", needs, [SAMPLE_SETTINGS], standardized.facts)


def _window_ends(work: Work, span: Span, snapshots: pa.Table) -> np.ndarray:
    ends = window_ends(snapshots["run"].to_numpy(), work.settings.recreation.samples.window)
    return ends[(ends >= span.start) & (ends < span.stop)]


def _index_windows(work: Work) -> Info:
    pieces = []
    counts = dict.fromkeys(work.facts["parts"], 0)
    for span, labels in _spans(work):
        snapshots = _snapshots(work, span)
        ends = _window_ends(work, span, snapshots)
        pieces.append(labels | {"snapshot": ends, "time_ns": snapshots["time_ns"].take(ends)})
        counts[labels["split"]] += len(ends)
    if not all(counts.values()):
        window = work.settings.recreation.samples.window
        raise NotEnoughData(f"the {min(counts, key=counts.__getitem__)} part holds no window of {window} snapshots")
    work.write("windows", pieces)
    return {f"{part}_windows": count for part, count in counts.items()}


WINDOWS = Stage("windows", _plan_windows, _index_windows, [STANDARDIZED, SNAPSHOTS], light=True)
FOLD_INPUTS = (TICKS, SNAPSHOTS, STANDARDIZED, WINDOWS)  # what a training on the fold reads


def load_part(work: Work, part: str, side: str) -> dict[dt.date, Examples]:
    """A training takes its windows and z-scores from the fold's stored tables. A day outside the fold has none."""
    is_prepared = WINDOWS.name in work.inputs
    stored = {stage: read_table(work.input(stage.name), stage.name) for stage in (WINDOWS, STANDARDIZED) if is_prepared}
    examples = {}
    for span in work.facts["parts"][part]:
        if is_prepared:
            windows = _of_day(stored[WINDOWS], span.date).filter(pc.field("split") == part)
            ends = windows["snapshot"].to_numpy()
        else:
            ends = _window_ends(work, span, _snapshots(work, span))
        if len(ends):
            day = _examples(work, span, side, ends)
            if is_prepared:
                day = replace(day, standardized=_of_day(stored[STANDARDIZED], span.date)[: ends[-1] + 1])
            examples[span.date] = day
    return examples


def _examples(work: Work, span: Span, side: str, ends: np.ndarray) -> Examples:
    ticks = work.input("ticks", span.date)
    rows = read_depth(ticks, is_taq_row)
    return make_examples(rows, ticks.info["tick_size"], side, span.start, ends, units_of(ticks.info))


class DaysOnDemand(Sequence[Examples]):
    """The days of a part, each loaded when it is asked for: months of a busy stock would not fit in memory."""

    def __init__(self, work: Work, part: str, side: str) -> None:
        self._work = work
        self._side = side
        ends = ((span, _window_ends(work, span, _snapshots(work, span))) for span in work.facts["parts"][part])
        self._days = [day for day in ends if len(day[1])]

    def __len__(self) -> int:
        return len(self._days)

    def __getitem__(self, index: Any) -> Any:
        span, ends = self._days[index]
        return _examples(self._work, span, self._side, ends)


def _of_day(table: pa.Table, date: dt.date) -> pa.Table:
    return table.filter(pc.field("day") == date).sort_by("snapshot")

"""A recreation fold's standardized snapshots and its windows."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pyarrow as pa

from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.folds import Span
from lob_pipeline.market.lobster import LOT
from lob_pipeline.market.taq import is_taq_row
from lob_pipeline.recreation.examples import Examples, make_examples
from lob_pipeline.recreation.scaling import fit_scales, standardize
from lob_pipeline.recreation.windows import window_ends
from lob_pipeline.stages.days import read_depth
from lob_pipeline.stages.folds import FOLDS, day_steps, fold_facts, timeline
from lob_pipeline.stages.plan import Plan
from lob_pipeline.stages.steps import Info, Job, Recipe, Stage, read_table

SAMPLE_SETTINGS = "recreation.samples"


def _plan_standardized(plan: Plan, date: dt.date) -> Recipe:
    fold = timeline(plan, "recreation").fold(date)
    needs = day_steps(plan, *fold.parts().values()) | {"fold": [plan.step(FOLDS, date, branch="recreation")]}
    return Recipe("recreation", needs, [SAMPLE_SETTINGS], fold_facts(fold, fold.parts()))


def _snapshots(job: Job, span: Span) -> pa.Table:
    return read_table(job.input("snapshots", span.date), "snapshots")


def _spans(job: Job) -> Iterator[tuple[Span, Info]]:
    for part, spans in job.facts["parts"].items():
        for span in spans:
            yield span, {**job.facts, "split": part, "day": span.date}


def _standardize(job: Job) -> Info:
    training = [_snapshots(job, span)[span.start : span.stop] for span in job.facts["parts"]["train"]]
    if sum(map(len, training)) < 2:
        raise NotEnoughData("the training part has under two snapshots")
    scales = fit_scales(training, job.settings.recreation.samples.winsorize)
    pieces = []
    for span, labels in _spans(job):
        table = standardize(_snapshots(job, span)[span.start : span.stop], scales)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        pieces.append(labels | columns | {"snapshot": np.arange(span.start, span.stop)})
    job.write("standardized", pieces)
    in_shares = {group: {name: LOT * lots for name, lots in asdict(scale).items()} for group, scale in scales.items()}
    job.write("volume_stats", ({**job.facts, "volumes": group, **stats} for group, stats in in_shares.items()))
    return {"scales": {group: asdict(scale) for group, scale in scales.items()}}


STANDARDIZED = Stage("standardized", _plan_standardized, _standardize, light=True)


def _plan_windows(plan: Plan, date: dt.date) -> Recipe:
    standardized = plan.step(STANDARDIZED, date)
    needs = {"standardized": [standardized], "snapshots": standardized.needs["snapshots"]}
    return Recipe("recreation", needs, [SAMPLE_SETTINGS], standardized.facts)


def _window_ends(job: Job, span: Span, snapshots: pa.Table) -> np.ndarray:
    ends = window_ends(snapshots["run"].to_numpy(), job.settings.recreation.samples.window)
    return ends[(ends >= span.start) & (ends < span.stop)]


def _index_windows(job: Job) -> Info:
    pieces, counts = [], dict.fromkeys(job.facts["parts"], 0)
    for span, labels in _spans(job):
        snapshots = _snapshots(job, span)
        ends = _window_ends(job, span, snapshots)
        pieces.append(labels | {"snapshot": ends, "time_ns": snapshots["time_ns"].take(ends)})
        counts[labels["split"]] += len(ends)
    if not all(counts.values()):
        window = job.settings.recreation.samples.window
        raise NotEnoughData(f"the {min(counts, key=counts.__getitem__)} part holds no window of {window} snapshots")
    job.write("windows", pieces)
    return {f"{part}_windows": count for part, count in counts.items()}


WINDOWS = Stage("windows", _plan_windows, _index_windows, light=True)


def load_part(job: Job, part: str, side: str) -> dict[dt.date, Examples]:
    examples = {}
    for span in job.facts["parts"][part]:
        ticks, ends = job.input("ticks", span.date), _window_ends(job, span, _snapshots(job, span))
        if len(ends):
            depth = read_depth(ticks, is_taq_row)
            examples[span.date] = make_examples(depth, ticks.info["tick_size"], side, span.start, ends)
    return examples

"""A fold's pool of training segments, and the scaling of its volumes."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work, read_table
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.folds import Span
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import FOLDS, day_tasks, fold_facts, timeline
from lob_pipeline.stages.trading.days import load_rows, read_span
from lob_pipeline.store.results import Result
from lob_pipeline.trading.one_share.book_rows import BookRows, Scaling, fit_scaling
from lob_pipeline.trading.ppo.segments import no_segment, select_segments


def scaling_of(result: Result) -> Scaling:
    return Scaling.from_json(result.info["scaling"])


def segment_pool(result: Result) -> list[Span]:
    return [Span(row["day"], row["start"], row["stop"]) for row in read_table(result, "segments").to_pylist()]


def load_segments(work: Work, segments: Sequence[Span]) -> list[BookRows]:
    """Reads each day once, and keeps only its segments."""
    loaded: dict[Span, BookRows] = {}
    for date in sorted({segment.date for segment in segments}):
        own = [segment for segment in segments if segment.date == date]
        day = load_rows(work, Span(date, 0, max(segment.stop for segment in own)))
        loaded |= {segment: day.cut(segment.start, segment.stop) for segment in own}
    return [loaded[segment] for segment in segments]


def day_segments(work: Work, span: Span, day: BookRows) -> list[Span]:
    settings = work.settings.trading.segments
    starts = select_segments(day, settings, np.random.default_rng(span.date.toordinal()))
    return [Span(span.date, span.start + start, span.start + start + settings.length) for start in starts]


def _plan_segments(plan: Plan, date: dt.date) -> Recipe:
    fold = timeline(plan, "trading").fold(date)
    return Recipe(
        "trading",
        day_tasks(plan, fold.train),
        ["trading.segments", "trading.edge_ticks"],
        fold_facts(fold, {"train": fold.train}),
        after={"fold": [plan.task(FOLDS, date, branch="trading")]},
    )


def _select(work: Work) -> Info:
    pool: list[Info] = []

    def training_days() -> Iterator[BookRows]:
        for span in work.facts["parts"]["train"]:
            day = read_span(work.input("ticks", span.date), span, work.settings.trading.edge_ticks)
            for segment in day_segments(work, span, day):
                ends = [segment.start - span.start, segment.stop - span.start - 1]
                start_time, end_time = day.time_ns[ends]
                first_mid, last_mid = day.mid[ends]
                times = {"start_time_ns": start_time, "end_time_ns": end_time}
                pool.append(
                    {
                        **work.facts,
                        **asdict(segment),
                        **times,
                        "day": span.date,
                        "move_ticks": last_mid - first_mid,
                    }
                )
            yield day

    scaling = fit_scaling(training_days())
    if not pool:
        raise NotEnoughData(no_segment(work.settings.trading.segments))
    work.write("segments", pool)
    return {"pool": len(pool), "scaling": asdict(scaling)}


SEGMENTS = Stage("segments", _plan_segments, _select, [FOLDS, TICKS, SNAPSHOTS], light=True)
TRAINING_INPUTS = (TICKS, SNAPSHOTS, SEGMENTS)  # what a training on the fold reads

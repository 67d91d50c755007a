"""Loading book rows for trading, and a fold's pool of training segments."""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work, read_table
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.folds import Fold, Span
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS, read_outages, units_of
from lob_pipeline.stages.market.folds import FOLDS, day_tasks, fold_facts, timeline
from lob_pipeline.store.results import Result
from lob_pipeline.trading.ppo.segments import no_segment, select_segments
from lob_pipeline.trading.simulation.book_rows import (
    TICK_COLUMNS,
    BookRows,
    Scaling,
    fit_scaling,
    ticks_from_table,
    with_price_features,
)

ROW_SETTINGS = ("trading.edge_ticks", "trading.ppo.price_features")
_OPENS_AVERAGED = 5


def past_opens(plan: Plan, spans: Iterable[Span]) -> dict[str, Any]:
    """The facts that price features need."""
    if not plan.settings.trading.ppo.price_features:
        return {}
    line = timeline(plan, "trading")
    opens = {
        str(span.date): [day.first_mid / day.tick_size for day in line.before(span.date, _OPENS_AVERAGED)]
        for span in spans
    }
    return {"past_opens": opens}


def trading_facts(plan: Plan, fold: Fold, parts: dict[str, tuple[Span, ...]]) -> dict[str, Any]:
    return fold_facts(fold, parts) | past_opens(plan, (span for part in parts.values() for span in part))


def scaling_of(result: Result) -> Scaling:
    return Scaling.from_json(result.info["scaling"])


def segment_pool(result: Result) -> list[Span]:
    return [Span(row["day"], row["start"], row["stop"]) for row in read_table(result, "segments").to_pylist()]


def breaks_of(ticks: Result) -> np.ndarray:
    return np.array(ticks.info["breaks_ns"], np.int64).reshape(-1, 2)


def _read_rows(result: Result, span: Span, edge_rows: int, opens: Sequence[float] | None = None) -> BookRows:
    """With `opens`, the rows have price features, which look back before the span."""
    table = read_table(result, "ticks", TICK_COLUMNS).slice(edge_rows, span.stop)
    day = ticks_from_table(table, result.info["tick_size"], result.info["halts_ns"])
    day = replace(day, outages_ns=read_outages(result), breaks_ns=breaks_of(result), units=units_of(result.info))
    if opens is not None:
        day = with_price_features(day, opens)
    return day.cut(span.start, span.stop) if span.start else day


def read_ticks(result: Result, span: Span, settings: TradingSettings, facts: Mapping[str, Any]) -> BookRows:
    """A span of a `ticks` result, as the agent sees it. It reads `ROW_SETTINGS`; `facts` are `trading_facts`."""
    opens = facts["past_opens"][str(span.date)] if settings.ppo.price_features else None
    return _read_rows(result, span, settings.edge_ticks, opens)


def load_rows(work: Work, span: Span) -> BookRows:
    return read_ticks(work.input("ticks", span.date), span, work.settings.trading, work.facts)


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
            day = _read_rows(work.input("ticks", span.date), span, work.settings.trading.edge_ticks)
            for segment in day_segments(work, span, day):
                ends = [segment.start - span.start, segment.stop - span.start - 1]
                (start_time, end_time) = day.time_ns[ends]
                (first_mid, last_mid) = day.mid[ends]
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

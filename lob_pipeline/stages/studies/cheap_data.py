"""The study that joins the two papers: a backtest's error on data without order ids, or without depth."""

import collections
import datetime as dt
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Work
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.folds import Span
from lob_pipeline.market.schema import SIDES
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models import LADDER
from lob_pipeline.recreation.models.base import load_model
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS, units_of
from lob_pipeline.stages.market.folds import day_tasks, timeline
from lob_pipeline.stages.recreation.samples import SAMPLE_SETTINGS, load_part
from lob_pipeline.stages.recreation.training import MODELS
from lob_pipeline.stages.studies.study import Needs, Study
from lob_pipeline.stages.trading.days import day_of, read_feed
from lob_pipeline.trading.strategies.days import Day
from lob_pipeline.trading.summary import interval_of_minutes

if TYPE_CHECKING:
    import pandas as pd


def _needs(plan: Plan, date: dt.date) -> Needs:
    seed = plan.settings.study.seeds[0]
    models = {side: [plan.task(MODELS, date, side=side, model=LADDER, seed=seed)] for side in SIDES}
    return models | day_tasks(plan, timeline(plan, "recreation").fold(date).test)


def _test_part(work: Work, date: dt.date, part: Examples) -> tuple[Day, np.ndarray]:
    """The stretch on which the recreation model is tested, and the depth that it recreates at each moment."""
    ticks = work.input("ticks", date)
    feed = read_feed(ticks, work.facts["events"][str(date)])
    if not feed.has_order_ids:
        raise NotEnoughData("needs order ids, since exact queues are the reference")
    taq = part.taq
    first, last = feed.moment_at(taq.time_ns[[part.start, -1]])
    feed = feed.cut(first, last + 1)
    rows, places = np.unique(np.searchsorted(taq.time_ns, feed.time_ns, "right") - 1, return_inverse=True)
    sizes = [load_model(work.input(side).path / "model").sizes(taq, rows) for side in SIDES]
    day = day_of(ticks, Span(date, 0, ticks.info["ticks"]), work.settings.trading, work.facts)
    return day.with_feed(feed), np.stack(sizes, axis=1)[places]


def _errors(found: pd.DataFrame, exact: pd.DataFrame) -> Info:
    error = found.net_cash - exact.net_cash
    delays = (found.fill_ns - exact.fill_ns).dropna()
    return {
        "count": len(found),
        "filled": found.filled.mean(),
        "wrongly_filled": (found.filled - exact.filled).abs().mean(),
        "same_time": (delays == 0).mean() if len(delays) else None,
        "delay_seconds": delays.mean() / SECOND if len(delays) else None,
        "net_cash": found.net_cash.sum(),
        "error_cash": error.sum(),
        **interval_of_minutes(error.groupby([found.day, found.minute]).sum())._asdict(),
        "absolute_error_cash": error.abs().sum(),
    }


def _rows(work: Work) -> Iterator[Info]:
    import pandas as pd

    from lob_pipeline.trading.cheap_data import EXACT_DATA, Case, play_cases

    by_day = collections.defaultdict(list)
    for date, part in load_part(work, "test", SIDES[0]).items():
        for case, results in play_cases(*_test_part(work, date, part)):
            by_day[case].append(results)
    cases = {case: pd.concat(results, ignore_index=True) for case, results in by_day.items()}
    currency = units_of(work.input("ticks").info).currency
    for case, found in cases.items():
        if len(found):
            yield {
                **case._asdict(),
                **_errors(found, cases[Case(case.orders, EXACT_DATA, "exact")]),
                "currency": currency,
            }


def _draw(_: Work, table: pd.DataFrame) -> dict[str, Any]:
    from lob_pipeline.report import strategy_figures

    return {"errors": strategy_figures.cheap_data(table)}


STUDY = Study(
    "cheap_data",
    "recreation",
    [MODELS, TICKS, SNAPSHOTS],
    _needs,
    _rows,
    _draw,
    [SAMPLE_SETTINGS, "trading.rules", "trading.orders"],
)

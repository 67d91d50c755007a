"""Recreating the deep book of a day that has none."""

import datetime as dt
from collections.abc import Mapping

import pyarrow as pa

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.schema import SIDES
from lob_pipeline.market.snapshots import LEVELS
from lob_pipeline.market.taq import TAQ_TICK_COLUMNS, Taq, is_taq_row, taq_from_ticks
from lob_pipeline.recreation import models
from lob_pipeline.recreation.book import recreate_book
from lob_pipeline.recreation.models.base import Model, Setup, load_model
from lob_pipeline.stages.market.days import TICKS, cleaned_days, tick_batches, units_of
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.champions import CHAMPIONS, best_by_side, champions_task
from lob_pipeline.stages.recreation.packages import PACKAGES
from lob_pipeline.stages.recreation.pooling import POOLED_PACKAGES, default_pooled_tasks
from lob_pipeline.store.results import Result


def read_taq(ticks: Result) -> Taq:
    rows = pa.concat_tables(batch.filter(is_taq_row(batch)) for batch in tick_batches(ticks, TAQ_TICK_COLUMNS))
    return taq_from_ticks(rows, ticks.info["tick_size"], units_of(ticks.info))


def load_sides(packages: Mapping[str, Result]) -> dict[str, Model]:
    """With no packages, the filter that needs no training."""
    if not packages:
        untrained = models.create(Setup(name=models.FILTER, side="ask", scales={}))
        return {side: untrained.for_side(side) for side in SIDES}
    return {side: load_model(result.path / "model") for side, result in packages.items()}


def recreate_day(taq: Taq, date: dt.date, packages: Mapping[str, Result]) -> pa.Table:
    """The book, with the models that made it and whether they have seen this day or a later one."""
    sides = load_sides(packages)
    book = recreate_book(taq, sides)
    labels: dict[str, object] = {f"{side}_model": model.setup.name for side, model in sides.items()}
    labels["fold_date"] = pa.scalar(max((result.slot.date for result in packages.values()), default=None), pa.date32())
    labels["look_ahead"] = any(str(date) <= result.info["seen_through"] for result in packages.values())
    for name, value in labels.items():
        book = book.append_column(name, pa.repeat(value, len(book)))
    return book


def is_shallow(plan: Plan, date: dt.date) -> bool:
    day = cleaned_days(plan).get(date)
    return day is not None and day["status"] == "ok" and day["levels"] < LEVELS and not day["source"]["is_partial_book"]


def shallow_days(plan: Plan) -> list[dt.date]:
    return [date for date in plan.imported if is_shallow(plan, date)]


def _plan_book(plan: Plan, date: dt.date) -> Recipe:
    if not is_shallow(plan, date):
        raise NotEnoughData("only a usable day without depth is recreated")
    folds = [fold for fold in timeline(plan, "recreation").scheduled.values() if fold < date]
    champions = [champions_task(plan, max(folds))] if folds else []
    day_before = date - dt.timedelta(days=1)
    packages = champions[0].needs["packages"] if champions else default_pooled_tasks(plan, day_before)
    return Recipe("recreation", {"ticks": [plan.task(TICKS, date)], "packages": packages, "champions": champions})


def _recreate(work: Work) -> Info:
    packages = best_by_side(work.inputs["packages"]) if work.inputs["packages"] else {}
    taq = read_taq(work.input("ticks"))
    book = recreate_day(taq, work.slot.date, packages)
    columns = dict(zip(book.column_names, book.columns, strict=True))
    work.write("recreated_book", [columns | {"day": work.slot.date, "price_scale": taq.units.price_scale}])
    names = {f"{side}_model": packages[side].arguments["model"] if packages else models.FILTER for side in SIDES}
    return {"rows": len(book), **names}


RECREATED_BOOKS = Stage(
    "recreated_books", _plan_book, _recreate, [TICKS, PACKAGES, CHAMPIONS, POOLED_PACKAGES], optional="packages"
)

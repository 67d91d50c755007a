"""What a data folder holds and lacks for one symbol. It computes nothing and changes no result."""

import datetime as dt
from collections.abc import Mapping, Set
from dataclasses import dataclass

from lob_pipeline.engine.plan import Plan, slot_name
from lob_pipeline.engine.tasks import Stage
from lob_pipeline.market import calendar
from lob_pipeline.pipeline import staleness
from lob_pipeline.settings import PRESETS
from lob_pipeline.stages.chain import Arguments, chosen_models, chosen_policies
from lob_pipeline.stages.market.days import cleaned_days
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.recreating import RECREATED_BOOKS, shallow_days
from lob_pipeline.stages.recreation.training import EVALUATIONS
from lob_pipeline.stages.trading.backtests import BACKTESTS
from lob_pipeline.store.failures import Failures


@dataclass(frozen=True)
class Coverage:
    done: int
    possible: int


@dataclass(frozen=True)
class SymbolStatus:
    dates: list[dt.date]  # with a file
    usable: int
    gaps: list[dt.date]  # trading days between the first and the last that have no file
    uncleaned: int
    coverage: dict[str, Coverage]
    stale: int
    failures: list[str]
    presets: set[str]  # of its latest scores and backtests


def day_errors(plan: Plan) -> dict[dt.date, str]:
    days = cleaned_days(plan).items()
    return {date: f"{plan.symbol} {date}: {day['reason']}" for date, day in days if day["status"] == "error"}


def task_errors(plan: Plan, only_set_aside: bool = False) -> list[str]:
    failures = Failures(plan.folder).of_symbol(plan.symbol)
    gone = list(staleness.stale(plan, failures))
    return [
        failure.message for failure in failures if failure not in gone and (failure.set_aside or not only_set_aside)
    ]


def symbol_status(plan: Plan) -> SymbolStatus:
    results, symbol, days = plan.results, plan.symbol, cleaned_days(plan)
    checked = staleness.basis(plan) == results.checked_basis(symbol)
    stale = set() if checked else {result.slot for result in staleness.stale(plan, results.of_symbol(symbol))}

    def coverage(stage: Stage, branch: str, names: Mapping[dt.date, Set[str]]) -> Coverage:
        """`names` are those of the results that each date should have."""
        settings_id, done = plan.settings_id(branch), 0
        for date in names.keys() & results.dates(symbol, stage.name):
            slots = (slot for slot in results.slots(symbol, stage.name, date) if slot not in stale)
            done += names[date] <= {slot.name for slot in slots if slot.settings_id == settings_id}
        return Coverage(done, len(names))

    def walked(stage: Stage, branch: str, arguments: Arguments) -> Coverage:
        scheduled = timeline(plan, branch).scheduled
        names = {
            fold: {slot_name({"fold_date": fold, **each}) for each in arguments} for fold in set(scheduled.values())
        }
        return coverage(stage, branch, {date: names[fold] for date, fold in scheduled.items()})

    dates = list(filter(calendar.has_traded, plan.imported))
    span = calendar.trading_days(dates[0], dates[-1]) if dates else []
    return SymbolStatus(
        dates,
        usable=sum(day["status"] == "ok" for day in days.values()),
        gaps=[date for date in span if date not in plan.imported],
        uncleaned=len(plan.imported) - len(days),
        coverage={
            "scored": walked(EVALUATIONS, "recreation", chosen_models(plan)),
            "traded": walked(BACKTESTS, "trading", chosen_policies(plan)),
            "recreated": coverage(
                RECREATED_BOOKS, "recreation", {date: {slot_name({})} for date in shallow_days(plan)}
            ),
        },
        stale=len(stale),
        failures=[*day_errors(plan).values(), *task_errors(plan)],
        presets={
            slot.settings_id
            for stage in (EVALUATIONS, BACKTESTS)
            for date in results.dates(symbol, stage.name)[-1:]
            for slot in results.slots(symbol, stage.name, date)
            if slot.settings_id in PRESETS
        },
    )

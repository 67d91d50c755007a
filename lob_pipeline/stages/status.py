"""What a data folder holds and lacks for one symbol. It computes nothing and changes no result."""

import datetime as dt
from dataclasses import dataclass

from lob_pipeline.market import calendar
from lob_pipeline.stages import staleness
from lob_pipeline.stages.backtests import BACKTESTS
from lob_pipeline.stages.days import cleaned_days
from lob_pipeline.stages.folds import timeline
from lob_pipeline.stages.plan import Plan
from lob_pipeline.stages.recreating import RECREATED_BOOKS, shallow_days
from lob_pipeline.stages.recreation import EVALUATIONS
from lob_pipeline.stages.steps import Stage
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


def day_errors(plan: Plan) -> dict[dt.date, str]:
    days = cleaned_days(plan).items()
    return {date: f"{plan.symbol} {date}: {day['reason']}" for date, day in days if day["status"] == "error"}


def step_errors(plan: Plan, only_set_aside: bool = False) -> list[str]:
    failures = Failures(plan.folder).of_symbol(plan.symbol)
    gone = list(staleness.stale(plan, failures))
    return [
        failure.message for failure in failures if failure not in gone and (failure.set_aside or not only_set_aside)
    ]


def symbol_status(plan: Plan) -> SymbolStatus:
    results, symbol, days = plan.results, plan.symbol, cleaned_days(plan)
    checked = staleness.basis(plan) == results.checked_basis(symbol)
    stale = set() if checked else {result.slot for result in staleness.stale(plan, results.of_symbol(symbol))}

    def coverage(stage: Stage, branch: str, dates: list[dt.date]) -> Coverage:
        settings_id = plan.settings_id(branch)
        slots = (
            results.slots(symbol, stage.name, date) for date in set(dates) & set(results.dates(symbol, stage.name))
        )
        done = sum(any(slot.settings_id == settings_id and slot not in stale for slot in day) for day in slots)
        return Coverage(done, len(dates))

    dates = list(filter(calendar.has_traded, plan.imported))
    span = calendar.trading_days(dates[0], dates[-1]) if dates else []
    return SymbolStatus(
        dates,
        usable=sum(day["status"] == "ok" for day in days.values()),
        gaps=[date for date in span if date not in plan.imported],
        uncleaned=len(plan.imported) - len(days),
        coverage={
            "scored": coverage(EVALUATIONS, "recreation", list(timeline(plan, "recreation").scheduled)),
            "traded": coverage(BACKTESTS, "trading", list(timeline(plan, "trading").scheduled)),
            "recreated": coverage(RECREATED_BOOKS, "recreation", shallow_days(plan)),
        },
        stale=len(stale),
        failures=[*day_errors(plan).values(), *step_errors(plan)],
    )

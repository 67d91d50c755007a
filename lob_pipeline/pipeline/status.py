"""What a data folder holds and lacks for one symbol. It computes nothing and changes no result."""

import datetime as dt
import itertools
from collections.abc import Collection, Container, Iterable, Set
from dataclasses import dataclass

from lob_pipeline.engine.plan import Plan, slot_name
from lob_pipeline.engine.tasks import Stage
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.pipeline import staleness
from lob_pipeline.pipeline.repair import damaged
from lob_pipeline.pipeline.walking import member_names, trial_slots
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.stages.market.days import cleaned_days
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.recreating import RECREATED_BOOKS, shallow_days
from lob_pipeline.stages.walk_forward import WALK_FORWARD
from lob_pipeline.store.failures import Failures


@dataclass(frozen=True)
class Coverage:
    done: int
    possible: int


@dataclass(frozen=True)
class SymbolStatus:
    dates: list[dt.date]  # with a file
    usable: int
    gaps: list[list[dt.date]]  # the stretches of trading days between the first and the last that have no file
    uncleaned: int
    coverage: dict[str, Coverage]
    stale: int
    failures: list[str]
    damage: list[str]
    presets: set[str]  # of its latest scores and backtests
    trials: set[str]  # members with walk-forward rows that lob.toml does not name


def day_errors(plan: Plan) -> dict[dt.date, str]:
    days = cleaned_days(plan).items()
    return {date: f"{plan.symbol} {date}: {day['reason']}" for date, day in days if day["status"] == "error"}


def task_errors(plan: Plan, only_set_aside: bool = False) -> list[str]:
    failures = Failures(plan.folder).of_symbol(plan.symbol)
    gone = list(staleness.stale(plan, failures))
    wanted = (failure for failure in failures if failure not in gone and (failure.set_aside or not only_set_aside))
    return list(dict.fromkeys(failure.message for failure in wanted))


def _gaps(expected: Iterable[dt.date], found: Container[dt.date]) -> list[list[dt.date]]:
    return [list(dates) for is_found, dates in itertools.groupby(expected, found.__contains__) if not is_found]


def symbol_status(plan: Plan) -> SymbolStatus:
    results, symbol, days = plan.results, plan.symbol, cleaned_days(plan)
    checked = staleness.basis(plan) == results.checked_basis(symbol)
    stale = set() if checked else {result.slot for result in staleness.stale(plan, results.of_symbol(symbol))}
    damage = damaged(plan)
    unsound = stale | damage.keys()

    def coverage(stage: Stage, branch: str, dates: Collection[dt.date], names: Set[str]) -> Coverage:
        """`names` are those of the results that each date should have."""
        done = 0
        for date in {*dates}.intersection(results.dates(symbol, stage.name)):
            slots = (slot for slot in results.slots(symbol, stage.name, date) if slot not in unsound)
            done += names <= {slot.name for slot in slots if slot.settings_id == plan.settings_id(branch)}
        return Coverage(done, len(dates))

    def walked(branch: str) -> Coverage:
        return coverage(WALK_FORWARD[branch], branch, timeline(plan, branch).scheduled, member_names(plan, branch))

    refused = [f"{symbol} {date}: {day.refused}" for date, day in plan.imported.items() if day.refused]
    instrument = Instrument(plan.settings.market)
    dates = list(filter(instrument.has_traded, plan.imported))
    span = instrument.trading_days(dates[0], dates[-1]) if dates else []
    return SymbolStatus(
        dates,
        usable=sum(day["status"] == "ok" for day in days.values()),
        gaps=_gaps(span, plan.imported),
        uncleaned=len(plan.imported) - len(days),
        coverage={
            "scored": walked("recreation"),
            "traded": walked("trading"),
            "recreated": coverage(RECREATED_BOOKS, "recreation", shallow_days(plan), {slot_name({})}),
        },
        stale=len(stale),
        failures=[*day_errors(plan).values(), *refused, *task_errors(plan)],
        damage=list(damage.values()),
        trials={slot.name for branch in WALK_FORWARD for slot in trial_slots(plan, branch)},
        presets={
            slot.settings_id
            for stage in WALK_FORWARD.values()
            for date in results.dates(symbol, stage.name)[-1:]
            for slot in results.slots(symbol, stage.name, date)
            if slot.settings_id in PRESETS
        },
    )

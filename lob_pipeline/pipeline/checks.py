"""What is checked of each partition."""

import datetime as dt
import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lob_pipeline.engine.plan import Plan, once_per_plan
from lob_pipeline.market.faults import Fault
from lob_pipeline.pipeline.partitions import State, Status, partition_state
from lob_pipeline.recreation.models import FLOORS
from lob_pipeline.stages.chain import ASSETS
from lob_pipeline.stages.market.days import cleaned_days
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.walk_forward import WALK_FORWARD
from lob_pipeline.store.results import Result

MOST_DISAGREEMENTS = 0.001  # of rows
LEAST_ONE_TICK_SPREAD = 0.9  # of the time
DRIFT_DAYS = 20
FEWEST_DRIFT_DAYS = 3
MOST_DRIFT = 1.5


class Verdict(NamedTuple):
    passed: bool
    finding: str


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    judge: Callable[[Plan, dt.date, State], Verdict | None]  # None where there is nothing to judge
    is_error: bool = False  # else a warning


def _fault(plan: Plan, date: dt.date) -> str | None:
    return plan.imported[date].fault or cleaned_days(plan).get(date, {}).get("fault")


def _is_readable(plan: Plan, date: dt.date, state: State) -> Verdict | None:
    if _fault(plan, date):
        return Verdict(False, str(state.reason))
    return Verdict(True, "The files were read.") if date in cleaned_days(plan) else None


def _is_free_of(fault: Fault, plan: Plan, date: dt.date, state: State) -> Verdict | None:
    """Reading stops at a day's first fault, so another kind of fault leaves this one unknown."""
    if found := _fault(plan, date):
        return Verdict(False, str(state.reason)) if found == fault else None
    return Verdict(True, "None was found.") if date in cleaned_days(plan) else None


def _rows_agree(plan: Plan, date: dt.date, state: State) -> Verdict | None:
    verdict = _is_free_of(Fault.ROWS_DISAGREE, plan, date, state)
    if not verdict or not verdict.passed:
        return verdict
    day = cleaned_days(plan)[date]
    finding = f"{day['disagreements']:,} of {day['rows']:,} messages do not match the change in the book."
    return Verdict(day["disagreements"] <= MOST_DISAGREEMENTS * day["rows"], finding)


def _was_accepted(plan: Plan, date: dt.date, _: State) -> Verdict | None:
    day = plan.imported[date]
    if day.refused:
        return Verdict(False, f"{day.refused} The day keeps its earlier import.")
    return None if day.error else Verdict(True, "None was refused.")


def _spread_is_one_tick(plan: Plan, date: dt.date, state: State) -> Verdict | None:
    share = state.results[0].info["one_tick_spread"] if state.results else None
    if share is None:
        return None
    return Verdict(share >= LEAST_ONE_TICK_SPREAD, f"The spread is one tick {share:.0%} of the time.")


def errors_by_model(results: Sequence[Result]) -> dict[str, float]:
    """Each model's `l1_z` on the day, as a mean over sides and seeds."""
    errors: dict[str, list[float]] = {}
    for result in results:
        if result.slot.stage == WALK_FORWARD["recreation"].name:
            errors.setdefault(result.arguments["model"], []).append(result.info["l1_z"])
    return {model: statistics.fmean(each) for model, each in errors.items()}


def _beats_floors(plan: Plan, date: dt.date, state: State) -> Verdict | None:
    errors = errors_by_model(state.results)
    floor, model = (
        min((name for name in errors if (name in FLOORS) == is_floor), key=errors.__getitem__, default=None)
        for is_floor in (True, False)
    )
    if not floor or not model:
        return None
    finding = f"The best model, {model}, has an l1_z of {errors[model]:.3f}, and {floor} has {errors[floor]:.3f}."
    return Verdict(errors[model] < errors[floor], finding)


@once_per_plan
def _errors_on(plan: Plan, date: dt.date) -> dict[str, float]:
    return errors_by_model(partition_state(plan, ASSETS["recreation_scores"], date).results)


def drift(today: dict[str, float], earlier: Sequence[dict[str, float]]) -> Verdict | None:
    """Of the model whose error has grown most against its median on the earlier days."""
    usual = {}
    for model in today.keys() - FLOORS:
        before = [errors[model] for errors in earlier if model in errors]
        if len(before) >= FEWEST_DRIFT_DAYS:
            usual[model] = statistics.median(before)
    if not usual:
        return None
    model = max(sorted(usual), key=lambda name: today[name] - MOST_DRIFT * usual[name])
    if today[model] <= MOST_DRIFT * usual[model]:
        return Verdict(True, "No model's error has grown that much.")
    return Verdict(False, f"{model} has an l1_z of {today[model]:.3f}, against a median of {usual[model]:.3f} before.")


def _has_not_drifted(plan: Plan, date: dt.date, state: State) -> Verdict | None:
    if not state.results:
        return None
    dates = [other for other in timeline(plan, "recreation").scheduled if other < date][-DRIFT_DAYS:]
    return drift(errors_by_model(state.results), [_errors_on(plan, other) for other in dates])


def _is_up_to_date(plan: Plan, date: dt.date, state: State) -> Verdict | None:
    if state.status == Status.OUT_OF_DATE:
        return Verdict(False, str(state.reason))
    return Verdict(True, "Today's files, settings and code give this result.") if state.results else None


_UP_TO_DATE = Check("is_up_to_date", "No file, setting or code has changed since the result was made.", _is_up_to_date)
CHECKS = {
    "ticks": (
        Check("files_are_readable", "The day's files were read without an error.", _is_readable, is_error=True),
        Check(
            "message_and_book_agree",
            f"The rows pair up, and at most {MOST_DISAGREEMENTS:.1%} of messages differ from the book's change.",
            _rows_agree,
            is_error=True,
        ),
        Check(
            "times_are_ordered",
            "No message is earlier than the one before.",
            functools.partial(_is_free_of, Fault.TIME_BACKWARDS),
            is_error=True,
        ),
        Check(
            "spread_is_one_tick",
            f"The spread is one tick at least {LEAST_ONE_TICK_SPREAD:.0%} of the time, as recreation assumes.",
            _spread_is_one_tick,
        ),
        Check("no_delivery_was_refused", "No broken copy of the day lies beside the one in use.", _was_accepted),
    ),
    "snapshots": (_UP_TO_DATE,),
    "recreation_scores": (
        Check(
            "a_model_beats_the_floors", f"Some model's error is below each floor's: {', '.join(FLOORS)}.", _beats_floors
        ),
        Check(
            "accuracy_has_not_drifted",
            f"No model's error is over {MOST_DRIFT} times its median of the {DRIFT_DAYS} days before.",
            _has_not_drifted,
        ),
        _UP_TO_DATE,
    ),
    "backtests": (_UP_TO_DATE,),
}

"""What is checked of each day and its scores. A check gives the fault that it finds, or None."""

import datetime as dt
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lob_pipeline.engine.plan import Plan
from lob_pipeline.formats.lobster.conversion import BACKWARDS
from lob_pipeline.market.cleaning import SHIFTED
from lob_pipeline.recreation.models import FLOORS
from lob_pipeline.stages.recreation.training import EVALUATIONS
from lob_pipeline.store.imports.pairing import UNEQUAL
from lob_pipeline.store.results import Result

MOST_DISAGREEMENTS = 0.001  # of rows
LEAST_ONE_TICK_SPREAD = 0.9  # of the time
DRIFT_DAYS, FEWEST_DRIFT_DAYS, MOST_DRIFT = 20, 3, 1.5


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    fault: Callable[[Plan, Sequence[Result]], str | None]  # from the results of one partition
    is_error: bool = False  # else a warning


def _error(_: Plan, results: Sequence[Result]) -> str | None:
    return results[0].info["error"]


def _backwards(plan: Plan, results: Sequence[Result]) -> str | None:
    error = _error(plan, results)
    return error if error and BACKWARDS in error else None


def _disagreement(plan: Plan, results: Sequence[Result]) -> str | None:
    count, rows = results[0].info["disagreements"], results[0].info["rows"]
    if count > MOST_DISAGREEMENTS * rows:
        return f"{count:,} of {rows:,} messages do not match the change in the book"
    error = _error(plan, results)
    return error if error and (SHIFTED in error or UNEQUAL in error) else None


def _wide_spread(_: Plan, results: Sequence[Result]) -> str | None:
    share = results[0].info["one_tick_spread"]
    return (
        f"the spread is one tick {share:.0%} of the time"
        if share is not None and share < LEAST_ONE_TICK_SPREAD
        else None
    )


def _errors_by_model(evaluations: Sequence[Result]) -> dict[str, float]:
    """Each model's error out of sample, as a mean over sides and seeds."""
    errors: dict[str, list[float]] = {}
    for result in evaluations:
        if result.slot.date == evaluations[0].slot.date and not result.skipped:
            error = result.info["forward_l1_z" if "forward_l1_z" in result.info else "test_l1_z"]
            errors.setdefault(result.arguments["model"], []).append(error)
    return {model: statistics.fmean(each) for model, each in errors.items()}


def _beaten_by_floor(_: Plan, results: Sequence[Result]) -> str | None:
    errors = _errors_by_model(results)
    floor, model = (
        min((name for name in errors if (name in FLOORS) == is_floor), key=errors.__getitem__, default=None)
        for is_floor in (True, False)
    )
    if floor and model and errors[model] >= errors[floor]:
        return f"the best model, {model}, has an l1_z of {errors[model]:.3f}, and {floor} has {errors[floor]:.3f}"
    return None


def _drift(plan: Plan, results: Sequence[Result]) -> str | None:
    slot = results[0].slot

    def errors_on(date: dt.date) -> dict[str, float]:
        if ("errors", date) not in plan.memo:
            slots = plan.results.slots(slot.symbol, EVALUATIONS.name, date)
            found = (plan.results.read(other) for other in slots if other.settings_id == slot.settings_id)
            plan.memo["errors", date] = _errors_by_model([result for result in found if result])
        return plan.memo["errors", date]

    dates = [date for date in plan.results.dates(slot.symbol, EVALUATIONS.name) if date < slot.date][-DRIFT_DAYS:]
    for model, error in _errors_by_model(results).items():
        earlier = [errors_on(date)[model] for date in dates if model in errors_on(date)]
        if (
            model not in FLOORS
            and len(earlier) >= FEWEST_DRIFT_DAYS
            and error > MOST_DRIFT * statistics.median(earlier)
        ):
            return f"{model} has an l1_z of {error:.3f}, against a median of {statistics.median(earlier):.3f} before"
    return None


CHECKS = {
    "ticks": (
        Check("files_are_readable", "The day's files were read without an error.", _error, is_error=True),
        Check(
            "message_and_book_agree",
            f"The rows pair up, and at most {MOST_DISAGREEMENTS:.1%} of messages differ from the book's change.",
            _disagreement,
            is_error=True,
        ),
        Check("times_are_ordered", "No message is earlier than the one before.", _backwards, is_error=True),
        Check(
            "spread_is_one_tick",
            f"The spread is one tick at least {LEAST_ONE_TICK_SPREAD:.0%} of the time, as recreation assumes.",
            _wide_spread,
        ),
    ),
    "recreation_scores": (
        Check(
            "a_model_beats_the_floors",
            f"Some model's error is below those of {' and '.join(FLOORS)}.",
            _beaten_by_floor,
        ),
        Check(
            "accuracy_has_not_drifted",
            f"No model's error is over {MOST_DRIFT} times its median of the {DRIFT_DAYS} days before.",
            _drift,
        ),
    ),
}

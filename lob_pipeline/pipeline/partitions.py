"""What the store holds for one partition of one asset. Every colour in Dagster is one of these states."""

import datetime as dt
import enum
from collections.abc import Sequence
from dataclasses import dataclass

from lob_pipeline.engine.plan import Plan, once_per_plan
from lob_pipeline.engine.tasks import Task
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.pipeline.staleness import stale
from lob_pipeline.pipeline.walking import member_names, walked
from lob_pipeline.stages.chain import CHAIN, POOLED_MODEL, Asset
from lob_pipeline.stages.market.days import cleaned_days
from lob_pipeline.stages.walk_forward import WALK_FORWARD
from lob_pipeline.store.failures import Failure, Failures
from lob_pipeline.store.results import Result, Slot

_OUT_OF_DATE = "Out of date: its files, settings or code have changed. The next run or catch-up makes it again."


class Status(enum.StrEnum):
    CURRENT = "current"
    FAILED = "failed"
    OUT_OF_DATE = "out of date"
    MISSING = "missing"


@dataclass(frozen=True)
class State:
    status: Status
    reason: str | None = None  # why it is not current, where there is more to say than that nobody has run it
    results: Sequence[Result] = ()  # if it is current


def partition_state(plan: Plan, asset: Asset, date: dt.date) -> State:
    """Of the folder's own result, so `plan` is an own plan. It computes and changes nothing."""
    if asset is not POOLED_MODEL and date not in plan.imported:
        return State(Status.MISSING)
    if asset.group == "market" and (fault := _fault_of_day(plan, date)):
        return fault
    if asset not in CHAIN.get(asset.group, ()) and not _was_ever_run(plan, asset, date):
        return State(Status.MISSING)  # these are slow to plan, and most days never have them
    try:
        tasks = asset.tasks(plan, date)
    except NotEnoughData as reason:
        if asset is POOLED_MODEL or date in cleaned_days(plan):
            return State(Status.MISSING, f"No result: {str(reason).rstrip('.')}." if asset.of_day else None)
        return _lacking(plan, asset, date, [])
    states = [_task_state(plan, task) for task in tasks]
    if failed := next((state for state in states if state.status == Status.FAILED), None):
        return failed
    if any(state.status != Status.CURRENT for state in states):
        return _lacking(plan, asset, date, states)
    results = [result for state in states for result in state.results]
    if all(result.skipped for result in results):
        return State(Status.MISSING, f"No result: {str(results[0].skipped).rstrip('.')}.")
    return State(Status.CURRENT, results=[result for result in results if not result.skipped])


def other_results(plan: Plan, asset: Asset, date: dt.date) -> list[Result]:
    """The day's results under other settings, and of members that lob.toml does not name."""
    stage = asset.stages[0]
    if not asset.of_day or date not in _stored_dates(plan, stage.name):
        return []
    own_id = asset.settings_id(plan)

    def is_own(slot: Slot) -> bool:
        is_member = stage not in WALK_FORWARD.values() or slot.name in member_names(plan, asset.branch)
        return slot.settings_id == own_id and is_member

    slots = (slot for slot in plan.results.slots(plan.symbol, stage.name, date) if not is_own(slot))
    others = [result for result in map(plan.results.read, slots) if result and not result.skipped]
    outdated = {result.slot for result in stale(plan, others)} if others else set()
    return [result for result in others if result.slot not in outdated and not plan.results.damage(result.slot)]


def _fault_of_day(plan: Plan, date: dt.date) -> State | None:
    day = cleaned_days(plan).get(date)
    if error := plan.imported[date].error:
        return State(Status.FAILED, error)
    if day and day["status"] != "ok":
        return State(Status.FAILED if day["status"] == "error" else Status.MISSING, day["reason"])
    return None


def _was_ever_run(plan: Plan, asset: Asset, date: dt.date) -> bool:
    stage = asset.stages[0].name
    dates = _stored_dates(plan, stage) | {slot.date for slot in _failures(plan) if slot.stage == stage}
    return bool(dates) if asset is POOLED_MODEL else date in dates


def _lacking(plan: Plan, asset: Asset, date: dt.date, states: Sequence[State]) -> State:
    """A retired result leaves no trace in its slot, but its day is remembered as walked."""
    was_walked = asset in CHAIN.get(asset.group, ()) and date in _walked_dates(plan, asset.branch)
    if was_walked or any(state.status == Status.OUT_OF_DATE for state in states):
        return State(Status.OUT_OF_DATE, _OUT_OF_DATE)
    return State(Status.MISSING)


@once_per_plan
def _task_state(plan: Plan, task: Task) -> State:
    if result := plan.results.intact(task.slot, task.key):
        if result.set_aside and result.skipped:
            return State(Status.FAILED, result.skipped)
        return State(Status.CURRENT, results=[result])
    failure = _failures(plan).get(task.slot)
    if failure and failure.key == task.key:
        return State(Status.FAILED, failure.message)
    if damage := plan.results.damage(task.slot):
        return State(Status.FAILED, f"{damage}. The next run repairs it.")
    return State(Status.OUT_OF_DATE if plan.results.read(task.slot) else Status.MISSING)


@once_per_plan
def _failures(plan: Plan) -> dict[Slot, Failure]:
    return {failure.slot: failure for failure in Failures(plan.folder).of_symbol(plan.symbol)}


@once_per_plan
def _stored_dates(plan: Plan, stage: str) -> set[dt.date]:
    return set(plan.results.dates(plan.symbol, stage))


@once_per_plan
def _walked_dates(plan: Plan, branch: str) -> set[dt.date]:
    if branch not in WALK_FORWARD:
        return set()
    return walked(plan).dates(plan.settings_id(branch), WALK_FORWARD[branch].name, member_names(plan, branch))

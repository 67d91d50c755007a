"""Which days a run takes through a branch, and keeping the walk-forward views to the members that lob.toml names."""

import datetime as dt
import itertools
from collections.abc import Iterator

from lob_pipeline.engine.plan import Plan, slot_name
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.walk_forward import WALK_FORWARD, is_guest_run, members
from lob_pipeline.store.results import Slot
from lob_pipeline.store.walked import Walked, read_walked, write_walked


def member_names(plan: Plan, branch: str) -> set[str]:
    return set(map(slot_name, members(plan, branch)))


def walked(plan: Plan, adopt_preset: bool = True) -> Walked:
    """The record, with the days that have results now. With `adopt_preset`, as of the preset that lob.toml names."""
    record = read_walked(plan.folder, plan.symbol)
    stages = (stage.name for stage in WALK_FORWARD.values())
    record.add(itertools.chain.from_iterable(plan.results.slots_of_symbol(plan.symbol, stage) for stage in stages))
    if adopt_preset:
        record.change_preset(plan.configuration.own_preset)
    return record


def note_walked(plan: Plan, adopt_preset: bool = False) -> None:
    with plan.results.lock(plan.symbol):
        write_walked(plan.folder, plan.symbol, walked(plan, adopt_preset))


def latest_days(plan: Plan, branch: str, last: dt.date) -> list[dt.date]:
    """For a run with no range: the days of the latest fold in force, and any walked before that it can refill."""
    line = timeline(plan, branch)
    usable = [date for date in line.days if date <= last]
    if not usable:
        return []
    fold_date = line.scheduled.get(usable[-1], usable[-1])
    names = member_names(plan, branch) if is_guest_run(plan, branch) else None
    before = walked(plan).dates(plan.settings_id(branch), WALK_FORWARD[branch].name, names)
    return [date for date in usable if date >= fold_date or (date in before and date in line.scheduled)]


def guest_slots(plan: Plan, branch: str) -> Iterator[Slot]:
    """The walk-forward results, under the plan's settings, of members that lob.toml does not name."""
    own_names = member_names(plan.own, branch)
    for slot in plan.results.slots_of_symbol(plan.symbol, WALK_FORWARD[branch].name):
        if slot.settings_id == plan.settings_id(branch) and slot.name not in own_names:
            yield slot


def retire_guests(plan: Plan, branch: str) -> None:
    """Their rows stay in the walk-forward views until a run of lob.toml's own members."""
    if not is_guest_run(plan, branch):
        plan.results.retire(plan.symbol, guest_slots(plan, branch))

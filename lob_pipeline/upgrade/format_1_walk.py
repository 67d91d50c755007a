"""Format 1 worked the walk-forward views out from all folds, at each query. This stores them."""

import datetime as dt
from collections.abc import Sequence

from lob_pipeline.configuration import Configuration, digest
from lob_pipeline.engine.plan import Plan, Plans, slot_name
from lob_pipeline.engine.tasks import Stage, read_table
from lob_pipeline.pipeline.staleness import replanned
from lob_pipeline.stages.walk_forward import DAY_ROWS, WALK_FORWARD
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.manifest import Manifest
from lob_pipeline.store.results import Result, Slot
from lob_pipeline.store.views.tables import TABLES
from lob_pipeline.store.views.writing import write_table


def write_walk_forward(folder: DataFolder, symbol: str) -> None:
    """A day gets the rows of the fold in force. Failing that, the oldest fold's stand in as stale until a run."""
    plan = Plans(folder).of(symbol, Configuration.load(folder.settings_file))
    for stage in WALK_FORWARD.values():
        for slot, (member, by_fold) in _candidates(plan, stage).items():
            if plan.results.read(slot):
                continue
            task = replanned(plan, slot, member)
            in_force = [plan.results.intact(need.slot, need.key) for need in task.needs["scored"]] if task else [None]
            if task and all(in_force):
                _publish(plan, slot, task.key, member, list(filter(None, in_force)))
            else:
                _publish(plan, slot, f"format-1-{digest(slot)}", member, by_fold[min(by_fold)])


def _candidates(plan: Plan, stage: Stage) -> dict[Slot, tuple[dict, dict[str, list[Result]]]]:
    """For each day and member: its arguments, and the results that hold that day, by the date of their fold."""
    found: dict[Slot, tuple[dict, dict[str, list[Result]]]] = {}
    for result in plan.results.of_symbol(plan.symbol, stage.reads[0].name):
        if result.skipped or plan.results.damage(result.slot):
            continue
        member = {name: value for name, value in result.arguments.items() if name not in ("fold_date", "side")}
        for date in _days_in(result):
            slot = Slot(stage.name, plan.symbol, date, result.slot.settings_id, slot_name(member))
            found.setdefault(slot, (member, {}))[1].setdefault(result.arguments["fold_date"], []).append(result)
    return found


def _days_in(result: Result) -> set[dt.date]:
    """Only a backtest of a fold that is split by day holds several."""
    if result.slot.stage != "backtests":
        return {result.slot.date}
    rows = read_table(result, "daily_pnl", ["day", "split_kind"]).to_pylist()
    return {row["day"] if row["split_kind"] == "by_day" else result.slot.date for row in rows}


def _publish(plan: Plan, slot: Slot, key: str, member: dict, scored: Sequence[Result]) -> None:
    rows, figures = DAY_ROWS[slot.stage](scored, slot.date)
    with plan.folder.scratch(key) as draft:
        write_table(draft, TABLES[slot.stage], rows)
        plan.results.publish(slot, draft, Manifest(key, member, figures), None)

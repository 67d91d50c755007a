"""Each day's own result: what the model or policy in force on that day gave. Folds overlap, but these never do."""

import datetime as dt
import statistics
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from lob_pipeline.engine.plan import Plan, once_per_plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work, read_table
from lob_pipeline.market.schema import SIDES
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.training import EVALUATIONS, model_arguments
from lob_pipeline.stages.trading.backtests import BACKTESTS
from lob_pipeline.stages.trading.strategies import seeds_of
from lob_pipeline.store.results import Result

Arguments = list[Info]


@once_per_plan
def members(plan: Plan, branch: str) -> Arguments:
    """The models, policies or strategies that the settings send through the chain."""
    if branch == "recreation":
        chosen = model_arguments(plan.settings.recreation.models, plan.settings.recreation.seeds, SIDES[:1])
        return [{"model": each["model"], "seed": each["seed"]} for each in chosen]
    trading = plan.settings.trading
    policies: Arguments = [
        {"strategy": "ppo", "state": state, "seed": seed} for state in trading.states for seed in trading.seeds
    ]
    return policies + [
        {"strategy": name, "state": None, "seed": seed}
        for name in dict.fromkeys(trading.strategies)
        for seed in seeds_of(name, trading.seeds)
    ]


def is_guest_run(plan: Plan, branch: str) -> bool:
    """Whether the command chose other members than lob.toml does."""
    return members(plan, branch) != members(plan.own, branch)


def _plan_scores(plan: Plan, date: dt.date, model: str, seed: int) -> Recipe:
    fold_date = str(timeline(plan, "recreation").in_force(date))
    scored = [plan.task(EVALUATIONS, date, fold_date=fold_date, side=side, model=model, seed=seed) for side in SIDES]
    return Recipe("recreation", {"scored": scored})


def _plan_pnl(plan: Plan, date: dt.date, strategy: str, state: int | None, seed: int) -> Recipe:
    fold_date = str(timeline(plan, "trading").in_force(date))
    scored = plan.task(BACKTESTS, date, fold_date=fold_date, strategy=strategy, state=state, seed=seed)
    return Recipe("trading", {"scored": [scored]})


def _rows_of_day(scored: Sequence[Result], table: str, date: dt.date) -> pa.Table:
    """A split within the day is a short history's only fold, so all of its test part counts."""
    rows = pa.concat_tables(read_table(result, table) for result in scored)
    return rows.filter((pc.field("day") == date) | (pc.field("split_kind") == "within_day"))


def day_scores(scored: Sequence[Result], date: dt.date) -> tuple[Arguments, Info]:
    """The day's rows, and their headline figures."""
    rows = _rows_of_day(scored, "recreation_scores", date).filter(pc.field("split") != "validation").to_pylist()
    means = {name: statistics.fmean(row[name] for row in rows) for name in ("l1_z", "mae_shares")}
    by_side = {f"{row['side']}_l1_z": row["l1_z"] for row in rows}
    return rows, {"fold_date": str(rows[0]["fold_date"]), **means, **by_side}


def day_pnl(scored: Sequence[Result], date: dt.date) -> tuple[Arguments, Info]:
    """The day's rows, and their headline figures."""
    rows = _rows_of_day(scored, "daily_pnl", date).to_pylist()
    totals: Info = {"fold_date": str(rows[0]["fold_date"])}
    for row in rows:
        for name in ("trades", "net_cash", "net_ticks"):
            label = f"{row['fill_model']}_{name}"
            totals[label] = totals.get(label, 0) + row[name]
    return rows, totals


DAY_ROWS = {"walk_forward_scores": day_scores, "walk_forward_pnl": day_pnl}


def _keep_day(work: Work) -> Info:
    rows, figures = DAY_ROWS[work.stage.name](work.inputs["scored"], work.slot.date)
    work.write(work.stage.name, rows)
    return figures


WALK_FORWARD = {
    "recreation": Stage("walk_forward_scores", _plan_scores, _keep_day, [EVALUATIONS], light=True),
    "trading": Stage("walk_forward_pnl", _plan_pnl, _keep_day, [BACKTESTS], light=True),
}


def walk_forward_tasks(plan: Plan, date: dt.date, branch: str) -> list[Task]:
    return [plan.task(WALK_FORWARD[branch], date, **member) for member in members(plan, branch)]

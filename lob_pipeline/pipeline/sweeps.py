"""Compares variants with a baseline on the days that both have."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lob_pipeline.configuration import Flat
from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import with_all_needs
from lob_pipeline.errors import LobError
from lob_pipeline.intervals import Interval, interval_of_total
from lob_pipeline.pipeline.pipeline import Days
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.walk_forward import walk_forward_tasks
from lob_pipeline.store.views.querying import query_rows

MOST_COMBINATIONS = 100
_TRAININGS = ("models", "policies", "yardsticks", "strategies")  # the stages whose results are fitted to data
_BY_DAY = {
    "recreation": "SELECT model AS member, date, avg(mae_shares) AS value FROM walk_forward_scores",
    "trading": """SELECT concat_ws(' ', strategy, state) AS member, date, avg(net_cash) AS value
        FROM (FROM walk_forward_pnl WHERE fill_model = 'realistic')""",
}


@dataclass(frozen=True)
class Difference:
    """Of one model's mean error, or of one strategy's total profit, with means over seeds."""

    member: str
    days: int
    baseline: float
    variant: float
    interval: Interval  # of variant less baseline


def combinations(choices: Mapping[str, Sequence[Any]]) -> list[Flat]:
    if (count := math.prod(map(len, choices.values()))) > MOST_COMBINATIONS:
        raise LobError(f"That makes {count:,} combinations, and the limit is {MOST_COMBINATIONS}. Sweep fewer at once.")
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def is_retrained(baseline: Plan, variant: Plan, branch: str, days: Days) -> bool:
    """False if the variant only plays or scores again what the baseline has trained."""

    def trainings(plan: Plan) -> set[str]:
        dates = [date for symbol, date in days if symbol == plan.symbol and date in timeline(plan, branch).scheduled]
        tasks = with_all_needs(task for date in dates for task in walk_forward_tasks(plan, date, branch))
        return {task.key for task in tasks if task.stage.name in _TRAININGS}

    return not trainings(variant) <= trainings(baseline)


def differences(baseline: Plan, variant: Plan, branch: str, days: Days) -> list[Difference]:
    def of(side: str) -> str:
        return f"({_BY_DAY[branch]} WHERE symbol = $symbol AND settings_id = ${side} GROUP BY ALL) AS {side}"

    rows = query_rows(
        baseline.folder,
        f"""SELECT member, list(baseline.value ORDER BY date) AS baseline, list(variant.value ORDER BY date) AS variant
        FROM {of("baseline")} JOIN {of("variant")} USING (member, date)
        WHERE list_contains($dates, date) GROUP BY member ORDER BY member""",
        {
            "symbol": baseline.symbol,
            "baseline": baseline.settings_id(branch),
            "variant": variant.settings_id(branch),
            "dates": [date for symbol, date in days if symbol == baseline.symbol],
        },
    )
    return [paired(row["member"], row["baseline"], row["variant"], is_mean=branch == "recreation") for row in rows]


def paired(member: str, baseline: Sequence[float], variant: Sequence[float], is_mean: bool) -> Difference:
    """Each has one value for each day."""
    count = len(baseline)
    before, after = np.array([baseline, variant]) / (count if is_mean else 1)
    interval = interval_of_total(after - before, np.arange(count), block=1)
    return Difference(member, count, float(before.sum()), float(after.sum()), interval)

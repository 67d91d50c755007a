"""The variants of a sweep, and whether each has trainings of its own."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from lob_pipeline.configuration import Flat
from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import with_all_needs
from lob_pipeline.errors import LobError
from lob_pipeline.pipeline.pipeline import Days
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.walk_forward import walk_forward_tasks

MOST_COMBINATIONS = 100
_TRAININGS = ("models", "policies", "yardsticks", "strategies")  # the stages whose results are fitted to data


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

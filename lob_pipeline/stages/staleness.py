"""Finds published results that today's files and settings would no longer give."""

from collections.abc import Iterator

from lob_pipeline.errors import LobError
from lob_pipeline.stages import chain
from lob_pipeline.stages.plan import Plan
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result, Results
from lob_pipeline.store.variants import configuration_of

_STAGES = {stage.name: stage for stage in chain.STAGES}


def stale_results(folder: DataFolder, symbol: str) -> Iterator[Result]:
    """Each result is planned again, under its own preset and overrides, and the keys are compared."""
    plans: dict[str, Plan] = {}
    for result in Results(folder).of_symbol(symbol):
        slot = result.slot
        if slot.settings_id not in plans:
            plans[slot.settings_id] = Plan(folder, configuration_of(folder, slot.settings_id), symbol)
        try:
            step = plans[slot.settings_id].step(_STAGES[slot.stage], slot.date, **result.arguments)
        except LobError:
            yield result
        else:
            if (step.slot, step.key) != (slot, result.key):
                yield result

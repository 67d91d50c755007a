"""Finds stored work that today's files, settings and code would no longer give."""

import functools
import importlib.metadata
from collections.abc import Iterable, Iterator
from typing import TypeVar

from lob_pipeline.configuration import digest
from lob_pipeline.engine.plan import Plan
from lob_pipeline.errors import LobError
from lob_pipeline.recreation.models import MODELS
from lob_pipeline.settings import PRESETS, Settings
from lob_pipeline.stages import chain
from lob_pipeline.store.failures import Failure
from lob_pipeline.store.results import Result
from lob_pipeline.store.variants import configuration_of

Stored = TypeVar("Stored", Result, Failure)
_STAGES = {stage.name: stage for stage in chain.STAGES}


@functools.cache
def _code() -> str:
    versions = [stage.version for stage in chain.STAGES], {name: entry.revision for name, entry in MODELS.items()}
    return digest([importlib.metadata.version("lob-pipeline"), versions, PRESETS, Settings().model_dump()])


def draws_on_others(plan: Plan) -> bool:
    return any(plan.results.dates(plan.symbol, stage.name) for stage in chain.ACROSS_SYMBOLS)


def basis(plan: Plan) -> str:
    """A digest of all that the symbol's keys come from. While it stays the same, no result can have gone stale."""
    days = [(str(date), day.message, day.orderbook, day.error) for date, day in plan.imported.items()]
    others = draws_on_others(plan) and plan.family.fingerprint()
    return digest([_code(), plan.configuration.file_values, plan.configuration.symbol_values, days, others])


def stale(plan: Plan, stored: Iterable[Stored]) -> Iterator[Stored]:
    """Each is planned again, under its own preset and overrides, and the keys are compared."""

    @functools.cache
    def plan_of(settings_id: str) -> Plan:
        return plan.family.of(plan.symbol, configuration_of(plan.folder, plan.configuration, settings_id))

    for each in stored:
        slot = each.slot
        try:
            task = plan_of(slot.settings_id).task(_STAGES[slot.stage], slot.date, **each.arguments)
        except LobError:
            yield each
        else:
            if (task.slot, task.key) != (slot, each.key):
                yield each

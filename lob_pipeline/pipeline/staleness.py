"""Finds stored work that today's files, settings and code would no longer give."""

import functools
import importlib.metadata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lob_pipeline.configuration import Configuration, digest
from lob_pipeline.engine.plan import Plan, Plans, once_per_plan
from lob_pipeline.engine.tasks import Task
from lob_pipeline.errors import LobError
from lob_pipeline.recreation.models import MODELS
from lob_pipeline.settings import Settings
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.stages.chain import ACROSS_SYMBOLS, STAGES
from lob_pipeline.store.code import code_revisions
from lob_pipeline.store.failures import Failure
from lob_pipeline.store.results import Result, Slot
from lob_pipeline.store.variants import configuration_of
from lob_pipeline.store.walked import read_walked
from lob_pipeline.trading.strategies import STRATEGIES


@functools.cache
def _own_code() -> str:
    versions = {name: stage.version for name, stage in STAGES.items()}
    revisions = {name: entry.revision for name, entry in MODELS.items()}
    revisions |= {name: str(entry.version) for name, entry in STRATEGIES.items()}
    return digest([importlib.metadata.version("lob-pipeline"), versions, revisions, PRESETS, Settings().model_dump()])


def _code(plans: Plans) -> object:
    return _own_code(), code_revisions(plans.folder)


def draws_on_others(plan: Plan) -> bool:
    return any(plan.results.dates(plan.symbol, stage.name) for stage in ACROSS_SYMBOLS)


def basis(plan: Plan) -> str:
    """A digest of all that the symbol's keys come from. While it stays the same, no result can have gone stale."""
    others = draws_on_others(plan) and plan.family.fingerprint()
    return digest([_code(plan.family), _settings_file(plan.configuration), plan.family.content(plan.symbol), others])


def folder_basis(plans: Plans, configuration: Configuration) -> str:
    """As `basis`, for all symbols."""
    return digest([_code(plans), _settings_file(configuration), plans.fingerprint()])


def _settings_file(configuration: Configuration) -> object:
    return configuration.own_preset, configuration.file_values, configuration.symbol_values


@once_per_plan
def plan_of(plan: Plan, settings_id: str) -> Plan:
    return plan.family.of(plan.symbol, configuration_of(plan.folder, plan.configuration, settings_id))


def replanned(plan: Plan, slot: Slot, arguments: Mapping[str, Any]) -> Task | None:
    """The task that would fill the slot today, under the slot's own preset and overrides."""
    try:
        task = plan_of(plan, slot.settings_id).task(STAGES[slot.stage], slot.date, **arguments)
    except LobError:
        return None
    return task if task.slot == slot else None


def stale[Stored: (Result, Failure)](plan: Plan, stored: Iterable[Stored]) -> Iterator[Stored]:
    """Those whose key has changed, and those of a preset that lob.toml named before and no longer does."""
    former_presets = {read_walked(plan.folder, plan.symbol).preset} - {plan.configuration.own_preset}
    for each in stored:
        task = replanned(plan, each.slot, each.arguments)
        if not task or task.key != each.key or each.slot.settings_id.partition("-")[0] in former_presets:
            yield each


def stale_slots(plan: Plan) -> set[Slot]:
    """Of all the symbol's stored results."""
    if basis(plan) == plan.results.checked_basis(plan.symbol):
        return set()
    return {result.slot for result in stale(plan, plan.results.of_symbol(plan.symbol))}

"""Finds the overrides that a command would ignore, which are most likely mistakes."""

import contextlib
import datetime as dt
from collections.abc import Iterable, Sequence
from typing import Any

from lob_pipeline.configuration import Configuration, flatten
from lob_pipeline.engine.plan import Plan, Plans
from lob_pipeline.engine.tasks import with_all_needs
from lob_pipeline.errors import LobError, NotEnoughData
from lob_pipeline.settings.section import Section
from lob_pipeline.stages.chain import Asset
from lob_pipeline.store.folder import DataFolder

_ALWAYS_READ = ("market", "runtime")


def check_sections(configuration: Configuration, sections: Iterable[str]) -> None:
    """Before any work: an override of a section that the command has no use for."""
    _refuse([name for name in configuration.overrides if name.partition(".")[0] not in (*_ALWAYS_READ, *sections)])


def check_reads(
    folder: DataFolder, configuration: Configuration, work: Sequence[tuple[Asset, str, dt.date]], own_fold: bool
) -> None:
    """Once days are cleaned: an override that neither the planning of these partitions nor their tasks read."""
    unread = {name for name in configuration.overrides if name.partition(".")[0] not in _ALWAYS_READ}
    plans = _WatchedPlans(folder)
    planned = set()
    for asset, symbol, date in work:
        if not unread:
            return
        plan = plans.of(symbol, configuration)
        with contextlib.suppress(NotEnoughData):
            for task in with_all_needs(asset.work(plan, date, own_fold)):
                plans.read.update((name, repr(value)) for name, value in task.values.items())
            planned.add(asset.branch)
        # A study may set a value of its own in place of the one given.
        given = flatten(configuration.settings(symbol).model_dump(mode="json"))
        unread = {name for name in unread if (name, repr(given[name])) not in plans.read}
    # With too little data to plan anything, there is no telling.
    _refuse(sorted(name for name in unread if planned and name.partition(".")[0] in ("study", *planned)))


def _refuse(names: Sequence[str]) -> None:
    if names:
        raise LobError(f"This command would ignore {' and '.join(names)}, which none of its work reads. Leave it out.")


class _WatchedPlans(Plans):
    def __init__(self, folder: DataFolder) -> None:
        super().__init__(folder)
        self.read: set[tuple[str, str]] = set()  # each setting's name and value

    def of(self, symbol: str, configuration: Configuration) -> Plan:
        plan = super().of(symbol, configuration)
        if isinstance(plan.settings, Section):
            plan.settings = _Watched(plan.settings, "", self.read)  # type: ignore[assignment]
        return plan


class _Watched:
    """A section that notes which of its settings are read."""

    def __init__(self, section: Section, prefix: str, read: set[tuple[str, str]]) -> None:
        self._section = section
        self._prefix = prefix
        self._read = read

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._section, name)
        if self._prefix + name in _ALWAYS_READ:
            return value
        if isinstance(value, Section):
            return _Watched(value, f"{self._prefix}{name}.", self._read)
        only = {name} if name in type(self._section).model_fields else None  # a method may read them all
        values = flatten(self._section.model_dump(mode="json", include=only), self._prefix)
        self._read.update((each, repr(value)) for each, value in values.items())
        return value

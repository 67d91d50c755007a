"""Plans one symbol's tasks under one configuration. Planning reads keys and computes nothing."""

import datetime as dt
import functools
from collections.abc import Mapping
from typing import Any

from lob_pipeline.configuration import Configuration, Flat, digest, flatten
from lob_pipeline.engine.tasks import Stage, Task
from lob_pipeline.market.symbols import is_simulated
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.store.imports.ledger import ImportedDay
from lob_pipeline.store.results import Results, Slot
from lob_pipeline.store.variants import note_variant


def slot_name(arguments: Mapping[str, Any]) -> str:
    return "-".join(map(str, arguments.values())) or "all"


class Plans:
    """The plans of one command. Each symbol's imported days are read once, so that all its plans agree."""

    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder
        self.imported = functools.cache(Imports(folder).days)
        self.symbols = functools.cache(Imports(folder).symbols)
        self.fingerprint = functools.cache(Imports(folder).fingerprint)
        self._plans: dict[tuple[str, str, str], Plan] = {}

    def of(self, symbol: str, configuration: Configuration) -> "Plan":
        name = symbol, configuration.preset, repr(configuration.overrides)
        if name not in self._plans:
            self._plans[name] = Plan(self, configuration, symbol)
        return self._plans[name]

    def release(self) -> None:
        """Free the planned tasks, which are made again when they are asked for."""
        self._plans.clear()


class Plan:
    def __init__(self, family: Plans, configuration: Configuration, symbol: str) -> None:
        self.family, self.folder, self.configuration, self.symbol = family, family.folder, configuration, symbol
        self.results = Results(self.folder)
        self.settings = configuration.settings(symbol)
        self.memo: dict[Any, Any] = {}  # for stages to keep what they work out about the symbol
        self._values = flatten(self.settings.model_dump(mode="json"))
        self._tasks: dict[Any, Task] = {}
        self.settings_id = functools.cache(self._settings_id)
        self._section = functools.cache(self._values_under)

    @property
    def imported(self) -> dict[dt.date, ImportedDay]:
        return self.family.imported(self.symbol)

    @property
    def symbols(self) -> list[str]:
        return self.family.symbols()

    @property
    def peers(self) -> list[str]:
        """The symbols whose data may train a model for others. Simulated ones may only where none is real."""
        return [symbol for symbol in self.symbols if not is_simulated(symbol)] or self.symbols

    def variant(self, overrides: Flat) -> "Plan":
        return self.family.of(self.symbol, self.configuration.overridden(overrides))

    def sibling(self, symbol: str) -> "Plan":
        return self.family.of(symbol, self.configuration)

    def task(self, stage: Stage, date: dt.date, **arguments: Any) -> Task:
        identity = stage.name, date, *arguments.items()
        if identity not in self._tasks:
            recipe = stage.plan(self, date, **arguments)
            values, values_key = self._section(tuple(recipe.settings))
            inputs = {name: [task.key for task in tasks] for name, tasks in recipe.needs.items()}
            key = digest([stage.name, stage.version, self.symbol, date, arguments, values_key, recipe.facts, inputs])
            slot = Slot(stage.name, self.symbol, date, self.settings_id(recipe.branch), slot_name(arguments))
            facts, needs = {**recipe.facts, **recipe.hints}, {**recipe.needs, **recipe.after}
            self._tasks[identity] = Task(stage, slot, key, arguments, values, facts, needs)
        return self._tasks[identity]

    def _values_under(self, names: tuple[str, ...]) -> tuple[Flat, str]:
        prefixes = tuple(f"{name}." for name in names)
        values = {name: value for name, value in self._values.items() if f"{name}.".startswith(prefixes)}
        return values, digest(values)

    def _settings_id(self, branch: str) -> str:
        settings_id = self.configuration.settings_id(self.symbol, branch)
        note_variant(self.folder, settings_id, self.configuration.differences(self.symbol, branch))
        return settings_id

"""Plans one symbol's steps under one configuration. Planning reads keys and computes nothing."""

import datetime as dt
import functools
from typing import Any

from lob_pipeline.configuration import Configuration, Flat, digest, flatten
from lob_pipeline.stages.steps import Stage, Step
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports import ImportedDay, Imports
from lob_pipeline.store.results import Results, Slot
from lob_pipeline.store.variants import note_variant


class Plan:
    def __init__(self, folder: DataFolder, configuration: Configuration, symbol: str) -> None:
        self.folder, self.configuration, self.symbol = folder, configuration, symbol
        self.results = Results(folder)
        self.settings = configuration.settings(symbol)
        self.memo: dict[Any, Any] = {}  # for stages to keep what they work out about the symbol
        self._values = flatten(self.settings.model_dump(mode="json"))
        self._steps: dict[Any, Step] = {}
        self.settings_id = functools.cache(self._settings_id)
        self._section = functools.cache(self._values_under)
        self._relatives: dict[str, Plan] = {}

    @functools.cached_property
    def imported(self) -> dict[dt.date, ImportedDay]:
        return Imports(self.folder).days(self.symbol)

    @functools.cached_property
    def symbols(self) -> list[str]:
        return Imports(self.folder).symbols()

    def variant(self, overrides: Flat) -> "Plan":
        return self._relative(self.symbol, overrides)

    def sibling(self, symbol: str) -> "Plan":
        return self._relative(symbol, {})

    def _relative(self, symbol: str, overrides: Flat) -> "Plan":
        name = digest([symbol, overrides])
        if name not in self._relatives:
            self._relatives[name] = Plan(self.folder, self.configuration.overridden(overrides), symbol)
        return self._relatives[name]

    def step(self, stage: Stage, date: dt.date, **arguments: Any) -> Step:
        identity = stage.name, date, *arguments.items()
        if identity not in self._steps:
            recipe = stage.plan(self, date, **arguments)
            values = self._section(tuple(recipe.settings))
            inputs = {name: [step.key for step in steps] for name, steps in recipe.needs.items()}
            key = digest([stage.name, stage.version, self.symbol, date, arguments, values, recipe.facts, inputs])
            name = "-".join(map(str, arguments.values())) or "all"
            slot = Slot(stage.name, self.symbol, date, self.settings_id(recipe.branch), name)
            facts, needs = {**recipe.facts, **recipe.hints}, {**recipe.needs, **recipe.after}
            self._steps[identity] = Step(stage, slot, key, arguments, values, facts, needs)
        return self._steps[identity]

    def _values_under(self, names: tuple[str, ...]) -> Flat:
        prefixes = tuple(f"{name}." for name in names)
        return {name: value for name, value in self._values.items() if f"{name}.".startswith(prefixes)}

    def _settings_id(self, branch: str) -> str:
        settings_id = self.configuration.settings_id(self.symbol, branch)
        note_variant(self.folder, settings_id, self.configuration.differences(self.symbol, branch))
        return settings_id

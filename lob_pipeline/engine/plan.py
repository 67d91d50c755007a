"""Plans one symbol's tasks under one configuration. Planning reads keys and computes nothing."""

import dataclasses
import datetime as dt
import functools
from collections.abc import Callable, Mapping
from typing import Any, Concatenate

from lob_pipeline.configuration import Configuration, Flat, digest, flatten, keyed_values
from lob_pipeline.engine.tasks import Recipe, Stage, Task
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.store.imports.records import ImportedDay
from lob_pipeline.store.results import Results, Slot


def slot_name(arguments: Mapping[str, Any]) -> str:
    return "-".join(map(str, arguments.values())) or "all"


def _check_reads(stage: Stage, recipe: Recipe) -> None:
    """Dagster's lineage is drawn from `Stage.reads`, which must therefore be true."""
    for tasks in (*recipe.needs.values(), *recipe.after.values()):
        for task in tasks:
            if task.stage is not stage and task.stage not in stage.reads:
                raise TypeError(f"The stage {stage.name} needs {task.stage.name}, so its `reads` must name it.")


class Plans:
    """The plans of one command. Each symbol's imported days are read once, so that all its plans agree."""

    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder
        self.imported = functools.cache(Imports(folder).days)
        self.symbols = functools.cache(Imports(folder).symbols)
        self.fingerprint = functools.cache(self._fingerprint)
        self._plans: dict[tuple[str, str, str], Plan] = {}

    def content(self, symbol: str) -> list[object]:
        """All that the symbol's keys take from its files."""
        days = self.imported(symbol).items()
        return [(str(date), day.message, day.orderbook, day.error, day.revision) for date, day in days]

    def _fingerprint(self) -> str:
        return digest({symbol: self.content(symbol) for symbol in self.symbols()})

    def of(self, symbol: str, configuration: Configuration) -> Plan:
        overrides = {name: value for name, value in configuration.overrides.items() if not name.startswith("runtime.")}
        name = symbol, configuration.preset, repr(overrides)
        if name not in self._plans:
            self._plans[name] = Plan(self, configuration, symbol)
        return self._plans[name]

    def release(self) -> None:
        """Free the planned tasks, which are made again when they are asked for."""
        self._plans.clear()


class Plan:
    def __init__(self, family: Plans, configuration: Configuration, symbol: str) -> None:
        self.family = family
        self.folder = family.folder
        self.configuration = configuration
        self.symbol = symbol
        self.results = Results(self.folder)
        self.settings = configuration.settings(symbol)
        self.answers: dict[Any, Any] = {}  # see `once_per_plan`
        self._values = flatten(self.settings.model_dump(mode="json"))
        self._tasks: dict[Any, Task] = {}
        self.settings_id = functools.cache(functools.partial(configuration.settings_id, symbol))
        self._differences = functools.cache(functools.partial(configuration.differences, symbol))
        self._section = functools.cache(self._values_under)

    @property
    def imported(self) -> dict[dt.date, ImportedDay]:
        return self.family.imported(self.symbol)

    @property
    def symbols(self) -> list[str]:
        return self.family.symbols()

    @functools.cached_property
    def own(self) -> Plan:
        """The plan of the folder's own results, under lob.toml alone."""
        return self.family.of(self.symbol, self.configuration.own)

    def variant(self, overrides: Flat) -> Plan:
        return self.family.of(self.symbol, self.configuration.overridden(overrides))

    def without(self, prefixes: tuple[str, ...]) -> Plan:
        """With no override whose name starts with one of these."""
        kept = {name: value for name, value in self.configuration.overrides.items() if not name.startswith(prefixes)}
        return self.family.of(self.symbol, dataclasses.replace(self.configuration, overrides=kept))

    def sibling(self, symbol: str) -> Plan:
        return self.family.of(symbol, self.configuration)

    def task(self, stage: Stage, date: dt.date, **arguments: Any) -> Task:
        identity = stage.name, date, *arguments.items()
        if identity not in self._tasks:
            recipe = stage.plan(self, date, **arguments)
            _check_reads(stage, recipe)
            values = self._section(tuple(recipe.settings))[0]
            key = self._key(stage, date, arguments, recipe)
            slot = self._slot(stage, date, arguments, recipe)
            facts, needs = {**recipe.facts, **recipe.hints}, {**recipe.needs, **recipe.after}
            self._tasks[identity] = Task(
                stage, slot, key, arguments, values, facts, needs, self._differences(recipe.branch)
            )
        return self._tasks[identity]

    def has_result(self, stage: Stage, date: dt.date, arguments: Mapping[str, Any], recipe: Recipe) -> bool:
        """Whether the store holds the result of a task with this recipe."""
        slot = self._slot(stage, date, arguments, recipe)
        return self.results.current(slot, self._key(stage, date, arguments, recipe)) is not None

    def _key(self, stage: Stage, date: dt.date, arguments: Mapping[str, Any], recipe: Recipe) -> str:
        values_key = self._section(tuple(recipe.settings))[1]
        inputs = {name: [task.key for task in tasks] for name, tasks in recipe.needs.items()}
        return digest([stage.name, stage.version, self.symbol, date, arguments, values_key, recipe.facts, inputs])

    def _slot(self, stage: Stage, date: dt.date, arguments: Mapping[str, Any], recipe: Recipe) -> Slot:
        return Slot(stage.name, self.symbol, date, self.settings_id(recipe.branch), slot_name(arguments))

    def _values_under(self, names: tuple[str, ...]) -> tuple[Flat, str]:
        prefixes = tuple(f"{name}." for name in names)
        values = {name: value for name, value in self._values.items() if f"{name}.".startswith(prefixes)}
        return values, digest(keyed_values(values))


def once_per_plan[**P, T](function: Callable[Concatenate[Plan, P], T]) -> Callable[Concatenate[Plan, P], T]:
    """Remember the function's answers for as long as the plan lives."""

    @functools.wraps(function)
    def remembering(plan: Plan, /, *arguments: P.args, **options: P.kwargs) -> T:
        question = function, *arguments, *options.items()
        if question not in plan.answers:
            plan.answers[question] = function(plan, *arguments, **options)
        return plan.answers[question]

    return remembering

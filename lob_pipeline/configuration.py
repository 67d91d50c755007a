"""Settings as a user gives them: a preset, then `lob.toml`, then overrides, each over the one before."""

import functools
import hashlib
import json
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pydantic
from pydantic.fields import FieldInfo

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.settings import Settings
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.settings.section import Section

Flat = dict[str, Any]  # values by dotted name

# These choose which results exist, or how they are computed, and change none of them.
_NO_VARIANT = (
    "runtime.",
    "recreation.models",
    "recreation.seeds",
    "trading.states",
    "trading.strategies",
    "trading.seeds",
)
PARAMETERS = ("recreation.parameters.", "trading.parameters.")  # the names under these are a model's or strategy's own
_SECTIONS = {
    "market": ("market.",),
    "recreation": ("market.", "recreation."),
    "trading": ("market.", "trading."),
    "study": ("",),
}


def makes_a_variant(name: str) -> bool:
    return not name.startswith(_NO_VARIANT)


def setting_fields(section: type[Section] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, info in section.model_fields.items():
        if isinstance(info.default, Section):
            yield from setting_fields(type(info.default), f"{prefix}{name}.")
        else:
            yield prefix + name, info


@functools.cache
def _fields() -> dict[str, FieldInfo]:
    return dict(setting_fields())


def keyed_values(values: Flat) -> Flat:
    """Those that count in a result's key: all but the `settings.added` ones that are at their defaults."""
    unchanged = _defaults_of_added().items()
    return {name: value for name, value in values.items() if (name, value) not in unchanged}


@functools.cache
def _defaults_of_added() -> Flat:
    defaults = flatten(Settings().model_dump(mode="json"))
    return {name: defaults[name] for name, info in setting_fields() if info.json_schema_extra == {"added": True}}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for name, value in tree.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat


def _hint(mistyped: str, known: Collection[str]) -> str:
    """A name that lacks some of its sections is likelier than a misspelt one."""
    parts = set(mistyped.split("."))
    fuller = [name for name in known if parts <= set(name.split(".")) and name.rpartition(".")[2] in parts]
    return f"Did you mean {' or '.join(map(repr, fuller))}?" if fuller else suggestion(mistyped, known)


def build_settings(values: Flat, source: str = "the settings") -> Settings:
    known = _fields()
    tree: dict[str, Any] = {}
    for name, value in values.items():
        if name.startswith(PARAMETERS):
            branch, section, own_name = name.split(".", 2)
            tree.setdefault(branch, {}).setdefault(section, {})[own_name] = value
            continue
        if f"{name}." in PARAMETERS:
            raise LobError(f"{source}: give each of them by itself, as {name}.WHOSE.NAME = value.")
        if name not in known:
            raise LobError(f"{source}: there is no setting {name!r}. {_hint(name, known)}")
        *sections, leaf = name.split(".")
        if isinstance(known[name].default, tuple) and not isinstance(value, list | tuple):
            value = [_parse_setting(name, item) for item in str(value).strip("[]").split(",")]
        functools.reduce(lambda node, key: node.setdefault(key, {}), sections, tree)[leaf] = value
    try:
        return Settings.model_validate(tree)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(part for part in fault["loc"] if isinstance(part, str))
        reason = fault["msg"].removeprefix("Value error, ")
        reason += "" if reason.endswith((".", "?")) else "."
        raise LobError(f"{source}: {name} cannot be {fault['input']!r}. {reason}") from None


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def _parse_setting(name: str, text: str) -> Any:
    """A symbol or venue may look like a number."""
    value = _parse_value(text)
    takes_text = name in _fields() and _fields()[name].annotation in (str, tuple[str, ...])
    return text.strip() if takes_text and not isinstance(value, str | list) else value


def parse_overrides(assignments: Iterable[str]) -> Flat:
    overrides = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise LobError(f"--set {assignment}: write it as name=value, such as trading.ppo.steps=500000.")
        overrides[name.strip()] = _parse_setting(name.strip(), value)
    return overrides


def parse_choices(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """From name=value,value,... A value that is a list goes in brackets."""
    choices = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not text.strip():
            raise LobError(f"{assignment}: write it as name=value,value, such as trading.rules.fee=0,0.001.")
        values = _parse_value(f"[{text}]")
        choices[name.strip()] = values if isinstance(values, list) else list(map(_parse_value, text.split(",")))
    return choices


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Configuration:
    preset: str = "standard"
    overrides: Flat = field(default_factory=dict)
    file_values: Flat = field(default_factory=dict)
    symbol_values: dict[str, Flat] = field(default_factory=dict)
    own_preset: str = "standard"  # the one that lob.toml names

    def __post_init__(self) -> None:
        for preset in (self.preset, self.own_preset):
            if preset not in PRESETS:
                raise LobError(f"There is no preset {preset!r}. {suggestion(preset, PRESETS)}")
        build_settings(self.overrides, "overrides")

    @classmethod
    def load(cls, path: Path, preset: str | None = None, overrides: Flat | None = None) -> Configuration:
        try:
            tree = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise LobError(f"{path}: not valid UTF-8 TOML ({error}). Correct it or remove the file.") from None
        own_preset = str(tree.pop("preset", "standard"))
        symbols = tree.pop("symbols", {})
        tables = isinstance(symbols, dict) and all(isinstance(values, dict) for values in symbols.values())
        # Without quotes, the B of BRK.B stands where a section should.
        if not tables or any(name.isupper() for values in symbols.values() for name in values):
            raise LobError(f'{path}: write a symbol\'s own settings as [symbols."BRK.B".market], with the quotes.')
        by_symbol = {symbol.upper(): flatten(values) for symbol, values in symbols.items()}
        for values in (flatten(tree), *by_symbol.values()):
            build_settings(values, str(path))
        return cls(preset or own_preset, overrides or {}, flatten(tree), by_symbol, own_preset)

    @property
    def own(self) -> Configuration:
        """The folder's own: lob.toml alone, whatever this command was given."""
        return replace(self, preset=self.own_preset, overrides={})

    @property
    def local(self) -> Configuration:
        """With the work on this machine, whatever cluster is set."""
        return self.overridden({"runtime.scheduler": ""})

    def overridden(self, overrides: Flat) -> Configuration:
        return replace(self, overrides=self.overrides | overrides)

    def settings(self, symbol: str = "") -> Settings:
        own = self.symbol_values.get(symbol, {})
        return build_settings(PRESETS[self.preset] | self.file_values | own | self.overrides)

    def differences(self, symbol: str, branch: str) -> Flat:
        """The overrides that make this branch's results a variant."""
        if not self.overrides:
            return {}
        usual = flatten(replace(self, overrides={}).settings(symbol).model_dump(mode="json"))
        return {
            name: value
            for name, value in flatten(self.settings(symbol).model_dump(mode="json")).items()
            if value != usual.get(name) and name.startswith(_SECTIONS[branch]) and makes_a_variant(name)
        }

    def settings_id(self, symbol: str, branch: str) -> str:
        """The preset's name ("default" for market data, which no preset touches), and a hash for a variant."""
        base = "default" if branch == "market" else self.preset
        differences = self.differences(symbol, branch)
        return f"{base}-{digest(differences)[:8]}" if differences else base

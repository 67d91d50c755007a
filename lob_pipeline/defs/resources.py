"""The pipeline as a Dagster resource, with the settings as its typed config."""

import functools
import typing
from typing import Any

import dagster as dg
import pydantic

from lob_pipeline.configuration import Configuration, flatten
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.settings import PRESETS, Section, Settings
from lob_pipeline.upgrade.opening import open_folder


def _overrides(section: type[Section]) -> dict[str, Any]:
    """The section's fields, each optional: a default here would override the preset and lob.toml."""
    fields = {}
    for name, field in section.model_fields.items():
        kind: Any = field.annotation
        if isinstance(field.default, Section):
            kind = pydantic.create_model(kind.__name__, __base__=dg.Config, **_overrides(kind))
        elif isinstance(field.default, tuple):  # Dagster's config has lists, and only of plain types
            item = typing.get_args(kind)[0]
            kind = list[float if float in typing.get_args(item) else str if item is str else int]  # type: ignore[misc]
        fields[name] = typing.Optional[kind], pydantic.Field(None, description=field.description)  # noqa: UP045
    return fields


_SettingOverrides: Any = pydantic.create_model(
    "SettingOverrides", __base__=dg.ConfigurableResource, **_overrides(Settings)
)


class PipelineResource(_SettingOverrides):
    """The data folder ($LOB_DATA_DIR) and its settings. Whatever is set here overrides lob.toml, as `--set` does."""

    preset: str | None = pydantic.Field(None, description=f"One of {', '.join(PRESETS)}.")
    own_fold: bool = pydantic.Field(
        False, description="Also train a fold that ends on each date, whatever the cadence, and run studies on it."
    )

    def open(self) -> Pipeline:
        folder = open_folder()
        overrides = flatten(self.model_dump(include=set(Settings.model_fields), exclude_none=True, mode="json"))
        return Pipeline(folder, Configuration.load(folder.settings_file, self.preset, overrides), self.own_fold)


def resource_config(configuration: Configuration, own_fold: bool = False) -> dict[str, Any]:
    """What the launchpad would hold for a run under this configuration."""
    config: dict[str, Any] = {"own_fold": True} if own_fold else {}
    if configuration.preset != configuration.own_preset:
        config["preset"] = configuration.preset
    values = flatten(configuration.settings().model_dump(mode="json"))
    for name in configuration.overrides:
        *sections, leaf = name.split(".")
        functools.reduce(lambda node, key: node.setdefault(key, {}), sections, config)[leaf] = values[name]
    return config

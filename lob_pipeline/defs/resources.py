"""The pipeline as a Dagster resource, with the settings as its typed config."""

import functools
import typing
from typing import Any

import dagster as dg
import pydantic

from lob_pipeline.configuration import PARAMETERS, Configuration, flatten
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.settings import Settings
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.settings.section import Section
from lob_pipeline.upgrade.opening import open_folder


def _overrides(section: Section) -> dict[str, Any]:
    """The section's fields, each optional: a default here would override the preset and lob.toml.

    Dagster's config has only plain types and lists. The settings check the choices and limits when a run starts.
    """
    fields = {}
    for name, default in section:
        field = type(section).model_fields[name]
        kind: Any = typing.get_args(field.annotation)[0] if default is None else type(default)
        if isinstance(default, Section):
            kind = pydantic.create_model(kind.__name__, __base__=dg.Config, **_overrides(default))
        elif isinstance(default, tuple):
            kind = list[type(default[0]) if default else str]  # type: ignore[misc]
        elif isinstance(default, dict):
            kind = dict[str, Any]
        fields[name] = kind | None, pydantic.Field(None, description=field.description)
    return fields


_SettingOverrides: Any = pydantic.create_model(
    "SettingOverrides", __base__=dg.ConfigurableResource, **_overrides(Settings())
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
        *sections, leaf = name.split(".", 2 if name.startswith(PARAMETERS) else -1)
        functools.reduce(lambda node, key: node.setdefault(key, {}), sections, config)[leaf] = values[name]
    return config

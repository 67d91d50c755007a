"""The pipeline as a Dagster resource. Its launchpad form is generated from the settings."""

import types
import typing
from collections.abc import Iterator
from typing import Any

import dagster as dg

from lob_pipeline.configuration import Configuration, flatten
from lob_pipeline.defs.market import import_and_record, ticks
from lob_pipeline.defs.orphans import holder_tags
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.settings import PRESETS, Section, Settings
from lob_pipeline.store.folder import DataFolder


def _config_type(annotation: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return type(arguments[0])
    if origin is tuple:
        return [_config_type(arguments[0])]
    if origin in (types.UnionType, typing.Union, typing.Annotated):
        return _config_type(arguments[0])
    return annotation


def _form(section: type[Section]) -> dict[str, dg.Field]:
    """No field has a default here: only what is typed overrides the preset and lob.toml."""
    return {
        name: dg.Field(_form(type(info.default)), is_required=False)
        if isinstance(info.default, Section)
        else dg.Field(_config_type(info.annotation), is_required=False, description=info.description)
        for name, info in section.model_fields.items()
    }


@dg.resource(
    description="The data folder ($LOB_DATA_DIR), its settings, and the workers.",
    config_schema={
        "preset": dg.Field(str, is_required=False, description=f"One of {', '.join(PRESETS)}."),
        "own_fold": dg.Field(
            bool,
            default_value=False,
            description="Train a fold that ends on each date, whatever the cadence, and run studies on it.",
        ),
        **_form(Settings),
    },
)
def pipeline(context: dg.InitResourceContext) -> Iterator[Pipeline]:
    config, folder = dict(context.resource_config), DataFolder.open()
    if context.instance and context.run:
        context.instance.add_run_tags(context.run.run_id, holder_tags(folder))
    preset, own_fold = config.pop("preset", None), config.pop("own_fold")
    with Pipeline(folder, Configuration.load(folder.settings_file, preset, flatten(config)), own_fold) as opened:
        if context.instance and context.run and ticks.key in (context.run.asset_selection or ()):
            import_and_record(opened, context.instance)
        yield opened

"""What each `settings_id` stands for."""

import json
from dataclasses import replace

from lob_pipeline.configuration import Configuration, Flat
from lob_pipeline.settings import PRESETS
from lob_pipeline.store.folder import DataFolder, write_atomically


def note_variant(folder: DataFolder, settings_id: str, overrides: Flat) -> None:
    path = folder.root / "variants" / f"{settings_id}.json"
    if overrides and not path.exists():
        write_atomically(path, json.dumps(overrides, indent=1))


def configuration_of(folder: DataFolder, today: Configuration, settings_id: str) -> Configuration:
    """That preset and those overrides, over today's lob.toml."""
    base, _, variant = settings_id.partition("-")
    overrides = json.loads((folder.root / "variants" / f"{settings_id}.json").read_text()) if variant else {}
    return replace(today, preset=base if base in PRESETS else today.preset, overrides=overrides)

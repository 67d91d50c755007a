"""What each `settings_id` stands for."""

import json
from dataclasses import replace
from pathlib import Path

from lob_pipeline.configuration import Configuration, Flat
from lob_pipeline.errors import LobError
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.store.folder import DataFolder, write_atomically


def _path(folder: DataFolder, settings_id: str) -> Path:
    return folder.root / "variants" / f"{settings_id}.json"


def note_variant(folder: DataFolder, settings_id: str, overrides: Flat) -> None:
    path = _path(folder, settings_id)
    text = json.dumps(overrides, indent=1)
    if overrides and not (path.exists() and path.read_text() == text):
        write_atomically(path, text)


def overrides_of(folder: DataFolder, settings_id: str) -> Flat:
    if "-" not in settings_id:
        return {}
    try:
        return json.loads(_path(folder, settings_id).read_bytes())
    except (FileNotFoundError, ValueError):
        raise LobError(f"{_path(folder, settings_id)} is missing or damaged. Run the variant again.") from None


def configuration_of(folder: DataFolder, today: Configuration, settings_id: str) -> Configuration:
    """That preset and those overrides, over today's lob.toml."""
    base = settings_id.partition("-")[0]
    preset = base if base in PRESETS else today.own_preset
    return replace(today, preset=preset, overrides=overrides_of(folder, settings_id))

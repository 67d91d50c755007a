"""What each `settings_id` stands for."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lob_pipeline.configuration import Configuration, Flat
from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.store.folder import DataFolder, write_atomically

_NAME = re.compile(r"[^\W_][\w .+=-]{0,39}")


def _path(folder: DataFolder, settings_id: str) -> Path:
    return folder.variants / f"{settings_id}.json"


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
    except FileNotFoundError, ValueError:
        raise LobError(f"{_path(folder, settings_id)} is missing or damaged. Run the variant again.") from None


def configuration_of(folder: DataFolder, today: Configuration, settings_id: str) -> Configuration:
    """That preset and those overrides, over today's lob.toml."""
    base = settings_id.partition("-")[0]
    preset = base if base in PRESETS else today.own_preset
    return replace(today, preset=preset, overrides=overrides_of(folder, settings_id))


def differences_in_words(overrides: Flat) -> str:
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in overrides.items()}
    return ", ".join(f"{name} = {text}" for name, text in texts.items())


def variant_label(folder: DataFolder, settings_id: str) -> str:
    """Such as `cheap (quick-fc5a914e: trading.rules.fee = 0.001)`. A preset's is its name."""
    try:
        differences = differences_in_words(overrides_of(folder, settings_id))
    except LobError:
        return settings_id
    if name := variant_names(folder).get(settings_id):
        return f"{name} ({settings_id}: {differences})"
    return f"{settings_id} ({differences})" if differences else settings_id


def variant_names(folder: DataFolder) -> dict[str, str]:
    """By `settings_id`. One command's overrides have one for each branch, so several may share a name."""
    names = {}
    for path in folder.variants.glob("*.name"):
        with contextlib.suppress(FileNotFoundError):
            names[path.stem] = path.read_text("utf-8")
    return names


def name_variants(folder: DataFolder, name: str, variants: Mapping[str, Flat]) -> None:
    """`variants` holds the overrides of each `settings_id`."""
    if not _NAME.fullmatch(name) or name.partition("-")[0] in (*PRESETS, "default"):
        raise LobError(f"{name!r} cannot be a name. Use up to 40 letters, digits and . + = _ -, and no preset's name.")
    if not variants:
        raise LobError("--name names a variant, but these settings are those of lob.toml. Add --set, or leave it out.")
    given = {setting: value for overrides in variants.values() for setting, value in overrides.items()}
    for settings_id, taken in variant_names(folder).items():
        held = overrides_of(folder, settings_id) if taken == name else {}
        if held and settings_id not in variants and any(given.get(setting) != value for setting, value in held.items()):
            raise LobError(f"That name is taken by {variant_label(folder, settings_id)}. Choose another.")
    for settings_id, overrides in variants.items():
        note_variant(folder, settings_id, overrides)
        write_atomically(_path(folder, settings_id).with_suffix(".name"), name)


def settings_ids_named(folder: DataFolder, text: str) -> list[str]:
    """`text` is a preset, a `settings_id` or a variant's name."""
    names = variant_names(folder)
    known = {*PRESETS, *(path.stem for path in folder.variants.glob("*.json"))}
    if found := sorted(each for each in known if text in (each, names.get(each))):
        return found
    raise LobError(f"There is no variant {text!r}. {suggestion(text, {*known, *names.values()})}")


def drop_variant(folder: DataFolder, settings_id: str) -> None:
    for suffix in (".name", ".json"):
        _path(folder, settings_id).with_suffix(suffix).unlink(missing_ok=True)

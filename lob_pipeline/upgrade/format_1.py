"""From format 1 to format 2. Every part can be repeated, so an upgrade that is interrupted starts again.

Keys stay as they are, and so nothing is retrained, except from days that are now cleaned or traded differently.
"""

import datetime as dt
import json
from collections.abc import Callable
from pathlib import Path

from lob_pipeline.stages.market.days import TICKS
from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.manifest import MANIFEST, Manifest
from lob_pipeline.store.results import Results, Slot
from lob_pipeline.store.views.catalog import write_placeholders
from lob_pipeline.store.views.summaries import refresh_summaries
from lob_pipeline.tracking.training import Training
from lob_pipeline.upgrade.format_1_days import complete_result, is_treated_differently
from lob_pipeline.upgrade.format_1_imports import upgrade_imports
from lob_pipeline.upgrade.format_1_walk import write_walk_forward

# The stages whose results each have an MLflow run, and its experiment. A study's is named after it.
_EXPERIMENTS = {
    "models": "recreation",
    "pooled_packages": "recreation",
    "policies": "trading",
    "trials": "tuning",
    "yardsticks": "yardsticks",
    "trends": "price_trend",
    **{name: name for name in ("transfers", "leaky_shuffled", "pools")},
}


def upgrade_format_1(folder: DataFolder) -> None:
    write_placeholders(folder)
    results = Results(folder)
    symbols = sorted(results.symbols())
    upgrade_imports(folder, {symbol: _changed_days(folder, symbol) for symbol in symbols})
    for symbol in symbols:
        tick_size_on = _tick_sizes(folder, symbol)
        for slot in results.slots_of_symbol(symbol):
            if manifest := _old_manifest(folder, slot):
                _upgrade_result(folder.results / str(slot), slot, manifest, tick_size_on)
    for symbol in symbols:
        write_walk_forward(folder, symbol)
    refresh_summaries(folder)


def _stored_fields(folder: DataFolder, slot: Slot) -> dict:
    """Empty for a damaged manifest, which the next run repairs."""
    try:
        return json.loads((folder.results / str(slot) / MANIFEST).read_bytes())
    except FileNotFoundError, ValueError:
        return {}


def _old_manifest(folder: DataFolder, slot: Slot) -> Manifest | None:
    fields = _stored_fields(folder, slot)
    return Manifest(**fields) if fields and "files" not in fields else None


def _changed_days(folder: DataFolder, symbol: str) -> set[dt.date]:
    changed = set()
    for slot in Results(folder).slots_of_symbol(symbol, TICKS.name):
        try:
            if _old_manifest(folder, slot) and is_treated_differently(folder.results / str(slot)):
                changed.add(slot.date)
        except OSError, ValueError:  # damaged, so there is no telling
            changed.add(slot.date)
    return changed


def _tick_sizes(folder: DataFolder, symbol: str) -> Callable[[dt.date], int]:
    """The folder's own cleaning of a day counts before a variant's."""
    slots = sorted(Results(folder).slots_of_symbol(symbol, TICKS.name), key=lambda slot: slot.settings_id, reverse=True)
    infos = ((slot.date, _stored_fields(folder, slot).get("info")) for slot in slots)
    return {date: info["tick_size"] for date, info in infos if info}.__getitem__


def _upgrade_result(path: Path, slot: Slot, old: Manifest, tick_size_on: Callable[[dt.date], int]) -> None:
    try:
        info = old.info if old.skipped else complete_result(slot.stage, path, old.info, tick_size_on)
    except OSError, ValueError, KeyError:
        return  # it is damaged: with its old manifest, `lob status` names it and the next run makes it again
    experiment = slot.stage if slot.stage.startswith("study_") else _EXPERIMENTS.get(slot.stage)
    if experiment and "mlflow" in info:
        name = " ".join(map(str, (slot.symbol, slot.date, *old.arguments.values())))
        tags = {"symbol": slot.symbol, "fold_date": slot.date, "settings_id": slot.settings_id}
        artifacts = next((name for name in ("model", "shown") if (path / name).exists()), None)
        seconds = info.get("train_seconds", 0)
        Training(experiment, name, old.key, seconds, old.arguments, tags, artifacts=artifacts).save(path)
    manifest = Manifest(old.key, old.arguments, info, old.skipped, old.set_aside).listing(path)
    write_atomically(path / MANIFEST, json.dumps(vars(manifest)))

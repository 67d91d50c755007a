"""Gathers each symbol's latest result of a study."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pandas as pd

from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Results, Slot
from lob_pipeline.store.variants import variant_label


@dataclass
class Gathered:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)  # the symbols' rows together
    pictures: list[list[bytes]] = field(default_factory=list)  # for each symbol
    sources: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)  # symbols
    other_settings: set[str] = field(default_factory=set)  # in words, those that are not lob.toml's


def gather(
    folder: DataFolder,
    study: str,
    symbols: Sequence[str],
    settings_ids: Sequence[str],
    own_preset: str,
    stale: Collection[Slot],
) -> Gathered:
    """With no `settings_ids`, under lob.toml's settings, or for a symbol that lacks those, under any."""
    gathered = Gathered()
    tables = []
    for symbol in symbols:
        found = Results(folder).of_symbol(symbol, f"study_{study}")
        wanted = [result for result in found if not settings_ids or result.slot.settings_id in settings_ids]
        if not settings_ids:
            wanted = [result for result in wanted if result.slot.settings_id == own_preset] or wanted
        if not wanted:
            continue
        result = max(wanted, key=lambda result: (result.slot.date, result.path.stat().st_mtime))
        if result.skipped:
            gathered.lacking.append(f"{symbol}: {result.skipped}.")
            continue
        if damage := Results(folder).damage(result.slot):
            gathered.lacking.append(f"{symbol}: {damage}. `lob run` repairs it.")
            continue
        table = pd.read_parquet(result.path / f"study_{study}.parquet")
        tables.append(table.assign(symbol=symbol))
        gathered.pictures.append([path.read_bytes() for path in sorted(result.path.glob("shown/*.png"))])
        gathered.stale += [symbol] if result.slot in stale else []
        split = "".join(f", split {kind.replace('_', ' ')}" for kind in table.split_kind[:1])
        settings = variant_label(folder, result.slot.settings_id)
        gathered.sources.append(f"{symbol} {result.slot.date} under {settings}{split}")
        if result.slot.settings_id != own_preset:
            gathered.other_settings.add(settings)
    if tables:
        gathered.table = pd.concat(tables, ignore_index=True)
    return gathered

"""Gathers each symbol's latest result of a study."""

from dataclasses import dataclass, field

import pandas as pd

from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.store.results import Results


@dataclass
class Gathered:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)  # the symbols' rows together
    pictures: list[bytes] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)


def gather(folder: DataFolder, study: str, settings_id: str | None) -> Gathered:
    gathered, tables = Gathered(), []
    for symbol in Imports(folder).symbols():
        found = Results(folder).of_symbol(symbol, f"study_{study}")
        wanted = [result for result in found if settings_id in (None, result.slot.settings_id)]
        if not wanted:
            continue
        result = max(wanted, key=lambda result: (result.slot.date, result.path.stat().st_mtime))
        if result.skipped:
            gathered.lacking.append(f"{symbol}: {result.skipped}.")
            continue
        table = pd.read_parquet(result.path / f"study_{study}.parquet")
        tables.append(table.assign(symbol=symbol))
        gathered.pictures += [path.read_bytes() for path in sorted(result.path.glob("shown/*.png"))]
        split = "".join(f", split {kind.replace('_', ' ')}" for kind in table.split_kind[:1])
        gathered.sources.append(f"{symbol} {result.slot.date} ({result.slot.settings_id}{split})")
    if tables:
        gathered.table = pd.concat(tables, ignore_index=True)
    return gathered

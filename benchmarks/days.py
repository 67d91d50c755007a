"""The days that are measured on: simulated ones, and real ones where LOB_TEST_DATA names them."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import py7zr

from lob_pipeline.configuration import Configuration
from lob_pipeline.market.simulator import simulate
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result, Results

_REAL = ("INTC", "ORCL", "MSFT")


@dataclass(frozen=True)
class Day:
    name: str
    folder: DataFolder

    def result(self, stage: str) -> Result:
        (symbol,) = self.folder.imported.glob("*/")
        return next(Results(self.folder).of_symbol(symbol.name, stage))


def ingest(folder: DataFolder, source: Path) -> None:
    """All that `lob ingest` does, short of recording it in Dagster."""
    with Pipeline(folder, Configuration()) as pipeline:
        pipeline.import_files([source])
        pipeline.settle(pipeline.imports.symbols())


def days(scratch: Path) -> Iterator[Day]:
    """One at a time, since the large one is over a gigabyte of text."""
    archives = sorted(Path(os.environ.get("LOB_TEST_DATA", scratch)).glob("days/*"))
    real = {path.name[:4]: path for path in archives if path.name.startswith(_REAL)}
    for name, source in (real | {"simulated, 0.4M rows": 400_000, "simulated, 4M rows": 4_000_000}).items():
        folder = DataFolder.open(scratch / "day")
        if isinstance(source, int):
            next(simulate("BENCH", 1, rows=source)).write(folder.raw)
        else:
            with (py7zr.SevenZipFile if source.suffix == ".7z" else zipfile.ZipFile)(source) as archive:
                archive.extractall(folder.raw)
        ingest(folder, folder.raw)
        yield Day(name, folder)
        shutil.rmtree(folder.root)

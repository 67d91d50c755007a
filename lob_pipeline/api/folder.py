"""Reading a data folder from Python."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from lob_pipeline.configuration import Configuration, Flat
from lob_pipeline.market.symbols import chosen_symbols
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.reading import reading_pipeline
from lob_pipeline.store.views.querying import query_frame
from lob_pipeline.upgrade.opening import open_folder

if TYPE_CHECKING:
    import pandas as pd


Data = Path | str | None  # the data folder; by default $LOB_DATA_DIR, and then ./data


def query(sql: str, parameters: object = None, *, data: Data = None) -> "pd.DataFrame":
    """A read-only query of the views. `parameters` fill its `?` or `$name` marks."""
    return query_frame(open_folder(data, create=False), sql, parameters)


@contextlib.contextmanager
def opened(symbol: str, preset: str | None, settings: Flat | None, data: Data) -> Iterator[tuple[Pipeline, str]]:
    folder = open_folder(data, create=False)
    with reading_pipeline(folder, Configuration.load(folder.settings_file, preset, settings)) as pipeline:
        yield pipeline, chosen_symbols([symbol], pipeline.plans.symbols())[0]

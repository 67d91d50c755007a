"""A pipeline for calls that only read. Whatever they lack is computed in a temporary folder."""

import functools
import tempfile
from pathlib import Path

from lob_pipeline.configuration import Configuration
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.store.folder import DataFolder


@functools.cache
def _scratch(folder: DataFolder) -> tempfile.TemporaryDirectory:
    """It lasts as long as the process, so that a notebook's next call finds the work done."""
    return tempfile.TemporaryDirectory(prefix="lob-")


def reading_pipeline(folder: DataFolder, configuration: Configuration) -> Pipeline:
    overlay = DataFolder(Path(_scratch(folder).name), base=folder)
    return Pipeline(overlay, configuration.local)  # a cluster cannot see it

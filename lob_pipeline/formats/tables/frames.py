"""A pandas or Arrow table as a Parquet file, so that it is read as any other table is."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.errors import LobError


def as_file(table: Any, target: Path) -> Path:
    """A path is returned as it is."""
    if isinstance(table, str | Path):
        return Path(table).expanduser()
    if isinstance(table, pd.DataFrame):
        table = _as_arrow(table)
    if not isinstance(table, pa.Table):
        raise LobError(f"{target}: it is a {type(table).__name__}. Give a pandas or Arrow table, or a file's path.")
    pq.write_table(table, target)
    return target


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    # A column of Python objects may mix types, which Arrow cannot hold.
    columns = [column.astype("string") if column.dtype == object else column for _, column in frame.items()]
    return pa.table([pa.array(column) for column in columns], names=list(map(str, frame.columns)))

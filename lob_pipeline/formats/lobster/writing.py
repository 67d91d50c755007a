"""Writes a day as a pair of LOBSTER files."""

import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lob_pipeline.formats.lobster.names import REGULAR_HOURS, Hours, Kind, file_name
from lob_pipeline.market.clock import SECOND


def write_pair(
    folder: Path,
    symbol: str,
    date: dt.date,
    messages: np.ndarray,
    book: np.ndarray,
    suffix: str = "",
    hours: Hours = REGULAR_HOURS,
) -> list[Path]:
    """Write integer rows of MESSAGE_COLUMNS and of `book_columns` as LOBSTER would."""
    seconds, nanoseconds = (pa.array(part).cast(pa.string()) for part in np.divmod(messages[:, 0], SECOND))
    time = pc.binary_join_element_wise(seconds, pc.utf8_lpad(nanoseconds, 9, "0"), ".")
    files: dict[Kind, list[np.ndarray]] = {"message": [time, *messages.T[1:]], "orderbook": list(book.T)}
    options = pa.csv.WriteOptions(include_header=False, quoting_style="none")
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for kind, columns in files.items():
        path = folder / file_name(symbol, date, hours, kind, book.shape[1] // 4, suffix)
        unfinished = path.with_suffix(".part")
        pa.csv.write_csv(pa.table(columns, names=[""] * len(columns)), unfinished, options)
        paths.append(unfinished.replace(path))
    return paths

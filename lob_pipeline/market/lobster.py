"""The LOBSTER format: its columns and codes, and writing a pair of files."""

import datetime as dt
import enum
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lob_pipeline.market.calendar import SECOND
from lob_pipeline.market.names import Kind, file_name

PRICE_UNITS = 10_000  # per dollar
CENT = 100
LOT = 100  # shares in a round lot, the unit in which the LOBRM paper states volumes
EMPTY_PRICE = 9_999_999_999  # negative on the bid side
TICK_LEVELS = 10  # the most that are kept
SIDES = ("ask", "bid")
MESSAGE_COLUMNS = ("time_ns", "type", "order_id", "size", "price", "direction")


class Event(enum.IntEnum):
    ADD = 1
    CANCEL = 2
    DELETE = 3
    EXECUTION = 4
    HIDDEN_EXECUTION = 5
    CROSS = 6
    HALT = 7


TRADING_RESUMES = 1  # a halt message's price; -1 halts, and 0 resumes quoting only


def book_columns(levels: int) -> list[str]:
    return [
        f"{side}_{field}_{level}" for level in range(1, levels + 1) for side in SIDES for field in ("price", "size")
    ]


def write_pair(
    folder: Path, symbol: str, date: dt.date, messages: np.ndarray, book: np.ndarray, suffix: str = ""
) -> list[Path]:
    """Write integer rows of MESSAGE_COLUMNS and of `book_columns` as LOBSTER would."""
    seconds, nanoseconds = (pa.array(part).cast(pa.string()) for part in np.divmod(messages[:, 0], SECOND))
    time = pc.binary_join_element_wise(seconds, pc.utf8_lpad(nanoseconds, 9, "0"), ".")
    files: dict[Kind, list[np.ndarray]] = {"message": [time, *messages.T[1:]], "orderbook": list(book.T)}
    options = pa.csv.WriteOptions(include_header=False, quoting_style="none")
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for kind, columns in files.items():
        path = folder / file_name(symbol, date, kind, book.shape[1] // 4, suffix)
        unfinished = path.with_suffix(".part")
        pa.csv.write_csv(pa.table(columns, names=[""] * len(columns)), unfinished, options)
        paths.append(unfinished.replace(path))
    return paths

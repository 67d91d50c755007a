"""What a pair of files must pass before it may take the place of another."""

import collections
import datetime as dt
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq

from lob_pipeline.market.cleaning import KEPT_MESSAGE_COLUMNS, Cleaner
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.settings.market import MarketSettings
from lob_pipeline.store.imports.records import Delivered, File, Pair

Parquet = Callable[[File], Path]


def check_rows_agree(pair: Pair, date: dt.date, parquet: Parquet) -> None:
    """Raises if the book does not follow the messages. Other faults of cleaning depend on the settings."""
    messages = pq.ParquetFile(parquet(pair.message)).read(KEPT_MESSAGE_COLUMNS)
    try:
        cleaner = Cleaner(messages, date, MarketSettings())
        collections.deque(cleaner.ticks(pq.ParquetFile(parquet(pair.book)).iter_batches()), maxlen=0)
    except DataError as error:
        if error.fault == Fault.ROWS_DISAGREE:
            raise DataError(f"{pair.book}: {error}", error.fault) from None


def is_start_of(pair: Pair, whole: Pair, parquet: Parquet) -> bool:
    """Whether both files are those of `whole`, cut off at the same row."""
    if pair.message.rows >= whole.message.rows or pair.book.levels > whole.book.levels:
        return False
    start, messages = (pq.ParquetFile(parquet(each.message)).read(KEPT_MESSAGE_COLUMNS) for each in (pair, whole))
    return start.equals(messages.slice(0, len(start)))


def cut_short(file: Delivered, rows: int, rows_before: int) -> DataError:
    return DataError(
        f"{file} has only the first {rows:,} of the {rows_before:,} rows that were imported before, so it is cut "
        "short. Download it again; or, if it is meant, run `lob ingest --replace`."
    )

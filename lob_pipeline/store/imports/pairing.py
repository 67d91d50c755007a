"""Which of the files imported for one symbol and day make up that day."""

import collections
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from lob_pipeline.formats.lobster.names import pair_name
from lob_pipeline.market.clock import MINUTE
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.schema import TICK_LEVELS, Event, book_columns
from lob_pipeline.store.imports.records import Delivered, File, Pair


class Conflict(DataError):
    """Each side is a pair of files, or one piece."""

    def __init__(self, first: Sequence[Delivered], second: Sequence[Delivered]) -> None:
        remedy = "Remove the wrong one."
        if archived := [side[-1] for side in (first, second) if any(file.archived for file in side)]:
            remedy = f"To keep the import of {archived[0]}, remove the other; else run `lob ingest --replace`."
        super().__init__(f"{first[-1]} and {second[-1]} give different data for one day. {remedy}", Fault.CONFLICT)
        self.sides = (first, second)


def choose_pair(pairs: Sequence[Pair], parquet: Callable[[File], Path]) -> Pair:
    """Identical pairs count once. Of others that agree, the deeper (to ten levels) wins, then the longer."""
    distinct = list({pair.content: pair for pair in reversed(pairs)}.values())
    if len(distinct) == 1:
        return distinct[0]
    trades = {pair: _executions(pair, parquet) for pair in distinct}
    best, *others = sorted(
        distinct,
        key=lambda pair: (
            min(pair.book.levels, TICK_LEVELS),
            len(trades[pair]),
            pair.book.levels,
            pair.book.rows,
        ),
        reverse=True,
    )
    for other in others:
        same_request = other.book.levels == best.book.levels and _hours(other, parquet) == _hours(best, parquet)
        if (same_request and other.book.is_joined == best.book.is_joined) or not _agree(trades[best], trades[other]):
            raise Conflict(best, other)
    return best


def pair_up(files: Sequence[File]) -> tuple[list[Pair], list[DataError]]:
    faults = [DataError(f"{file}: {file.error}", Fault(file.fault or Fault.UNREADABLE)) for file in files if file.error]
    by_name: dict[str, dict[str, File]] = collections.defaultdict(dict)
    for file in files:
        by_name[pair_name(str(file))][file.kind] = file
    groups = [group for group in by_name.values() if len(group) == 2]
    # A browser's " (1)" or an archive for each file leaves names that differ.
    strays = {
        (file.kind, file.digest): file for group in by_name.values() if len(group) == 1 for file in group.values()
    }
    if sorted(kind for kind, _ in strays) == ["message", "orderbook"]:
        groups.append({file.kind: file for file in strays.values()})
    else:
        partner = {"message": "orderbook", "orderbook": "message"}
        faults += [
            DataError(f"{file}: its {partner[file.kind]} file is missing. Put it beside this one.")
            for file in strays.values()
        ]
    pairs = []
    for message, book in ((group["message"], group["orderbook"]) for group in groups):
        if message.error or book.error:
            continue
        if message.rows == book.rows:
            pairs.append(Pair(message, book))
        else:
            cause = f"{message} has {message.rows:,} rows but {book} has {book.rows:,}"
            remedy = "one is cut short or they are not a pair. Download them again."
            faults.append(DataError(f"{cause}; {remedy}", Fault.ROWS_DISAGREE))
    return pairs, faults


def _hours(pair: Pair, parquet: Callable[[File], Path]) -> list[int]:
    """The first and last message's minute."""
    time_ns = pq.ParquetFile(parquet(pair.message)).read(["time_ns"])["time_ns"].to_numpy()
    return (time_ns[[0, -1]] // MINUTE).tolist()


def _executions(pair: Pair, parquet: Callable[[File], Path]) -> np.ndarray:
    """Time, size, price and best quotes of each visible execution: what files of any depth share."""
    messages = pq.ParquetFile(parquet(pair.message)).read(["time_ns", "size", "price", "type"])
    top = pq.ParquetFile(parquet(pair.book)).read(book_columns(1))
    executed = messages["type"].to_numpy() == Event.EXECUTION
    return np.stack([column.to_numpy()[executed] for column in (*messages.columns, *top.columns)], axis=1)


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    if not len(first) or not len(second):
        return True
    start, end = max(first[0, 0], second[0, 0]), min(first[-1, 0], second[-1, 0])
    shared = [rows[(rows[:, 0] > start) & (rows[:, 0] < end)] for rows in (first, second)]
    return np.array_equal(*shared)

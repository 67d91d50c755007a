"""Batches of a fixed size, since Arrow and DuckDB end their own at each megabyte of CSV."""

from collections.abc import Iterable, Iterator

import pyarrow as pa


def in_batches(parts: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """The same rows. All batches but the last have exactly `rows` of them."""
    waiting: list[pa.RecordBatch] = []
    room = rows
    for part in parts:
        while len(part) >= room:
            yield _joined([*waiting, part.slice(0, room)])
            part = part.slice(room)
            waiting = []
            room = rows
        if len(part):
            waiting.append(part)
            room -= len(part)
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[pa.RecordBatch]) -> pa.RecordBatch:
    return parts[0] if len(parts) == 1 else pa.concat_batches(parts)

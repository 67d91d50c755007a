"""Sorts a file's records into one stream for each book, that is, for each instrument of each publisher."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lob_pipeline.formats.databento.records import (
    ADD,
    END_OF_EVENT,
    SNAPSHOT,
    TOP_OF_BOOK,
    as_bytes,
    has_flag,
    joined,
)
from lob_pipeline.market.clock import DAY, MINUTE, SECOND

_MOST_HELD = 1 << 20  # records; it matters only if a feed never marks the end of an event
_SNAPSHOT_SPAN_NS = SECOND  # snapshot records that are further apart belong to different snapshots
_MOST_BEFORE_FIRST_ADD = 1000  # records; a publisher of trades alone never has one
_LONGEST_DELAY_NS = MINUTE
_LATEST_NS = 2**63 - 1  # Databento's mark for a missing time lies beyond it


@dataclass(frozen=True)
class Stretch:
    """Whole events of one book, in order."""

    records: np.ndarray
    time_ns: np.ndarray
    ends_event: np.ndarray
    is_top_only: bool  # the venue publishes only its best quotes, whatever the schema


class Stream:
    """Holds back a book's latest event, since the next block of the file may have more of it."""

    def __init__(self) -> None:
        self._held: np.ndarray | None = None
        self._latest_ns = 0
        self._is_top_only: bool | None = None

    def extend(self, records: np.ndarray, is_last: bool = False) -> Stretch | None:
        records = joined([records] if self._held is None else [self._held, records])
        time_ns = np.maximum.accumulate(np.maximum(event_times(records), self._latest_ns))
        ends_event = _ends_event(records, time_ns)
        ends_event[-1:] = is_last or (len(records) > _MOST_HELD and not ends_event[:-1].any())
        ready = len(records) - int(ends_event[::-1].argmax()) if ends_event.any() else 0
        if self._is_top_only is None:
            # A day keeps the depth of its first rows, and the first add is what shows a feed's depth.
            if not is_last and len(records) < _MOST_BEFORE_FIRST_ADD and ADD not in records["action"]:
                ready = 0
            elif ready:
                self._is_top_only = bool(has_flag(records, TOP_OF_BOOK).any())
        self._held = joined([records[ready:]])
        if not ready:
            return None
        self._latest_ns = int(time_ns[ready - 1])
        return Stretch(records[:ready], time_ns[:ready], ends_event[:ready], bool(self._is_top_only))

    def finish(self) -> Stretch | None:
        return None if self._held is None else self.extend(self._held[:0], is_last=True)


def _ends_event(records: np.ndarray, time_ns: np.ndarray) -> np.ndarray:
    """Neither flag is enough alone: Nasdaq's trade, fill and cancel can each be marked as last, and a snapshot never.

    So an event also needs a later time after it, and a snapshot ends where its records do.
    """
    ends = has_flag(records, END_OF_EVENT)
    pause_ns = np.diff(time_ns)
    ends[:-1] &= pause_ns > 0
    if (in_snapshot := has_flag(records, SNAPSHOT)).any():
        is_edge = (in_snapshot[:-1] != in_snapshot[1:]) | (pause_ns > _SNAPSHOT_SPAN_NS)
        np.copyto(ends[:-1], is_edge, where=in_snapshot[:-1] | in_snapshot[1:])
    return ends


def has_time(records: np.ndarray) -> np.ndarray:
    return (records["ts_recv"] > 0) & (records["ts_recv"] <= _LATEST_NS)


def event_times(records: np.ndarray) -> np.ndarray:
    """The venue's own time, or Databento's time of receipt where that says nothing about when the book changed.

    A snapshot's orders carry the times at which they were placed, perhaps days before.
    """
    at_venue = records["ts_event"].astype(np.int64)
    received = records["ts_recv"].astype(np.int64)
    is_off = has_flag(records, SNAPSHOT) | (np.abs(received - at_venue) > _LONGEST_DELAY_NS)
    return np.where(is_off, received, at_venue)


def by_day(records: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Consecutive records with the same UTC day of receipt, which is the day that symbols are mapped by."""
    if not len(records):
        return
    days = records["ts_recv"] // DAY
    starts = np.flatnonzero(days[1:] != days[:-1]) + 1
    yield from zip(days[np.append(0, starts)].tolist(), np.split(records, starts), strict=True)


def by_book(records: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """The publisher, the instrument and the records of each book."""
    books = records["instrument_id"].astype(np.int64) << 16 | records["publisher_id"]
    parts = [records]
    if (books != books[0]).any():
        order = np.argsort(books, kind="stable")
        starts = np.flatnonzero(np.diff(books[order])) + 1
        parts = np.split(as_bytes(records)[order].view(records.dtype), starts)
    for part in parts:
        yield int(part["publisher_id"][0]), int(part["instrument_id"][0]), part

"""Streams one LOBSTER CSV file into uncleaned Parquet, in bounded memory."""

import collections
import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from lob_pipeline.formats.lobster.cells import USE_ORIGINAL, RowError
from lob_pipeline.formats.lobster.names import Kind
from lob_pipeline.formats.lobster.parsing import MAX_LINE_BYTES, Layout, parse_block, read_layout
from lob_pipeline.formats.memory import empty_bytes
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.parquet import BatchWriter

BLOCK_BYTES = 4 << 20
MAX_ROWS = 100_000_000
MAX_FILE_BYTES = 200_000_000_000
_BLOCKS_IN_FLIGHT = 2
_PARSERS = ThreadPoolExecutor(os.cpu_count())


@dataclass(frozen=True)
class Content:
    """What a file holds.

    The digest is of the imported numbers, so it survives a change of delimiter or line end. The keys of stored results
    derive from it: computing it another way would make every data folder stale.
    """

    digest: str
    rows: int
    levels: int


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError(f"it unpacks to more than the limit of {MAX_FILE_BYTES // 10**9} GB. Request fewer levels.")


class Converter:
    """Takes a file's bytes in order through `write`, parses blocks of them on threads, then `finish`es."""

    def __init__(self, kind: Kind, target: Path) -> None:
        self._kind = kind
        self._target = target
        self._block = memoryview(b"")
        self._filled = 0  # bytes of `_block`
        self._layout: Layout | None = None
        self._writer: BatchWriter | None = None
        self._parsing: collections.deque[Future[pa.Table]] = collections.deque()
        self._hashes: dict[str, xxhash.xxh3_128] = collections.defaultdict(xxhash.xxh3_128)
        self._rows = self._bytes = self._last_time = 0

    def write(self, data: bytes) -> None:
        self._bytes += len(data)
        check_size(self._bytes)
        rest = memoryview(data)
        while rest:
            if self._filled == len(self._block):
                self._start_block()
            count = min(len(rest), len(self._block) - self._filled)
            self._block[self._filled : self._filled + count] = rest[:count]
            self._filled += count
            rest = rest[count:]

    def finish(self) -> Content:
        self._submit(self._block[: self._filled])
        while self._parsing:
            self._store_next()
        self.close()
        assert self._layout is not None
        digest = xxhash.xxh3_128(b"".join(column.digest() for column in self._hashes.values()))
        return Content(digest.hexdigest(), self._rows, self._layout.levels)

    def close(self) -> None:
        self._block = memoryview(b"")  # an archive's converters all live until its end
        if self._writer is not None:
            self._writer.close()

    def _start_block(self) -> None:
        """The whole lines of the full block go to be parsed, and the new one starts with what is left."""
        tail = bytes(self._block[-MAX_LINE_BYTES:])
        unfinished = tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :]
        if len(unfinished) == MAX_LINE_BYTES:
            raise DataError(f"it has a line longer than any LOBSTER row. {USE_ORIGINAL}")
        if self._block:
            self._submit(self._block[: len(self._block) - len(unfinished)])
        self._block = empty_bytes(BLOCK_BYTES)
        self._filled = len(unfinished)
        self._block[: self._filled] = unfinished

    def _submit(self, lines: memoryview) -> None:
        start = 0
        if self._layout is None:
            self._layout, start = read_layout(bytes(lines[:MAX_LINE_BYTES]), self._kind)
            self._writer = BatchWriter(self._target, self._layout.schema)
        self._parsing.append(_PARSERS.submit(parse_block, lines[start:], self._layout))
        if len(self._parsing) > _BLOCKS_IN_FLIGHT:
            self._store_next()

    def _store_next(self) -> None:
        try:
            table = self._parsing.popleft().result()
            if self._kind == "message":
                self._check_order(table["time_ns"].to_numpy())
        except RowError as error:
            raise DataError(f"row {self._rows + error.row + 1}: {error}", error.fault) from None
        self._rows += len(table)
        if self._rows > MAX_ROWS:
            raise DataError(f"it has more than the limit of {MAX_ROWS:,} rows. Request fewer levels or hours.")
        for name, column in zip(table.column_names, table.columns, strict=True):
            self._hashes[name].update(column.to_numpy())
        assert self._writer is not None
        self._writer.write(table)

    def _check_order(self, time_ns: np.ndarray) -> None:
        backwards = np.flatnonzero(np.diff(time_ns, prepend=self._last_time) < 0)
        if len(backwards):
            raise RowError(
                int(backwards[0]), "time runs backwards, as if the file was re-sorted", fault=Fault.TIME_BACKWARDS
            )
        self._last_time = int(time_ns.max(initial=self._last_time))

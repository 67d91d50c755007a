"""The two row-aligned Parquet files of a day or a piece of one, events and book. Each is named by its digest."""

import collections
import contextlib
import itertools
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from lob_pipeline.formats.days.blocks import Block, Decimals, concatenate
from lob_pipeline.market.parquet import BatchWriter
from lob_pipeline.market.schema import DayFormat

BLOCK_ROWS = 65_536
_FEWEST_GROUP_ROWS = 16_384  # small row groups are slow to write and to read


@dataclass(frozen=True)
class Stored:
    events: str
    book: str | None  # trades alone have none
    rows: int
    levels: int
    first_ns: int
    last_ns: int

    @property
    def digests(self) -> list[str]:
        return [self.events, self.book] if self.book else [self.events]


def path_of(folder: Path, digest: str) -> Path:
    return folder / f"{digest}.parquet"


class _HashingWriter(BatchWriter):
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._path = folder / f"{uuid.uuid4().hex}.part"
        self._schema = pa.schema([pa.field(name, pa.int64(), nullable=False) for name in names])
        self._hashes: dict[str, xxhash.xxh3_128] = collections.defaultdict(xxhash.xxh3_128)
        super().__init__(self._path, self._schema)

    def add(self, block: Block) -> None:
        columns = [np.ascontiguousarray(block[name], np.int64) for name in self._schema.names]
        for name, values in zip(self._schema.names, columns, strict=True):
            self._hashes[name].update(values)
        self.write(pa.Table.from_arrays(columns, schema=self._schema))

    def finish(self, metadata: dict[bytes, bytes]) -> str:
        """Returns the digest, which covers the metadata too."""
        self._thread.submit(self._writer.add_key_value_metadata, metadata).result()
        self.close()
        parts = [*(column.digest() for column in self._hashes.values()), *metadata.values()]
        digest = xxhash.xxh3_128(b"".join(parts)).hexdigest()
        self._path.replace(path_of(self._path.parent, digest))
        return digest


class DayWriter:
    """Takes blocks that have the columns and decimals of the first."""

    def __init__(self, folder: Path, first: Block) -> None:
        self.decimals = first.decimals
        self._levels = len(first.book_names) // 4
        self._writers = [_HashingWriter(folder, names) for names in (first.event_names, first.book_names) if names]
        self._waiting: list[Block] = []
        self._rows = 0
        self._first_ns = int(first["time_ns"][0])
        self._last_ns = self._first_ns
        self.write(first)

    def write(self, block: Block) -> None:
        self._waiting.append(block)
        self._rows += len(block)
        self._last_ns = int(block["time_ns"][-1])
        if sum(map(len, self._waiting)) >= _FEWEST_GROUP_ROWS:
            self._flush()

    def finish(self, day_format: DayFormat) -> Stored:
        """The decimals of `day_format` are replaced by those of the blocks."""
        self._flush()
        metadata = replace(day_format, price_decimals=self.decimals.price, size_decimals=self.decimals.size)
        events = self._writers[0].finish(metadata.to_metadata())
        book = self._writers[1].finish({}) if self._levels else None
        return Stored(events, book, self._rows, self._levels, self._first_ns, self._last_ns)

    def close(self) -> None:
        for writer in self._writers:
            writer.close()

    def _flush(self) -> None:
        if self._waiting:
            block = concatenate(self._waiting)
            self._waiting = []
            for writer in self._writers:
                writer.add(block)


def write_day(folder: Path, blocks: Iterable[Block], day_format: DayFormat) -> Stored:
    rest = filter(len, blocks)
    with contextlib.closing(DayWriter(folder, next(rest))) as writer:
        for block in rest:
            writer.write(block)
        return writer.finish(day_format)


def read_format(folder: Path, events: str) -> DayFormat:
    return DayFormat.from_metadata(pq.read_metadata(path_of(folder, events)).metadata)


def read_decimals(folder: Path, stored: Stored) -> Decimals:
    day_format = read_format(folder, stored.events)
    return Decimals(day_format.price_decimals, day_format.size_decimals)


def read_blocks(folder: Path, stored: Stored, names: Sequence[str] | None = None) -> Iterator[Block]:
    """All columns, or those of `names` that it has."""
    decimals = read_decimals(folder, stored)
    files = [pq.ParquetFile(path_of(folder, digest)) for digest in stored.digests]
    for group in range(files[0].num_row_groups):
        tables = (file.read_row_group(group, names) for file in files)
        columns = itertools.chain.from_iterable(zip(each.column_names, each.columns, strict=True) for each in tables)
        yield Block({name: column.to_numpy() for name, column in columns}, decimals)

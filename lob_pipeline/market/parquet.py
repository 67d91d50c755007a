"""Parquet for tables with a row for each event of a day, which are too large to hold whole."""

import collections
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_BATCHES_WAITING = 2


def row_groups(file: pq.ParquetFile, rows: range) -> tuple[list[int], int]:
    """The row groups that hold `rows`, and the row at which they start."""
    sizes = np.array([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
    starts = sizes.cumsum() - sizes
    groups = np.flatnonzero((starts < rows.stop) & (starts + sizes > rows.start))
    return groups.tolist(), int(starts[groups].min(initial=rows.start))


class BatchWriter:
    """Encodes on a thread of its own, while the caller prepares the next batch."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        # Neighbouring book rows repeat each other, so plain LZ4 is as small as dictionaries and twice as fast.
        self._writer = pq.ParquetWriter(
            path,
            schema,
            compression="lz4",
            use_dictionary=False,
            write_statistics=[name for name in schema.names if name == "time_ns"],
            write_batch_size=16384,
        )
        self._thread = ThreadPoolExecutor(1)
        self._waiting: collections.deque[Future[None]] = collections.deque()

    def write(self, rows: pa.Table | pa.RecordBatch) -> None:
        self._waiting.append(self._thread.submit(self._writer.write, rows))
        if len(self._waiting) > _BATCHES_WAITING:
            self._waiting.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self._writer.close()
        while self._waiting:
            self._waiting.popleft().result()

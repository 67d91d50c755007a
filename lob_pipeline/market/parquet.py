"""Parquet for tick-sized tables, written a batch at a time."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def tick_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Neighbouring book rows repeat each other, so plain LZ4 is as small as dictionaries and twice as fast.
    return pq.ParquetWriter(
        path,
        schema,
        compression="lz4",
        use_dictionary=False,
        write_statistics=[name for name in schema.names if name == "time_ns"],
        write_batch_size=16384,
    )

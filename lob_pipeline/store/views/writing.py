"""Writing rows into a result, with exactly the columns that its table declares."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.store.views.columns import TIME, Column, Table

ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "FLOAT": pa.float32(),
    "VARCHAR": pa.string(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
}
_SEQUENCES = (list, np.ndarray, pa.Array, pa.ChunkedArray)


def _arrow_type(column: Column, pieces: Iterable[Mapping[str, Any]]) -> pa.DataType:
    if column.is_size and any(pa.types.is_floating(pa.array(piece[column.name][:1]).type) for piece in pieces):
        return pa.float64()
    return ARROW_TYPES[column.type]


def _with_nulls(value: Any) -> Any:
    """In an array, NaN or a mask stands for null."""
    return pa.array(value, from_pandas=True) if isinstance(value, np.ndarray) else value


def arrow_table(table: Table, pieces: Iterable[Mapping[str, Any]]) -> pa.Table:
    """Each piece is a row, or a block of rows in which a single value is repeated down its column."""
    pieces = list(pieces)
    schema = pa.schema([(column.name, _arrow_type(column, pieces)) for column in table.stored_columns])
    optional = {column.name for column in table.columns if column.is_optional}
    tables, rows = [schema.empty_table()], []
    for piece in pieces:
        values = {name: _with_nulls(piece.get(name)) if name in optional else piece[name] for name in schema.names}
        length = next((len(value) for value in values.values() if isinstance(value, _SEQUENCES)), None)
        if length is None:
            rows.append(values)
            continue
        columns = [
            value if isinstance(value, _SEQUENCES) else pa.repeat(pa.scalar(value, field.type), length)
            for value, field in zip(values.values(), schema, strict=True)
        ]
        tables.append(pa.table(columns, schema=schema))
    tables.append(pa.Table.from_pylist(rows, schema))
    return pa.concat_tables(tables)


def write_table(folder: Path, table: Table, pieces: Iterable[Mapping[str, Any]]) -> None:
    rows = arrow_table(table, pieces)
    # Times and real numbers hardly ever repeat, so a dictionary would only add to them.
    encodings = {column.name: "BYTE_STREAM_SPLIT" for column in table.columns if column.type == "DOUBLE"}
    encodings |= {column.name: "DELTA_BINARY_PACKED" for column in table.columns if column == TIME}
    pq.write_table(
        rows,
        folder / f"{table.name}.parquet",
        compression="zstd",
        use_dictionary=[name for name in rows.column_names if name not in encodings],
        column_encoding=encodings,
    )

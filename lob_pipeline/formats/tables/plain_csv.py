"""The quick way through a CSV file that needs no layout: Arrow reads its numbers, several times as fast as DuckDB.

It makes no judgements. At anything irregular it gives up, and DuckDB, which can name the row and the cause, goes on.
"""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lob_pipeline.formats.tables import cells
from lob_pipeline.formats.tables.batching import in_batches
from lob_pipeline.formats.tables.header import Header, open_bytes

_MISSING = [*cells.MISSING, *map(str.lower, cells.MISSING)]


class Irregular(Exception):
    """The next batch is not plain. Those before it were."""


def plain_batches(path: Path, header: Header, numbers: Collection[str], rows: int) -> Iterator[pa.RecordBatch]:
    """The columns `numbers` as floats that are not infinite, and the others as text. Raises `Irregular`."""
    if header.lines_before or header.has_decimal_commas or header.mixes_line_ends:
        raise Irregular
    batches = _read(path, header, numbers, rows)
    with ThreadPoolExecutor(1) as thread:  # it reads a batch while the caller works on the one before
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            if not all(map(_is_plain, batch.columns)):
                raise Irregular
            yield batch


def _read(path: Path, header: Header, numbers: Collection[str], rows: int) -> Iterator[pa.RecordBatch]:
    types = {name: pa.float64() if name in numbers else pa.string() for name in header.names}
    try:
        reader = pa.csv.open_csv(
            open_bytes(path),
            pa.csv.ReadOptions(column_names=header.names, skip_rows=1, use_threads=False),
            # Arrow forgives misplaced quotation marks that DuckDB does not, so any mark is left for `_is_plain`.
            pa.csv.ParseOptions(delimiter=header.delimiter, quote_char=False),
            pa.csv.ConvertOptions(column_types=types, null_values=_MISSING),
        )
        yield from in_batches(reader, rows)
    except pa.ArrowInvalid, OSError:
        raise Irregular from None


def _is_plain(column: pa.Array) -> bool:
    return not (pc.match_substring(column, '"') if column.type == pa.string() else pc.is_inf(column)).true_count

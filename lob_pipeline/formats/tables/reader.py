"""Streams a table through its layouts, as neutral rows."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lob_pipeline.formats.rows import SEQUENCE, Reader, Reading, Rows, Unplaced
from lob_pipeline.formats.tables import cells
from lob_pipeline.formats.tables.choosing import Layout, choose_layouts, own_layouts
from lob_pipeline.formats.tables.numbers import fixed_point, gives_one_side_a_row
from lob_pipeline.formats.tables.parsing import Parser
from lob_pipeline.formats.tables.source import Source, open_source
from lob_pipeline.formats.tables.tolerance import BadRows
from lob_pipeline.market.faults import DataError

BATCH_ROWS = 65_536
CSV_BATCH_ROWS = 16_384  # several are held at once, so 65,536 would save a tenth of the time for 200 MB more
MOST_ROWS = 20_000_000  # of one symbol and day, whose best quotes are held in memory while it is checked
UNREADABLE = "unreadable"


def read_table(path: Path, reading: Reading) -> Iterator[Rows | Unplaced]:
    with open_source(path, reading.scratch) as source:
        bad_rows = BadRows()
        layouts = choose_layouts(source, reading.layouts, reading.is_trades)
        given = 0
        if own := {name: reading.layouts[name] for layout in layouts if (name := layout.origin.own_layout)}:
            given = source.confirm_types(bad_rows)
            misfits: dict[str, str] = {}
            layouts = own_layouts(source, own, misfits)
            for name, why in misfits.items():
                raise DataError(f"formats/{name}.sql fits its first rows, but a later column holds text: {why}.")
        unplaced = bad_rows.count
        rows = 0
        for layout in layouts:
            rows += yield from _Stream(source, layout, reading, bad_rows).rows()
        malformed, cause = source.malformed_lines()
        bad_rows.add(malformed, cause)
        unplaced += malformed
        bad_rows.check(rows + unplaced)
        if unplaced:
            yield Unplaced(UNREADABLE, unplaced)
        if given > rows:
            yield Unplaced("filtered_by_the_layout", given - rows)


class _Stream:
    """The rows of one layout."""

    def __init__(self, source: Source, layout: Layout, reading: Reading, bad_rows: BadRows) -> None:
        self._parser = Parser(source, layout, reading)
        self._batch_rows = CSV_BATCH_ROWS if source.header else BATCH_ROWS
        self._layout = layout
        self._symbol = reading.symbol
        self._bad_rows = bad_rows
        self._count = 0
        self._is_one_side_a_row = False

    def rows(self) -> Generator[Rows | Unplaced, None, int]:
        """Returns how many the layout gave."""
        for batch in self._parser.batches(self._batch_rows):
            reasons = self._reasons(batch)
            self._count += len(batch)
            for reason in reasons.unique().drop_null().to_pylist():
                yield from self._dropped(batch.filter(pc.equal(reasons, reason)), reason)
            if reasons.null_count:
                yield self._kept(batch if reasons.null_count == len(batch) else batch.filter(reasons.is_null()))
        return self._count

    def _reasons(self, batch: pa.RecordBatch) -> pa.Array:
        """Why each row is left out, or null."""
        reasons = batch["dropped"] if "dropped" in batch.schema.names else pa.nulls(len(batch), pa.string())
        reasons = pc.if_else(pc.equal(reasons, ""), None, reasons)
        is_bad = pc.and_(batch["fault"].is_valid(), reasons.is_null())
        if is_bad.true_count:
            self._note_faults(batch["fault"], np.flatnonzero(is_bad.to_numpy(zero_copy_only=False)))
        found = {UNREADABLE: is_bad}
        if "price" in batch.schema.names:
            is_trade = _floats(batch["size"]) > 0
            found["no_price"] = is_trade & ~(np.abs(_floats(batch["price"])) > 0)
            if self._layout.shape.content == "trades":
                found["no_size"] = ~is_trade
        for reason, applies in found.items():
            if pc.any(applies).as_py():
                reasons = pc.coalesce(reasons, pc.if_else(applies, reason, None))
        return reasons

    def _note_faults(self, faults: pa.Array, rows: np.ndarray) -> None:
        # Only large numbers have a thousands separator, so leaving their rows out would bias the book.
        is_grouped = pc.match_substring_regex(
            faults.take(rows), rf" is '[\s\xa0]*{cells.GROUPED}[\s\xa0]*', not a number"
        )
        if is_grouped.true_count:
            row = rows[pc.index(is_grouped, True).as_py()]
            cause = f"row {self._count + row + 1}: {faults[row].as_py()}"
            raise DataError(f"{cause}; it has a thousands separator or a decimal comma. Correct it.")
        self._bad_rows.add(len(rows), f"row {self._count + rows[0] + 1}: {faults[rows[0]].as_py()}")

    def _dropped(self, batch: pa.RecordBatch, reason: str) -> Iterator[Rows | Unplaced]:
        placed = batch.filter(batch["time_ns"].is_valid())
        if len(placed) < len(batch):
            yield Unplaced(reason, len(batch) - len(placed))
        yield replace(self._labelled(placed), dropped=reason)

    def _kept(self, batch: pa.RecordBatch) -> Rows:
        shape = self._layout.shape
        floats = {field.name: _floats(batch[field.name]) for field in batch.schema if pa.types.is_floating(field.type)}
        self._is_one_side_a_row |= not self._layout.origin.is_vendors and gives_one_side_a_row(floats)
        columns, decimals = fixed_point(floats, len(batch), shape.levels, self._is_one_side_a_row)
        columns |= {name: batch[name].to_numpy() for name in (SEQUENCE, "order_id") if name in shape.columns}
        return replace(
            self._labelled(batch), columns=columns, price_decimals=decimals.price, size_decimals=decimals.size
        )

    def _labelled(self, batch: pa.RecordBatch) -> Rows:
        names = batch.schema.names
        return Rows(
            batch["symbol"] if "symbol" in names else self._symbol,
            batch["time_ns"].to_numpy(),
            content=self._layout.shape.content,
            venue=batch["venue"] if "venue" in names else "",
            is_local=self._parser.is_local,
            table=self._layout.origin,
        )


def _floats(column: pa.Array) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


TABLES = Reader(
    (".csv", ".tsv", ".txt", ".gz", ".csv.zst", ".parquet"), read_table, most_rows=MOST_ROWS, uses_layouts=True
)

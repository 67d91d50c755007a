"""Decodes the CSV export of MBO into blocks of records. The other schemas' exports are tables with SQL layouts."""

import collections
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from lob_pipeline.formats.databento.records import ADD, CANCEL, CLEAR, LAYOUTS, MODIFY, NO_PRICE, Block
from lob_pipeline.formats.rows import Reading, Unplaced
from lob_pipeline.formats.tables import cells
from lob_pipeline.formats.tables.batching import in_batches
from lob_pipeline.formats.tables.header import read_header
from lob_pipeline.formats.tables.source import open_source
from lob_pipeline.market.clock import DAY
from lob_pipeline.market.faults import DataError

BATCH_ROWS = 32_768
_USE_ORIGINAL = "A lost record would leave a wrong book, so use the file as Databento wrote it"


def _whole_number(column: str, kind: str) -> str:
    """DuckDB's own cast would take an id that a spreadsheet has rounded to 6.41278E+12."""
    return rf"CASE WHEN regexp_full_match({column}, '\s*\d+(\.0*)?\s*') THEN try_cast({column} AS {kind}) END"


def _time(column: str) -> str:
    """A missing time is 0."""
    return f"""CASE WHEN {cells.is_missing(column)} THEN 0 WHEN contains({column}, ':')
        THEN try_cast(epoch_ns({cells.cast(column, "TIMESTAMPTZ_NS")}) AS UBIGINT)
        ELSE {_whole_number(column, "UBIGINT")} END"""


def _letter(column: str) -> str:
    return f"CASE WHEN length(trim({column})) = 1 THEN least(ascii(upper(trim({column}))), 255) ELSE 0 END"


# The SQL for each field of a record. It gives NULL for a cell that cannot be read.
_FIELDS = {
    "ts_recv": _time("ts_recv"),
    "ts_event": _time("ts_event"),
    "publisher_id": _whole_number("publisher_id", "USMALLINT"),
    "instrument_id": _whole_number("instrument_id", "UINTEGER"),
    "action": _letter("action"),
    "side": _letter("side"),
    "price": f"""CASE WHEN {cells.is_missing("price")} OR try_cast(price AS DOUBLE) > 9e18 THEN {NO_PRICE}
        ELSE try_cast(databento_price(price) * 1e9 AS BIGINT) END""",
    "size": _whole_number("size", "UINTEGER"),
    "order_id": _whole_number("order_id", "UBIGINT"),
    "flags": _whole_number("flags", "UTINYINT"),
}


def is_mbo(path: Path) -> bool:
    try:
        names = {name.lower() for name in read_header(path).names}
    except DataError, OSError:
        return False  # the reader of tables says what is wrong with it
    return {"ts_event", "action", "order_id"} <= names and "bid_px_00" not in names


def blocks(path: Path, reading: Reading) -> Iterator[Block | Unplaced]:
    with open_source(path, reading.scratch) as source:
        names = {name.lower() for name in source.columns}
        if missing := [name for name in _FIELDS if name not in names]:
            raise DataError(f"it looks like Databento's MBO, but has no column {missing[0]}. Export all the columns.")
        if "symbol" not in names and not reading.symbol:
            raise DataError("it has no column symbol. Export it with Databento's option map_symbols.")
        symbol = "coalesce(upper(trim(symbol)), '')" if "symbol" in names else cells.text(reading.symbol)
        fields = ", ".join(f"{sql} AS {name}" for name, sql in _FIELDS.items())
        decoder = _Decoder()
        query = source.connection.sql(f"SELECT {fields}, {symbol} AS symbol FROM source")
        for batch in in_batches(query.to_arrow_reader(BATCH_ROWS), BATCH_ROWS):
            yield from decoder.decode(batch)
        malformed, cause = source.malformed_lines()
        if malformed:
            raise DataError(f"{cause}. {_USE_ORIGINAL}.")


class _Decoder:
    def __init__(self) -> None:
        self._rows = 0
        self._symbols: dict[int, dict[int, str]] = collections.defaultdict(dict)  # by instrument and UTC day

    def decode(self, batch: pa.RecordBatch) -> Iterator[Block | Unplaced]:
        self._refuse_lost_changes(batch)
        self._rows += len(batch)
        readable = batch.drop_null()
        if len(readable) < len(batch):
            yield Unplaced("unreadable", len(batch) - len(readable))
        records = np.zeros(len(readable), LAYOUTS["mbo"])
        for name in _FIELDS:
            records[name] = readable[name].to_numpy()
        self._note_symbols(records, readable["symbol"])
        yield Block("mbo", records, self._symbol_of)

    def _refuse_lost_changes(self, batch: pa.RecordBatch) -> None:
        """Other rows that cannot be read, such as a trade or a repeated header, are only counted."""
        changes_book = np.isin(batch["action"].to_numpy(), [ADD, CANCEL, MODIFY, CLEAR])
        for name in _FIELDS:
            is_lost = changes_book & batch[name].is_null().to_numpy(zero_copy_only=False)
            if is_lost.any():
                raise DataError(
                    f"row {self._rows + is_lost.argmax() + 1:,}: its {name} cannot be read. {_USE_ORIGINAL}."
                )

    def _note_symbols(self, records: np.ndarray, symbols: pa.Array) -> None:
        """An instrument's first row of a day names it, so a later slip in that column cannot split its book."""
        named = np.flatnonzero(symbols.to_numpy(zero_copy_only=False) != "")
        keys = (records["ts_recv"] // DAY << 32 | records["instrument_id"])[named]
        for row in named[np.unique(keys, return_index=True)[1]]:
            by_day = self._symbols[int(records["instrument_id"][row])]
            by_day.setdefault(int(records["ts_recv"][row]) // DAY, symbols[row].as_py())

    def _symbol_of(self, instrument: int, day: int) -> str:
        """On a day with no rows of it so far, an instrument keeps its latest symbol."""
        by_day = self._symbols[instrument]
        return by_day.get(day) or by_day.get(max(by_day, default=day), "")

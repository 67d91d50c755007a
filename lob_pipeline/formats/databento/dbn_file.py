"""Decodes a DBN file into blocks of records.

`databento-dbn` reads the header and supplies the record layouts. Its decoder makes a Python object of each record,
so market data is viewed in place instead. The layouts of these schemas are the same in every version of DBN.
"""

import math
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import databento_dbn as dbn
import numpy as np
import pyarrow as pa

from lob_pipeline.formats.databento.records import LAYOUTS, RECORD_TYPES, Block
from lob_pipeline.formats.databento.symbology import Symbology
from lob_pipeline.formats.rows import Unplaced
from lob_pipeline.market.faults import DataError

SUFFIXES = (".dbn", ".dbn.zst")
# About 2 MB, and whole records of any schema, so that a block seldom has to be joined to the end of the last.
BLOCK_BYTES = 54 * math.lcm(*(layout.itemsize for layout in LAYOUTS.values()))
_ZSTD_MARKS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # a frame, and the skippable frame that pzstd starts with
_PREFIX_BYTES = 8  # "DBN", the version, and the length of the rest of the header
_MOST_HEADER_BYTES = 1 << 30
_WORD = 4  # a record's first byte is its length in words
_SHORTEST_RECORD = 16
_SEND_TIME_BYTES = 8  # the live feed can append its time of sending to each record
_AGAIN = "Download it again."
_SCHEMAS = f"Request one of these schemas: {', '.join(LAYOUTS)}."


def blocks(file: pa.NativeFile) -> Iterator[Block | Unplaced]:
    """Closes the file at the end."""
    compression = "zstd" if file.read(4) in _ZSTD_MARKS else None
    file.seek(0)
    with pa.input_stream(file, compression=compression) as stream, ThreadPoolExecutor(1) as unpacker:
        decoder = _Decoder(_metadata(stream))
        rest = b""
        ahead = unpacker.submit(_read, stream, BLOCK_BYTES)
        while data := ahead.result():
            ahead = unpacker.submit(_read, stream, BLOCK_BYTES)
            rest = yield from decoder.decode(rest + data)
    if rest:
        raise DataError(f"it is cut off within record {decoder.count + 1:,}. {_AGAIN}")
    if not decoder.schema:
        raise DataError(f"it has no records of a book or of trades. {_SCHEMAS}")


def _read(stream: pa.NativeFile, size: int) -> bytes:
    try:
        return stream.read(size)
    except OSError as error:
        if error.errno:  # the disk failed, and not the decompression
            raise
        raise DataError(f"it is cut off or damaged ({error}). {_AGAIN}") from None


def _metadata(stream: pa.NativeFile) -> dbn.Metadata:
    prefix = _read(stream, _PREFIX_BYTES)
    length = int.from_bytes(prefix[4:], "little")
    if len(prefix) < _PREFIX_BYTES or not prefix.startswith(b"DBN") or length > _MOST_HEADER_BYTES:
        raise DataError(f"it does not start as a DBN file does. {_AGAIN}")
    if prefix[3] > dbn.DBN_VERSION:
        raise DataError(f"it is in version {prefix[3]} of DBN. Run `pip install --upgrade databento-dbn`.")
    try:
        return dbn.Metadata.decode(prefix + _read(stream, length), dbn.VersionUpgradePolicy.AS_IS)  # type: ignore[arg-type]
    except dbn.DBNError as error:
        raise DataError(f"its header is cut off or damaged ({error}). {_AGAIN}") from None


class _Decoder:
    def __init__(self, metadata: dbn.Metadata) -> None:
        # A recording of the live feed states no schema, and takes that of its first market record.
        self.schema = str(metadata.schema or "")
        if self.schema and self.schema not in LAYOUTS:
            raise DataError(f"its schema, {self.schema}, is not supported. {_SCHEMAS}")
        self.count = 0
        self._metadata = metadata
        self._symbology = Symbology(metadata)

    def decode(self, data: bytes) -> Generator[Block | Unplaced, None, bytes]:
        """Returns the bytes of a last record that is not complete."""
        at = 0
        while at + _SHORTEST_RECORD <= len(data) and at + data[at] * _WORD <= len(data):
            length = data[at] * _WORD
            kind = data[at + 1]
            self.schema = self.schema or next((name for name, code in RECORD_TYPES.items() if code == kind), "")
            if kind == RECORD_TYPES.get(self.schema):
                records = self._market_records(data, at, length)
                yield Block(self.schema, records, self._symbology.symbol_of)
                count = len(records)
            else:
                yield from self._other_record(data[at : at + length])
                count = 1
            self.count += count
            at += count * length
        return data[at:]

    def _market_records(self, data: bytes, at: int, length: int) -> np.ndarray:
        """All from `at` up to the first record of another type."""
        layout = LAYOUTS[self.schema]
        if length != layout.itemsize + self._metadata.ts_out * _SEND_TIME_BYTES:
            raise self._damaged()
        records = np.ndarray((len(data) - at) // length, layout, data, at, (length,))
        differs = (records["length"] != data[at]) | (records["rtype"] != data[at + 1])
        return records[: differs.argmax()] if differs.any() else records

    def _other_record(self, data: bytes) -> Iterator[Unplaced]:
        decoder = dbn.DBNDecoder(False, self._metadata.ts_out, self._metadata.version)
        try:
            (record,) = decoder.write_and_decode(data)
        except dbn.DBNError, ValueError:
            raise self._damaged() from None
        if isinstance(record, dbn.SymbolMappingMsg):
            self._symbology.announce(record)
        elif not isinstance(record, dbn.SystemMsg):
            yield Unplaced("other_schema", 1)

    def _damaged(self) -> DataError:
        return DataError(f"record {self.count + 1:,} is damaged. {_AGAIN}")

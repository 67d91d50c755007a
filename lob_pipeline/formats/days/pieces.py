"""A piece is what one file holds of one symbol-day: its book, its quotes, or its trades."""

import collections
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from lob_pipeline.formats.days import ordering
from lob_pipeline.formats.days.blocks import Block, Decimals, concatenate, is_unsigned
from lob_pipeline.formats.days.files import BLOCK_ROWS, DayWriter, Stored, read_blocks, write_day
from lob_pipeline.formats.rows import SEQUENCE, Content, Rows
from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.schema import CONSOLIDATED, DayFormat

MOST_SORTED_VALUES = 100_000_000  # rows times columns
OTHER_VENUE = "other_venue"
CHOOSE_VENUE = "Choose one with market.venue in lob.toml, or with --venue in `lob recreate`."
_MOST_JITTER_NS = 10 * SECOND
_SPILL = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


@dataclass(frozen=True)
class Piece:
    content: Content
    stored: Stored | None  # None if it is broken, or if all its rows were left out
    error: str | None = None
    fault: str | None = None
    venues: tuple[str, ...] = ()  # of its rows; or, if it has none, those that were passed over
    dropped: tuple[tuple[str, int], ...] = ()  # counts by reason
    is_partial_book: bool = False
    is_table: bool = False
    is_vendors: bool = False
    is_local: bool = False  # its times named no zone
    has_unsigned_trades: bool = False
    own_layout: str = ""
    rules: str = ""  # the `ImportRules.key` that it was read under
    source: str = ""
    stamp: tuple[int, ...] = ()  # the size and modification time that the source had
    archived: bool = False  # its source was gone already when another file of the day came

    def __str__(self) -> str:
        return self.source

    @property
    def digests(self) -> list[str]:
        return self.stored.digests if self.stored else []


def counts_in_words(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in counts)


def mixed_venues(venues: tuple[str, ...]) -> str:
    return f"mixes the venues {', '.join(venues)}. {CHOOSE_VENUE}"


class PieceWriter:
    """Takes one piece's rows as they come.

    If it `streams`, they go straight to Parquet for as long as nothing written needs to change. Other rows wait in
    a file, so that any number of pieces can be under way without memory or open files of their own.
    """

    def __init__(self, folder: Path, first: Rows, venue: str, most_rows: int, streams: bool) -> None:
        self._folder = folder
        self._wanted_venue = venue.upper()
        self._most_rows = most_rows
        self._streams = streams
        self._piece = Piece(first.content, None, is_local=first.is_local, is_table=first.table is not None)
        if first.table:
            self._piece = replace(self._piece, own_layout=first.table.own_layout, is_vendors=first.table.is_vendors)
        self._is_paired = True
        self._venues: set[str] = set()
        self._other_venues: set[str] = set()
        self._dropped: collections.Counter[str] = collections.Counter()
        self._decimals = Decimals()
        self._rows = 0
        self._last_row: Block | None = None
        self._needs_mending = False
        self._head: DayWriter | None = None
        self.last_ns: int | None = None  # the latest time among the rows that are kept
        self._spill = folder / f"{uuid.uuid4().hex}.spill"

    def add(self, block: Block, venue: str, rows: Rows) -> None:
        """`block` is this piece's share of `rows`."""
        if not self._takes(venue):
            self._other_venues.add(venue)
            self._dropped[OTHER_VENUE] += len(block)
        elif rows.dropped:
            self._dropped[rows.dropped] += len(block)
        else:
            self._venues.add(venue)
            if not self._piece.error and not self._mixes_venues:
                self._is_paired &= rows.paired
                if rows.is_partial_book:
                    self._piece = replace(self._piece, is_partial_book=True)
                try:
                    block = self._without_jitter(block)
                    self._note(block)
                    self._keep(block)
                except DataError as error:
                    self._fail(error)

    def take_over(self, earlier: PieceWriter, shift_ns: int) -> None:
        """Start with the rows of `earlier`, with `shift_ns` added to their times."""
        self._piece = earlier._piece
        self._is_paired = earlier._is_paired
        self._venues |= earlier._venues
        self._other_venues |= earlier._other_venues
        self._dropped += earlier._dropped
        for block in () if earlier._piece.error else earlier._kept_blocks():
            shifted = Block(block.columns | {"time_ns": block["time_ns"] + shift_ns}, block.decimals)
            self._note(shifted)
            self._keep(shifted)
        earlier.close()

    def finish(self) -> Piece:
        venues = tuple(sorted((self._venues or self._other_venues) - {""}))
        stored = None
        if self._mixes_venues and len(venues) == 1:  # no choice of venue would help
            self._fail(DataError(f"some of its rows have the venue {venues[0]}, and others none. Give each its venue."))
        elif self._mixes_venues:
            self._fail(DataError(f"it {mixed_venues(venues)}"))
        elif self._rows and not self._piece.error:
            try:
                stored = self._write(venues)
            except DataError as error:
                self._fail(error)
        self.close()
        return replace(self._piece, stored=stored, venues=venues, dropped=tuple(sorted(self._dropped.items())))

    def close(self) -> None:
        if self._head:
            self._head.close()
        self._spill.unlink(missing_ok=True)

    @property
    def _mixes_venues(self) -> bool:
        """Trades may, since a consolidated quote goes with those of every venue."""
        return len(self._venues) > 1 and self._piece.content != "trades"

    def _takes(self, venue: str) -> bool:
        takes_all = self._wanted_venue == CONSOLIDATED.upper() and self._piece.content == "trades"
        return takes_all or not self._wanted_venue or venue.upper() in ("", self._wanted_venue)

    def _fail(self, error: DataError) -> None:
        self._piece = replace(self._piece, error=str(error), fault=error.fault)

    def _without_jitter(self, block: Block) -> Block:
        """A vendor's rows are in the order in which they came, though the venue's times may step back a little."""
        if not self._piece.is_vendors or SEQUENCE in block.columns:
            return block
        time_ns = np.maximum.accumulate(block["time_ns"])
        if self._last_row:
            time_ns = np.maximum(time_ns, self._last_row["time_ns"])
        if (time_ns - block["time_ns"]).max() > _MOST_JITTER_NS:
            return block
        return Block(block.columns | {"time_ns": time_ns}, block.decimals)

    def _note(self, block: Block) -> None:
        self._rows += len(block)
        if self._rows > self._most_rows:
            raise DataError(f"it has more than the limit of {self._most_rows:,} rows for one symbol and day. Thin it.")
        if is_unsigned(block).any():
            self._piece = replace(self._piece, has_unsigned_trades=True)
        latest_ns = int(block["time_ns"].max())
        self.last_ns = latest_ns if self.last_ns is None else max(self.last_ns, latest_ns)
        self._decimals = block.fewest_decimals(self._decimals)
        keys = Block({name: block[name] for name in ("time_ns", SEQUENCE) if name in block.columns}, block.decimals)
        continued = concatenate([self._last_row, keys]) if self._last_row else keys
        self._last_row = keys.select(np.array([-1]))
        self._needs_mending |= not ordering.is_ordered(continued) or ordering.lacks_a_side(block)
        if self._needs_mending and self._rows * len(block.columns) > MOST_SORTED_VALUES:
            most = MOST_SORTED_VALUES // len(block.columns)
            raise DataError(
                f"its rows are out of order or give one side each, and are more than the limit of {most:,} for "
                "mending that. Sort them by time, and give both sides in every row.",
                Fault.TIME_BACKWARDS,
            )

    def _keep(self, block: Block) -> None:
        block = block.at(self._decimals)
        self._streams &= not self._needs_mending and (not self._head or self._head.decimals == self._decimals)
        if self._streams and self._head:
            self._head.write(block)
        elif self._streams:
            self._head = DayWriter(self._folder, block)
        else:
            table = pa.table(block.columns, metadata={"decimals": bytes(block.decimals)})
            with self._spill.open("ab") as file, pa.ipc.new_stream(file, table.schema, options=_SPILL) as stream:
                stream.write_table(table)

    def _write(self, venues: tuple[str, ...]) -> Stored:
        if self._head and self._streams:
            return self._head.finish(self._format(venues))
        blocks = (block.at(self._decimals) for block in self._kept_blocks())
        if self._needs_mending:
            whole = concatenate(list(blocks))
            order = ordering.in_order(whole)
            self._dropped += collections.Counter(out_of_order=len(whole) - len(order))
            whole = ordering.with_both_sides(whole.select(order))
            blocks = (whole.select(slice(start, start + BLOCK_ROWS)) for start in range(0, len(whole), BLOCK_ROWS))
        return write_day(self._folder, blocks, self._format(venues))

    def _format(self, venues: tuple[str, ...]) -> DayFormat:
        return DayFormat(
            paired=self._is_paired and not self._needs_mending,
            is_partial_book=self._piece.is_partial_book,
            venue=venues[0] if len(venues) == 1 else None,
            dropped=dict(self._dropped),
        )

    def _kept_blocks(self) -> Iterator[Block]:
        if self._head:
            yield from read_blocks(self._folder, self._head.finish(DayFormat()))
        if not self._spill.exists():
            return
        with pa.OSFile(str(self._spill)) as file:
            while file.tell() < file.size():
                table = pa.ipc.open_stream(file).read_all()
                columns = {name: table[name].to_numpy() for name in table.column_names}
                yield Block(columns, Decimals(*table.schema.metadata[b"decimals"]))

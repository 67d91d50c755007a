"""Lays pieces of one kind end to end, as when a trading day spans two files. Rows that both hold count once."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from lob_pipeline.formats.days.blocks import Block, Decimals, concatenate, finest
from lob_pipeline.formats.days.files import Stored, read_blocks, read_decimals
from lob_pipeline.formats.days.pieces import Piece
from lob_pipeline.formats.rows import SEQUENCE
from lob_pipeline.market.faults import DataError, Fault

_ALWAYS = 2**62


class Disagreement(DataError):
    def __init__(self, first: Piece, second: Piece) -> None:
        super().__init__(f"{first} and {second} give different data for one day.", Fault.CONFLICT)
        self.pieces = (first, second)


@dataclass
class _Span:
    """The rows of a piece from `start_ns` up to, but not at, `end_ns`."""

    piece: Piece
    start_ns: int = -_ALWAYS
    end_ns: int = _ALWAYS

    @property
    def stored(self) -> Stored:
        assert self.piece.stored
        return self.piece.stored


class Splice:
    """Raises `Disagreement` if two pieces differ where they overlap."""

    def __init__(self, folder: Path, pieces: Sequence[Piece]) -> None:
        self._folder = folder
        self._spans: list[_Span] = []
        spans = sorted(map(_Span, pieces), key=lambda span: (span.stored.first_ns, -span.stored.last_ns))
        self.decimals = finest(read_decimals(folder, span.stored) for span in spans)
        for span in spans:
            if not self._spans or self._continues(self._spans[-1], span):
                self._spans.append(span)
        firsts = (next(read_blocks(folder, span.stored, ["time_ns", SEQUENCE])) for span in self._spans)
        self.has_sequence = all(SEQUENCE in block.columns for block in firsts)

    @property
    def pieces(self) -> list[Piece]:
        """Those that give rows."""
        return [span.piece for span in self._spans]

    def blocks(self, decimals: Decimals, names: Sequence[str] | None = None) -> Iterator[Block]:
        for span in self._spans:
            for block in self._blocks_of(span, decimals, names):
                yield block if self.has_sequence else block.without(SEQUENCE)

    def whole(self, decimals: Decimals, names: Sequence[str] | None = None) -> Block:
        return concatenate(list(self.blocks(decimals, names)))

    def _continues(self, earlier: _Span, later: _Span) -> bool:
        """Whether `later` adds rows. If so, both are cut where they meet."""
        first_ns = later.stored.first_ns
        end_ns = earlier.stored.last_ns
        if first_ns > end_ns:
            return True
        is_longer = later.stored.last_ns > end_ns
        # A file may start or end among the rows of one timestamp, so only ends that both share are compared.
        has_same_ends = (earlier.stored.first_ns, end_ns) == (first_ns, later.stored.last_ns)
        compared = (first_ns, end_ns + 1) if has_same_ends else (first_ns + 1, min(end_ns, later.stored.last_ns))
        if not self._agree(earlier, later, *compared):
            raise Disagreement(earlier.piece, later.piece)
        if is_longer and (first_ns < end_ns or self._agree(earlier, later, end_ns, end_ns + 1)):
            earlier.end_ns = end_ns
            later.start_ns = end_ns
        return is_longer

    def _agree(self, first: _Span, second: _Span, start_ns: int, end_ns: int) -> bool:
        if first.stored == second.stored:
            return True
        digests = [self._digests(_Span(span.piece, start_ns, end_ns)) for span in (first, second)]
        return digests[0] == digests[1]

    def _digests(self, span: _Span) -> dict[str, bytes]:
        hashes: dict[str, xxhash.xxh3_128] = collections.defaultdict(xxhash.xxh3_128)
        for block in self._blocks_of(span, self.decimals):
            for name, values in block.without(SEQUENCE).columns.items():
                hashes[name].update(values)
        return {name: each.digest() for name, each in hashes.items()}

    def _blocks_of(self, span: _Span, decimals: Decimals, names: Sequence[str] | None = None) -> Iterator[Block]:
        for block in read_blocks(self._folder, span.stored, names):
            rows = slice(*np.searchsorted(block["time_ns"], [span.start_ns, span.end_ns]))
            if rows.start < rows.stop:
                yield block.select(rows).at(decimals)

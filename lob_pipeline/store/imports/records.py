"""What is known of one imported day: the files delivered for it, and which of them it is made of."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from lob_pipeline.formats.days.files import Stored
from lob_pipeline.formats.days.pieces import Piece
from lob_pipeline.market.faults import Fault


@dataclass(frozen=True)
class File:
    """A LOBSTER file, or one of the two that a day's pieces were joined into."""

    source: str
    member: str  # the path inside an archive, or "" for a file on its own
    kind: str
    digest: str | None  # of its numbers, and the name of its Parquet copy
    rows: int = 0
    levels: int = 0
    error: str | None = None
    fault: str | None = None
    archived: bool = False  # its source was gone already when another file of the day came
    is_joined: bool = False  # then `source` is that of the first piece, and `member` names the others

    def __str__(self) -> str:
        return f"{self.source} ({self.member})" if self.member else self.source

    @property
    def digests(self) -> list[str]:
        return [self.digest] if self.digest else []


Delivered = File | Piece


class Pair(NamedTuple):
    message: File
    book: File

    @property
    def content(self) -> tuple[str | None, str | None]:
        return self.message.digest, self.book.digest


class ImportedDay(NamedTuple):
    """The digests of a day's two files, or why it has none."""

    origin: str
    message: str | None
    orderbook: str | None
    error: str | None
    fault: str | None
    refused: str | None
    revision: int


@dataclass
class DayRecord:
    files: list[File] = field(default_factory=list)  # what each source held when it was last read
    held: Pair | None = None  # the last sound pair. It outlives its sources, and any broken delivery in their place
    error: str | None = None  # why the day cannot be used
    fault: str | None = None
    refused: str | None = None  # what is wrong with a delivery that `held` is used in spite of
    replaced: list[str] = field(default_factory=list)  # digests that the day no longer needs
    revision: int = 0  # raised by an upgrade that cleans the day differently, so that its results are made again
    pieces: list[Piece] = field(default_factory=list)  # as `files`, for the sources that are not LOBSTER's
    parts: list[Piece] = field(default_factory=list)  # the pieces that `held` was joined from
    is_pending: bool = False  # pieces have come that are not joined yet

    @property
    def is_empty(self) -> bool:
        return not self.delivered and not self.held

    @property
    def delivered(self) -> list[Delivered]:
        return [*self.files, *self.pieces]

    @property
    def lacks_trades(self) -> bool:
        """Whether it is made of quotes alone, and no file had trades for it."""
        return bool(self.parts) and all(part.content == "quotes" for part in self.parts)

    @property
    def digests(self) -> set[str]:
        """Of the Parquet copies that it needs."""
        return {digest for file in (*self.delivered, *self.parts, *(self.held or ())) for digest in file.digests}

    @property
    def day(self) -> ImportedDay:
        if self.error or not self.held:
            origin = str(self.delivered[0]) if self.delivered else ""
            return ImportedDay(origin, None, None, self.error, self.fault or Fault.UNREADABLE, None, self.revision)
        return ImportedDay(str(self.held.book), *self.held.content, None, None, self.refused, self.revision)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> DayRecord:
        fields: dict[str, Any] = json.loads(text)
        files = [File(**file) for file in fields.pop("files")]
        held = fields.pop("held")
        fields |= {name: list(map(_piece, fields.pop(name, ()))) for name in ("pieces", "parts")}
        return cls(files, Pair(*(File(**file) for file in held)) if held else None, **fields)


def _piece(fields: dict[str, Any]) -> Piece:
    """JSON has turned its tuples into lists."""
    fields["stored"] = fields["stored"] and Stored(**fields["stored"])
    fields["dropped"] = list(map(tuple, fields["dropped"]))
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Piece(**fields)

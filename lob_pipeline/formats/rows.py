"""What a reader yields: batches of neutral rows, of any symbols, days and venues."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from lob_pipeline.market import schema

# "book": a book with its trades. "quotes": a book of any depth whose trades, if any, come in another file.
# "trades": trades with no book.
Content = Literal["book", "quotes", "trades"]
# One text for the whole batch, which is quickest, or an Arrow array of strings (or a dictionary) with one for each row.
type Labels = str | pa.Array

CONSOLIDATED = schema.CONSOLIDATED
EVENT_COLUMNS = ("type", "order_id", "size", "price", "direction")
SEQUENCE = "sequence"
NOT_GIVEN = -1  # the best size of a side on which a table's row says nothing


class TableOrigin(NamedTuple):
    own_layout: str = ""  # the name of the user's layout, if one was used
    is_vendors: bool = False  # a shipped layout was used, so the time zone, price unit and signs are known


@dataclass(frozen=True)
class Rows:
    """Rows in the order in which they happened, at least within each symbol and venue.

    `columns` are int64 arrays, which the reader must not change afterwards: `EVENT_COLUMNS`, and unless the content is
    "trades", `book_columns(levels)` for 1 to 10 levels. An empty level has size 0 and `EMPTY_PRICE` (negative for a
    bid), whatever the decimals. A trade's direction is the resting side, or 0 if that is unknown. An optional column
    `SEQUENCE` orders rows that share a time.

    Any decimals will do, since each day is stored with the fewest that keep it exact. Contiguous columns of one symbol
    and day, with 4 price decimals and 0 size decimals, are written without being copied or scanned.
    """

    symbol: Labels
    time_ns: np.ndarray  # since 1970, in UTC unless `is_local`
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    price_decimals: int = 4
    size_decimals: int = 0
    content: Content = "book"
    venue: Labels = ""  # empty if the file names none
    is_local: bool = False  # the times are read off the clock of the symbol's own time zone
    paired: bool = False  # each book row is the result of its event alone, which cleaning then checks
    is_partial_book: bool = False  # if any batch of a day says so, the whole day is
    dropped: str = ""  # why these rows are left out. They are only counted, so they need no columns
    table: TableOrigin | None = None  # given if the rows are a table's, whose conventions are then checked

    def __len__(self) -> int:
        return len(self.time_ns)


class Unplaced(NamedTuple):
    """Rows that are left out and belong to no day, since their symbol or time is unknown."""

    reason: str
    rows: int


@dataclass(frozen=True)
class Reading:
    """What a reader may need besides the file."""

    scratch: Path  # a folder for temporary files
    layouts: Mapping[str, str] = field(default_factory=dict)  # the user's SQL layouts, by name
    symbol: str = ""  # of a table that has no such column
    date: str = ""  # the same, as YYYY-MM-DD
    is_trades: bool = False  # the caller has said that the table holds trades


@dataclass(frozen=True)
class Reader:
    """One format. `read` raises a `DataError` that gives cause and remedy; the file's name is put before it."""

    suffixes: tuple[str, ...]  # in lower case, such as ".dbn.zst"
    read: Callable[[Path, Reading], Iterator[Rows | Unplaced]]
    recognizes: Callable[[Path], bool] = lambda path: True  # tells it from a later reader with the same suffix
    most_rows: int = 100_000_000  # of one symbol and day
    uses_layouts: bool = False  # whether its files must be read again when `Reading.layouts` change

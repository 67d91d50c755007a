"""The columns, units and event types of a day, whatever file it came from."""

import enum
import json
from dataclasses import asdict, dataclass, field

CENT = 100  # as a price with the fewest decimals
LOT = 100  # shares in a round lot, the unit in which the LOBRM paper states volumes
# The price of an empty level at any scale, negative on the bid side. Real prices can be larger, so a level is
# told to be empty by its size of 0, and never by comparing prices.
EMPTY_PRICE = 9_999_999_999
FEWEST_PRICE_DECIMALS = 4
MOST_DECIMALS = 9  # of prices and of sizes
CONSOLIDATED = "consolidated"  # the venue of a best quote across all venues
TICK_LEVELS = 10  # the most levels that a cleaned row keeps
SIDES = ("ask", "bid")
MESSAGE_COLUMNS = ("time_ns", "type", "order_id", "size", "price", "direction")


class Event(enum.IntEnum):
    ADD = 1
    CANCEL = 2
    DELETE = 3
    EXECUTION = 4
    HIDDEN_EXECUTION = 5
    CROSS = 6
    HALT = 7
    BOOK_UPDATE = 8  # the book changed, and the source does not say by which order


TRADING_RESUMES = 1  # a halt message's price; -1 halts, and 0 resumes quoting only

_METADATA_KEY = b"lob_pipeline.day_format"


@dataclass(frozen=True)
class DayFormat:
    """How to read an imported day's numbers, and what its reader knows of it. It rides in the events file."""

    price_decimals: int = FEWEST_PRICE_DECIMALS  # prices are whole numbers of 10 ** -price_decimals
    size_decimals: int = 0
    paired: bool = True  # each book row follows from its event, which cleaning then checks
    is_partial_book: bool = False  # orders from before the file's start are missing, so nothing trains or trades on it
    venue: str | None = None
    dropped: dict[str, int] = field(default_factory=dict)  # rows that the reader left out, by reason

    def to_metadata(self) -> dict[bytes, bytes]:
        """For `Schema.with_metadata`, or `ParquetWriter.add_key_value_metadata` once the day has been written."""
        return {_METADATA_KEY: json.dumps(asdict(self), sort_keys=True).encode()}

    @classmethod
    def from_metadata(cls, metadata: dict[bytes, bytes] | None) -> DayFormat:
        """Give it `ParquetFile.metadata.metadata`. A file without the record has the defaults."""
        return cls(**json.loads((metadata or {}).get(_METADATA_KEY, b"{}")))


def book_columns(levels: int) -> list[str]:
    return [
        f"{side}_{field}_{level}" for level in range(1, levels + 1) for side in SIDES for field in ("price", "size")
    ]

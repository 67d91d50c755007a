"""What a LOBSTER file's name says. Times and level counts in names can be wrong, so they are ignored."""

import datetime as dt
import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from lob_pipeline.market.symbols import SYMBOL

Kind = Literal["message", "orderbook"]

_NAME = re.compile(
    rf"(?P<symbol>{SYMBOL})_(?P<date>\d{{4}}-\d\d-\d\d)(_\d+_\d+)?_(?P<kind>message|orderbook).*\.csv(\.gz)?",
    re.IGNORECASE | re.ASCII,
)
RECREATED = "recreated"  # in the name of every file that `lob recreate` writes
EXPECTED_NAME = "SYMBOL_YYYY-MM-DD_START_END_message_LEVELS.csv and ..._orderbook_LEVELS.csv"


class Hours(NamedTuple):
    """The span that a file's name states, in milliseconds after midnight."""

    start_ms: int
    end_ms: int


REGULAR_HOURS = Hours(34_200_000, 57_600_000)


@dataclass(frozen=True)
class FileName:
    symbol: str
    date: dt.date
    kind: Kind


def base_name(path: str) -> str:
    """The last component of a path or archive member. Archives made on Windows may use backslashes."""
    return PurePosixPath(path.replace("\\", "/")).name


def parse_name(path: str) -> FileName | None:
    """What the name of a file or archive member says; None if it is not a LOBSTER name."""
    match = _NAME.fullmatch(base_name(path))
    if match is None:
        return None
    try:
        date = dt.date.fromisoformat(match["date"])
    except ValueError:
        return None
    kind: Kind = "message" if match["kind"].lower() == "message" else "orderbook"
    return FileName(match["symbol"].upper(), date, kind)


def file_name(symbol: str, date: dt.date, hours: Hours, kind: Kind, levels: int, suffix: str = "") -> str:
    return f"{symbol}_{date}_{hours.start_ms}_{hours.end_ms}_{kind}_{levels}{suffix}.csv"


def pair_name(path: str) -> str:
    """The text that a message file and its order-book file have in common."""
    return re.sub(r"_(message|orderbook)|\.gz$", "", path.lower())

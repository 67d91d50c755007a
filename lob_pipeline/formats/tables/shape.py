"""Which of the three documented tables a set of columns is: the neutral book, quotes, or trades."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from lob_pipeline.formats.rows import Content
from lob_pipeline.market.schema import TICK_LEVELS, book_columns

# Unless these are recognized, the rows of several symbols or venues would be taken for one book.
_OTHER_NAMES = {
    "symbol": ("ticker", "sym", "sym_root", "instrument", "contract"),
    "venue": ("ex", "exchange", "exch", "mic", "market_center", "publisher_id"),
    "time": ("time_ns",),
}
_OPTIONAL = ("symbol", "venue", "date", "sequence", "dropped")
_LEVEL = re.compile(r"(ask|bid)_(price|size)(?:_(\d+))?")


class Misfit(Exception):
    """Says what the columns lack."""


@dataclass(frozen=True)
class Shape:
    content: Content
    columns: dict[str, str]  # the table's own name for each of ours that it has
    levels: int


def plain(column: str) -> str:
    return re.sub(r"[\s-]+", "_", column.strip().lower())


def shape_of(names: Sequence[str], is_trades: bool = False) -> Shape:
    """Raises `Misfit` if they are none of the three. With `is_trades`, any quotes beside the trades are passed over."""
    own = {plain(name): name for name in names}
    for ours, others in _OTHER_NAMES.items():
        if found := [own[name] for name in (ours, *others) if name in own]:
            own[ours] = found[0]
    try:
        book = {} if is_trades else _book(own)
    except Misfit:
        if not {"price", "size"} <= own.keys():
            raise
        book = {}  # trades, each with a part of its quote
    content: Content = "trades" if not book else "book" if "trade_size" in own or "trade_price" in own else "quotes"
    trade = {"trades": "", "book": "trade_"}.get(content)
    required = {"time": "time"}
    optional = {name: name for name in _OPTIONAL}
    if trade is not None:
        required |= {name: trade + name for name in ("price", "size")}
        optional |= {"direction": f"{trade}direction", "order_id": "order_id"}
    if lacking := [name for name in required.values() if name not in own]:
        raise Misfit(f"no column {lacking[0]!r}")
    columns = {ours: own[name] for ours, name in (required | optional).items() if name in own}
    return Shape(content, columns | book, len(book) // 4)


def _book(own: dict[str, str]) -> dict[str, str]:
    """Levels count from 1, or from 0 if there is a level 0. The best may have no number."""
    matches = [match for match in map(_LEVEL.fullmatch, own) if match]
    first = min((int(match[3]) for match in matches if match[3]), default=1)
    found: dict[str, str] = {}
    for match in matches:
        level = int(match[3]) + (first == 0) if match[3] else 1
        if (ours := f"{match[1]}_{match[2]}_{level}") in found:
            raise Misfit(f"both {found[ours]!r} and {own[match[0]]!r}")
        found[ours] = own[match[0]]
    levels = min(max((int(name.rpartition("_")[2]) for name in found), default=0), TICK_LEVELS)
    for lacking in itertools.filterfalse(found.__contains__, book_columns(levels)):
        raise Misfit(f"no column {lacking if any(match[3] for match in matches) else lacking.removesuffix('_1')!r}")
    return {name: found[name] for name in book_columns(levels)}

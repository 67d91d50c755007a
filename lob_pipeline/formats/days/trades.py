"""Puts the trades of one file among the quotes of another, and signs trades that have no side."""

from collections.abc import Iterable, Iterator

import numpy as np

from lob_pipeline.formats.days.blocks import Block
from lob_pipeline.formats.rows import SEQUENCE


def signed(trades: Block, quotes: Block) -> np.ndarray:
    """Each trade's direction. Where it is unknown, the mid of the last quote strictly before the trade decides.

    The quote of the trade's own timestamp has often moved because of it.
    """
    before = quotes_around(trades, quotes, "left")
    inferred = np.where(2 * trades["price"] > before["ask_price_1"] + before["bid_price_1"], -1, 1)
    inferred[before["ask_size_1"] <= 0] = 1
    inferred[before["bid_size_1"] <= 0] = -1
    return np.where(trades["direction"] == 0, inferred, trades["direction"])


def quotes_around(trades: Block, quotes: Block, side: str) -> Block:
    """For each trade, the last quote before its timestamp ("left") or at the end of it ("right")."""
    return quotes.select(np.maximum(quotes["time_ns"].searchsorted(trades["time_ns"], side) - 1, 0))  # type: ignore[call-overload]


def standing_quotes(trades: Block, quotes: Block) -> np.ndarray:
    """The row of the quote that each trade comes after, or -1.

    It is the last of the trade's timestamp, unless one counter numbers both tables.
    """
    first = np.searchsorted(quotes["time_ns"], trades["time_ns"], "left")
    last = np.searchsorted(quotes["time_ns"], trades["time_ns"], "right")
    if SEQUENCE in trades.columns and SEQUENCE in quotes.columns and (np.diff(quotes[SEQUENCE]) >= 0).all():
        counted = np.searchsorted(quotes[SEQUENCE], trades[SEQUENCE], "right")
        # Counters that are each table's own would put some trade among the quotes of another time.
        if ((first <= counted) & (counted <= last)).all():
            return counted - 1
    return last - 1


def interleaved(quotes: Iterable[Block], trades: Block, standing: np.ndarray) -> Iterator[Block]:
    """A trade's row repeats the book of its standing quote."""
    start = 0
    for block in quotes:
        among = slice(*np.searchsorted(standing, [start, start + len(block)]))
        places = standing[among] - start + 1
        columns = {name: np.insert(block[name], places, trades[name][among]) for name in block.event_names}
        rows = np.insert(np.arange(len(block)), places, places - 1)
        yield Block(columns | {name: block[name][rows] for name in block.book_names}, block.decimals)
        start += len(block)


def with_directions(book: Iterable[Block], direction: np.ndarray) -> Iterator[Block]:
    start = 0
    for block in book:
        yield Block(block.columns | {"direction": direction[start : start + len(block)]}, block.decimals)
        start += len(block)

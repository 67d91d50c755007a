"""A recreated book in dollars, and as a LOBSTER pair."""

import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa

from lob_pipeline.formats.lobster.names import RECREATED
from lob_pipeline.formats.lobster.writing import write_pair
from lob_pipeline.market.schema import PRICE_UNITS, SIDES, Event
from lob_pipeline.market.snapshots import LEVELS
from lob_pipeline.market.taq import Taq

_EXPLAINING = np.array([1, 3, 4, 5])  # a message's type, size, price and direction


def in_dollars(book: pa.Table) -> pa.Table:
    for name in ("ask_price", "bid_price"):
        book = book.set_column(book.column_names.index(name), name, pa.array(book[name].to_numpy() / PRICE_UNITS))
    return book


def _messages(taq: Taq) -> np.ndarray:
    """An execution, or the addition or removal at the top that explains a quote change. Order ids are unknown."""
    messages = np.zeros((len(taq), 6), np.int64)
    for direction, price, size in ((1, taq.bid_price, taq.bid_size), (-1, taq.ask_price, taq.ask_size)):
        old_price, old_size = np.append(0, price[:-1]), np.append(0, size[:-1])
        same, retreated = price == old_price, (direction * price < direction * old_price) & (old_price > 0)
        change = np.where(same, size - old_size, np.where(retreated, -old_size, size))
        event = np.where(change > 0, Event.ADD, np.where(retreated, Event.DELETE, Event.CANCEL))
        explained = [event, np.abs(change), np.where(retreated, old_price, price), np.full(len(taq), direction)]
        messages[np.ix_(change != 0, _EXPLAINING)] = np.column_stack(explained)[change != 0]
    executions = [np.full(len(taq), Event.EXECUTION), taq.trade_size, taq.trade_price, taq.trade_direction]
    messages[np.ix_(taq.trade_size > 0, _EXPLAINING)] = np.column_stack(executions)[taq.trade_size > 0]
    messages[:, 0] = taq.time_ns
    return messages


def write_recreated_pair(folder: Path, symbol: str, date: dt.date, taq: Taq, book: pa.Table) -> list[Path]:
    """Levels lie one tick apart, so a level that is recreated as empty keeps its price and has size 0."""
    rows = taq if len(book) == len(taq) else taq.snapshots
    columns = [
        column
        for level in range(LEVELS)
        for side, outwards in zip(SIDES, (1, -1), strict=True)
        for column in (
            book[f"{side}_price"].to_numpy() + outwards * level * taq.tick_size,
            book[f"{side}_size_{level + 1}"].to_numpy(),
        )
    ]
    return write_pair(folder, symbol, date, _messages(rows), np.column_stack(columns), f"_{RECREATED}")

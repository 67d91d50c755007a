"""Separate tables of trades and quotes, as one day's `Taq`."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lob_pipeline.errors import LobError
from lob_pipeline.formats.tables.conventions import check_trades, check_zone
from lob_pipeline.formats.tables.sheets import Sheet
from lob_pipeline.market.cleaning import Cleaner
from lob_pipeline.market.schema import EMPTY_PRICE, PRICE_UNITS, Event, book_columns
from lob_pipeline.market.taq import Taq, is_taq_row, taq_from_ticks
from lob_pipeline.settings import MarketSettings

QUOTE_COLUMNS = ("ask_price", "ask_size", "bid_price", "bid_size")


def _the_day(trades: Sheet, quotes: Sheet, names: str) -> dt.date:
    dates = sorted({day.date() for each in (trades, quotes) if "date" in each.rows for day in each.rows["date"][:1]})
    if not dates:
        raise LobError(f"{names} have no date. Add a date column, or give --date.")
    if len(dates) > 1:
        raise LobError(f"{names} are of different days, {dates[0]} and {dates[1]}. Give both for one day.")
    return dates[0]


def _book(quotes: Sheet) -> np.ndarray:
    book = np.column_stack([quotes.numbers(name, may_be_empty=True) for name in QUOTE_COLUMNS])
    if not len(book):
        raise LobError(f"{quotes.source}: it has no rows. Check the file.")
    if len(np.unique(book[:, 0])) > 1 and not (book[:, ::2] % 100).any():
        raise LobError(
            f"{quotes.source}: every price is a multiple of 100, as in 1/10,000 dollar. Give prices in dollars."
        )
    book = np.rint(book * [PRICE_UNITS, 1, PRICE_UNITS, 1]).astype(np.int64)
    book[book[:, 0] <= 0, 0] = EMPTY_PRICE
    if (book[:, 0] < book[:, 2]).mean() > 0.5:
        raise LobError(f"{quotes.source}: its bid is mostly above its ask. Check that the columns are not swapped.")
    return book


def _executions(trades: Sheet, quotes: Sheet, book: np.ndarray, names: str) -> dict[str, np.ndarray]:
    """The columns of their messages."""
    price = np.rint(trades.numbers("price") * PRICE_UNITS).astype(np.int64)
    size = np.rint(trades.numbers("size")).astype(np.int64)
    trades.refuse("size", size <= 0, "a positive number of shares")
    places = (np.searchsorted(quotes.rows["time_ns"], trades.rows["time_ns"], side) for side in ("left", "right"))
    before, after = (book[np.maximum(place - 1, 0)] for place in places)
    if "direction" in trades.rows:
        direction = trades.numbers("direction").astype(np.int64)
        trades.refuse("direction", np.abs(direction) != 1, "1 or -1")
    else:  # the quote of the same timestamp has often moved because of the trade
        direction = np.where(2 * price > before[:, 0] + before[:, 2], -1, 1)
    check_trades(price, size, direction, before, after, names)
    return {"type": np.full(len(price), Event.EXECUTION), "size": size, "price": price, "direction": direction}


def taq_from_tables(
    trades: Any,
    quotes: Any,
    settings: MarketSettings,
    symbol: str | None = None,
    date: dt.date | None = None,
    venue: str | None = None,
) -> tuple[dt.date, Taq]:
    """Tables are what `Sheet.of` takes, with the columns that docs/recreate.md describes."""
    date = pd.Timestamp(date).date() if date else None
    trades, quotes = sheets = [
        Sheet.of(table, role).only("symbol", symbol).only("venue", venue).timed().only("date", date).in_order()
        for table, role in ((trades, "trades"), (quotes, "quotes"))
    ]
    names = f"{trades.source} and {quotes.source}"
    date, book = date or _the_day(trades, quotes, names), _book(quotes)
    for sheet in reversed(sheets):
        check_zone(sheet, date)
    executions = _executions(trades, quotes, book, names)

    # With no sequence to order ties, a timestamp's trades come after its quotes, and so take the last of them.
    time_ns = np.concatenate([quotes.rows["time_ns"], trades.rows["time_ns"]])
    is_trade = np.arange(len(time_ns)) >= len(book)
    sequenced = all("sequence" in sheet.rows for sheet in sheets)
    ties = np.concatenate([quotes.numbers("sequence"), trades.numbers("sequence")]) if sequenced else is_trade
    order = np.lexsort((is_trade, ties, time_ns))
    standing = np.cumsum(~is_trade[order]) - 1
    order, standing = order[standing >= 0], standing[standing >= 0]

    messages = {name: np.append(np.zeros(len(book), np.int64), column)[order] for name, column in executions.items()}
    cleaner = Cleaner(pa.table({"time_ns": time_ns[order], **messages}), date, settings, paired=False)
    batches = list(cleaner.ticks(pa.table(list(book[standing].T), names=book_columns(1)).to_batches()))
    if not batches:
        dropped = ", ".join(f"{count:,} {why}" for why, count in cleaner.summary.dropped.items() if count)
        raise LobError(
            f"{quotes.source}: cleaning leaves no row ({dropped.replace('_', ' ')}). "
            "Check for an empty column, and for rows between the market.* margins, in New York time."
        )
    ticks = pa.Table.from_batches(batches)
    return date, taq_from_ticks(ticks.filter(is_taq_row(ticks)), cleaner.summary.tick_size)

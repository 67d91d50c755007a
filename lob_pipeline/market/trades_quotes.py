"""Separate tables of trades and quotes, as one day's `Taq`."""

import datetime as dt
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.market import calendar
from lob_pipeline.market.cleaning import Cleaner
from lob_pipeline.market.lobster import EMPTY_PRICE, PRICE_UNITS, Event, book_columns
from lob_pipeline.market.parsing import delimiter_of
from lob_pipeline.market.taq import Taq, is_taq_row, taq_from_ticks
from lob_pipeline.settings import MarketSettings

QUOTE_COLUMNS = ("ask_price", "ask_size", "bid_price", "bid_size")
TRADE_COLUMNS = ("price", "size")


def read_table_file(path: Path) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            return _with_plain_names(pd.read_parquet(path))
        delimiter = delimiter_of(",".join(pd.read_csv(path, nrows=0).columns))
        table = pd.read_csv(path, sep=delimiter, dtype={"venue": str}, skipinitialspace=True)
    except (ValueError, EOFError, pa.ArrowException) as error:
        raise LobError(
            f"{path}: {str(error).strip()}. Save it as Parquet, or as UTF-8 CSV with one header row."
        ) from None
    return _with_plain_names(table).dropna(how="all")


def _with_plain_names(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: str(name).strip().lower().replace(" ", "_"))


def _refuse(table: pd.DataFrame, column: str, faulty: pd.Series, source: str, wanted: str) -> None:
    if faulty.any():
        cell = table[column][row := faulty.idxmax()]
        shown = "empty" if pd.isna(cell) else repr(str(cell))
        raise LobError(f"{source}: row {row + 1}: {column} is {shown}, not {wanted}. Correct it.")


def _numbers(table: pd.DataFrame, column: str, source: str, may_be_empty: bool = False) -> np.ndarray:
    if column not in table:
        found = ", ".join(map(repr, table.columns[:12]))
        raise LobError(
            f"{source}: its header, the first row, has no column {column!r}, only {found}. Rename or add it."
        )
    values = pd.to_numeric(table[column], errors="coerce").astype(float)
    _refuse(table, column, ~np.isfinite(values) & ~(table[column].isna() & may_be_empty), source, "a number")
    return values.fillna(0).to_numpy()


def _moments(table: pd.DataFrame, column: str, source: str, example: str) -> pd.Series:
    try:
        cells = table[column].astype(str) if pd.api.types.is_numeric_dtype(table[column]) else table[column]
        moments = pd.to_datetime(cells, format="ISO8601", errors="coerce").dt.as_unit("ns")
    except ValueError:
        raise LobError(f"{source}: its {column} column mixes time zones. Give them all in one.") from None
    _refuse(table, column, moments.isna(), source, f"written like {example}")
    return moments


def _times(table: pd.DataFrame, source: str) -> tuple[np.ndarray, set[dt.date]]:
    """Nanoseconds after midnight in New York, and any dates that the table gives. The first row sets the form."""
    dates = set(_moments(table, "date", source, "2024-03-04").dt.date.unique()) if "date" in table else set()
    first = str(table["time"].iloc[0]).strip() if "time" in table and len(table) else ""
    if "time_ns" in table or ":" not in first:
        column, unit = ("time_ns", 1) if "time_ns" in table else ("time", calendar.SECOND)
        return np.rint(_numbers(table, column, source) * unit).astype(np.int64), dates
    if re.fullmatch(r"\d?\d:\d\d:\d\d(\.\d+)?", first):
        clock = pd.to_timedelta(table["time"].astype(str), errors="coerce").dt.as_unit("ns")
        _refuse(table, "time", clock.isna(), source, "written like 10:00:00.123")
        return clock.astype("int64").to_numpy(), dates
    moments = _moments(table, "time", source, "2024-03-04 10:00:00.123")
    if moments.dt.tz is not None:
        moments = moments.dt.tz_convert(calendar.TIMEZONE).dt.tz_localize(None)
    midnight = moments.dt.normalize()
    return (moments - midnight).astype("int64").to_numpy(), dates | {day.date() for day in midnight.unique()}


def _one_venue(table: pd.DataFrame, venue: str | None, source: str) -> pd.DataFrame:
    table = _with_plain_names(table).reset_index(drop=True)
    if "symbol" in table and table["symbol"].nunique() > 1:
        raise LobError(f"{source}: it holds several symbols. Give one at a time.")
    if "venue" not in table:
        return table
    venues = table["venue"].astype(str)
    if venue is None and venues.nunique() > 1:
        raise LobError(f"{source}: it mixes the venues {', '.join(sorted(set(venues)))}. Name one with --venue.")
    if venue is not None and venue not in set(venues):
        raise LobError(f"{source}: it has no rows of venue {venue}. {suggestion(venue, set(venues))}")
    return table[venues == venue] if venue else table


def _sign(price: np.ndarray, time_ns: np.ndarray, quote_time_ns: np.ndarray, book: np.ndarray) -> np.ndarray:
    """Against the last quote strictly before: one of the same timestamp has often moved because of the trade."""
    before = book[np.maximum(np.searchsorted(quote_time_ns, time_ns) - 1, 0)]
    return np.where(2 * price > before[:, 0] + before[:, 2], -1, 1)


def taq_from_tables(
    trades: Any,
    quotes: Any,
    settings: MarketSettings,
    date: dt.date | None = None,
    venue: str | None = None,
    sources: Sequence[str] = ("trades", "quotes"),
) -> tuple[dt.date, Taq]:
    """Tables are pandas or Arrow, with the columns that docs/recreate.md describes."""
    trades, quotes = (
        _one_venue(table.to_pandas() if isinstance(table, pa.Table) else table, venue, source)
        for table, source in zip((trades, quotes), sources, strict=True)
    )
    (trade_time, trade_dates), (quote_time, quote_dates) = _times(trades, sources[0]), _times(quotes, sources[1])
    dates = trade_dates | quote_dates | ({date} if date else set())
    if len(dates) != 1:
        found = f"the dates {', '.join(map(str, sorted(dates)))}" if dates else "no date"
        raise LobError(f"{' and '.join(sources)} have {found}. Give one day at a time, with a date column or --date.")
    book = np.column_stack([_numbers(quotes, name, sources[1], may_be_empty=True) for name in QUOTE_COLUMNS])
    if len(np.unique(book[:, 0])) > 1 and not (book[:, ::2] % 100).any():
        raise LobError(
            f"{sources[1]}: every price is a multiple of 100, as in 1/10,000 dollar. Give prices in dollars."
        )
    book = np.rint(book * [PRICE_UNITS, 1, PRICE_UNITS, 1]).astype(np.int64)
    book[book[:, 0] <= 0, 0] = EMPTY_PRICE
    price, size = (
        np.rint(_numbers(trades, name, sources[0]) * unit).astype(np.int64)
        for name, unit in zip(TRADE_COLUMNS, (PRICE_UNITS, 1), strict=True)
    )

    # With no sequence to order ties, a timestamp's trades come after its quotes, and so take the last of them.
    is_trade = np.arange(len(quotes) + len(trades)) >= len(quotes)
    sequenced = "sequence" in trades and "sequence" in quotes
    ties = [
        _numbers(table, "sequence", source)
        for table, source in ((quotes, sources[1]), (trades, sources[0]))
        if sequenced
    ]
    time_ns = np.concatenate([quote_time, trade_time])
    order = np.lexsort((is_trade, np.concatenate(ties) if sequenced else is_trade, time_ns))
    quote_order = order[order < len(quotes)]
    if not len(quote_order):
        raise LobError(f"{sources[1]}: it has no rows. Check the file.")
    if "direction" in trades:
        direction = _numbers(trades, "direction", sources[0]).astype(np.int64)
    else:
        direction = _sign(price, trade_time, quote_time[quote_order], book[quote_order])
    if (faulty := (np.abs(direction) != 1) | (size <= 0)).any():
        row = trades.index[faulty.argmax()] + 1
        raise LobError(f"{sources[0]}: row {row}: the size must be positive and any direction 1 or -1. Correct it.")

    standing = np.cumsum(~is_trade[order]) - 1
    order, standing = order[standing >= 0], standing[standing >= 0]
    values = {"type": np.full(len(trades), Event.EXECUTION), "size": size, "price": price, "direction": direction}
    messages = {name: np.append(np.zeros(len(quotes), np.int64), column)[order] for name, column in values.items()}
    cleaner = Cleaner(pa.table({"time_ns": time_ns[order], **messages}), min(dates), settings, paired=False)
    batches = list(cleaner.ticks(pa.table(list(book[quote_order[standing]].T), names=book_columns(1)).to_batches()))
    if not batches:
        raise LobError(
            f"{sources[1]}: no row in the kept hours has both quotes. Check for an empty column, and use New York time."
        )
    ticks = pa.Table.from_batches(batches)
    return min(dates), taq_from_ticks(ticks.filter(is_taq_row(ticks)), cleaner.summary.tick_size)

"""Partitions by trading day and symbol. Never list all their keys: there can be hundreds of thousands."""

import datetime as dt

import dagster as dg

from lob_pipeline.market import calendar
from lob_pipeline.market.symbols import checked_symbol

PARTITIONS_IN_A_RUN = 250
SYMBOLS_NAME = "symbols"
# A Monday-to-Friday schedule would show Friday only on Monday, so every day is scheduled and some excluded.
DAYS = dg.DailyPartitionsDefinition(
    start_date=str(calendar.FIRST_DATE),
    timezone=calendar.TIMEZONE,
    end_offset=1,
    exclusions=["0 0 * * 0,6", *(dt.datetime.combine(date, dt.time()) for date in calendar.holidays())],
)
SYMBOL_DAYS = dg.MultiPartitionsDefinition({"date": DAYS, "symbol": dg.DynamicPartitionsDefinition(name=SYMBOLS_NAME)})


def partition_key(symbol: str, date: dt.date) -> str:
    return f"{date}|{symbol}"


def parse_key(key: str) -> tuple[str, dt.date]:
    date, symbol = key.split("|")  # anyone can add a symbol in the UI, and it becomes a folder's name
    return checked_symbol(symbol), dt.date.fromisoformat(date)


def range_tags(symbol: str, first: dt.date, last: dt.date) -> dict[str, str]:
    return {
        "dagster/asset_partition_range_start": partition_key(symbol, first),
        "dagster/asset_partition_range_end": partition_key(symbol, last),
    }

"""Partitions by trading day and symbol. Never list all their keys: there can be hundreds of thousands."""

import datetime as dt
from collections.abc import Iterable

import dagster as dg

from lob_pipeline.market import calendar

SYMBOLS = dg.DynamicPartitionsDefinition(name="symbols")
# A Monday-to-Friday schedule would show Friday only on Monday, so every day is scheduled and some excluded.
DAYS = dg.DailyPartitionsDefinition(
    start_date=str(calendar.FIRST_DATE),
    timezone=calendar.TIMEZONE,
    end_offset=1,
    exclusions=["0 0 * * 0,6", *(dt.datetime.combine(date, dt.time()) for date in calendar.holidays())],
)
SYMBOL_DAYS = dg.MultiPartitionsDefinition({"date": DAYS, "symbol": SYMBOLS})


def partition_key(symbol: str, date: dt.date) -> str:
    return f"{date}|{symbol}"


def parse_key(key: str) -> tuple[str, dt.date]:
    date, symbol = key.split("|")
    return symbol, dt.date.fromisoformat(date)


def range_tags(symbol: str, first: dt.date, last: dt.date) -> dict[str, str]:
    return {
        "dagster/asset_partition_range_start": partition_key(symbol, first),
        "dagster/asset_partition_range_end": partition_key(symbol, last),
    }


def date_ranges(dates: Iterable[dt.date], longest: int = 250) -> list[tuple[dt.date, dt.date]]:
    """Runs of consecutive trading days that cover `dates`. Short gaps are bridged: they cost less than a run."""
    number = {date: index for index, date in enumerate(calendar.closes())}
    ranges: list[tuple[dt.date, dt.date]] = []
    for date in sorted(filter(calendar.has_traded, dates)):
        if ranges and number[date] - number[ranges[-1][1]] <= 3 and number[date] - number[ranges[-1][0]] < longest:
            ranges[-1] = ranges[-1][0], date
        else:
            ranges.append((date, date))
    return ranges


def register_symbols(instance: dg.DagsterInstance, symbols: Iterable[str]) -> None:
    instance.add_dynamic_partitions("symbols", list(symbols))

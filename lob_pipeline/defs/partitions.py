"""Partitions by date and symbol. Both dimensions hold exactly what has been imported."""

import datetime as dt

import dagster as dg

from lob_pipeline.market.symbols import checked_symbol
from lob_pipeline.stages.chain import POOLED_MODEL, Asset
from lob_pipeline.stages.recreation.pooling import POOLED

PARTITIONS_IN_A_RUN = 250
DATES_NAME = "dates"
SYMBOLS_NAME = "symbols"
DATES = dg.DynamicPartitionsDefinition(name=DATES_NAME)
SYMBOL_DAYS = dg.MultiPartitionsDefinition({"date": DATES, "symbol": dg.DynamicPartitionsDefinition(name=SYMBOLS_NAME)})


def partitions_of(asset: Asset) -> dg.PartitionsDefinition:
    return DATES if asset is POOLED_MODEL else SYMBOL_DAYS


def partition_key(symbol: str, date: dt.date | str) -> str:
    return str(date) if symbol == POOLED else f"{date}|{symbol}"


def parse_key(key: str) -> tuple[str, dt.date]:
    date, _, symbol = key.partition("|")
    # Anyone can add a symbol in the UI, and it becomes a folder's name.
    return checked_symbol(symbol) if symbol else POOLED, dt.date.fromisoformat(date)

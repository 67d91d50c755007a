"""Partitions by date and symbol. Both dimensions hold exactly what has been imported."""

import datetime as dt
from collections.abc import Sequence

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


def keys_of_run(context: dg.AssetExecutionContext, partitions: dg.PartitionsDefinition) -> Sequence[str]:
    """A job's backfill tags each run with its first key as well as its range, and `partition_keys` is then that one."""
    first, last = (context.run.tags.get(f"dagster/asset_partition_range_{end}") for end in ("start", "end"))
    if not first or not last:
        return context.partition_keys
    with dg.partition_loading_context(dynamic_partitions_store=context.instance):
        return partitions.get_partition_keys_in_range(dg.PartitionKeyRange(first, last))


def partition_key(symbol: str, date: dt.date | str) -> str:
    return str(date) if symbol == POOLED else f"{date}|{symbol}"


def parse_key(key: str) -> tuple[str, dt.date]:
    date, _, symbol = key.partition("|")
    # Anyone can add a symbol in the UI, and it becomes a folder's name.
    return checked_symbol(symbol) if symbol else POOLED, dt.date.fromisoformat(date)

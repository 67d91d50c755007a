"""Loading days for strategies."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Work, read_table
from lob_pipeline.errors import LobError
from lob_pipeline.market.folds import Span
from lob_pipeline.market.schema import MESSAGE_COLUMNS
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.stages.market.days import units_of
from lob_pipeline.stages.trading.segments import breaks_of, read_ticks
from lob_pipeline.store.results import Result
from lob_pipeline.trading.exchange.feed import FEED_COLUMNS, Feed, make_feed
from lob_pipeline.trading.simulation.book_rows import pause_starts
from lob_pipeline.trading.strategies.days import Day, Days


def event_files(plan: Plan, *parts: Iterable[Span]) -> dict[str, dict[str, str | None]]:
    """For a recipe's hints. Order ids are only in a day's imported events, whose digest its `ticks` key covers."""
    return {"events": {str(span.date): plan.imported[span.date].message for part in parts for span in part}}


def read_feed(ticks: Result, events: str | None, start: int = 0, stop: int | None = None) -> Feed:
    """Those of the day's cleaned rows."""
    slot = ticks.slot
    try:
        file = pq.ParquetFile(ticks.folder.imported_file(slot.symbol, events))
    except (FileNotFoundError, pa.ArrowInvalid):
        raise LobError(
            f"The import of {slot.symbol} {slot.date} is missing or damaged. Copy its files in again."
        ) from None
    messages = file.read(MESSAGE_COLUMNS).replace_schema_metadata(file.metadata.metadata)
    columns = FEED_COLUMNS[: 1 + 4 * ticks.info["levels"]]
    rows = read_table(ticks, "ticks", columns)[start:stop]
    pauses_ns = pause_starts(ticks.info["halts_ns"], breaks_of(ticks))
    return make_feed(messages, rows, ticks.info["tick_size"], pauses_ns, units_of(ticks.info))


def day_of(ticks: Result, span: Span, settings: TradingSettings, facts: Mapping[str, Any]) -> Day:
    """`facts` are `trading_facts`, and `event_files` for a strategy that plays on the exchange."""

    def load_feed() -> Feed:
        edge = settings.edge_ticks
        return read_feed(ticks, facts["events"][str(span.date)], edge + span.start, edge + span.stop)

    load_rows = functools.partial(read_ticks, ticks, span, settings, facts)
    currency = units_of(ticks.info).currency
    return Day(span.date, settings, load_feed, load_rows, breaks_of(ticks), currency, ticks.info["ends_in_halt"])


def days_of(work: Work, spans: Iterable[Span]) -> Days:
    return Days([day_of(work.input("ticks", span.date), span, work.settings.trading, work.facts) for span in spans])

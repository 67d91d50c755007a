"""Loading a day for trading: its rows for the one-share rules, and its feed for the exchange."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Work, read_table
from lob_pipeline.errors import LobError
from lob_pipeline.market.folds import Fold, Span
from lob_pipeline.market.schema import MESSAGE_COLUMNS
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.stages.market.days import read_outages, units_of
from lob_pipeline.stages.market.folds import fold_facts, timeline
from lob_pipeline.store.results import Result
from lob_pipeline.trading.exchange.feed import FEED_COLUMNS, Feed, make_feed
from lob_pipeline.trading.one_share.book_rows import TICK_COLUMNS, BookRows, rows_from_table, with_price_features
from lob_pipeline.trading.strategies.days import Day, Days
from lob_pipeline.trading.times import pause_starts

ROW_SETTINGS = ("trading.edge_ticks", "trading.ppo.price_features")
_OPENS_AVERAGED = 5


def past_opens(plan: Plan, spans: Iterable[Span]) -> dict[str, Any]:
    """The facts that price features need."""
    if not plan.settings.trading.ppo.price_features:
        return {}
    line = timeline(plan, "trading")
    opens = {
        str(span.date): [day.first_mid / day.tick_size for day in line.before(span.date, _OPENS_AVERAGED)]
        for span in spans
    }
    return {"past_opens": opens}


def trading_facts(plan: Plan, fold: Fold, parts: dict[str, tuple[Span, ...]]) -> dict[str, Any]:
    return fold_facts(fold, parts) | past_opens(plan, (span for part in parts.values() for span in part))


def event_files(plan: Plan, *parts: Iterable[Span]) -> dict[str, dict[str, str | None]]:
    """For a recipe's hints. Order ids are only in a day's imported events, whose digest its `ticks` key covers."""
    return {"events": {str(span.date): plan.imported[span.date].message for part in parts for span in part}}


def _breaks_of(ticks: Result) -> np.ndarray:
    return np.array(ticks.info["breaks_ns"], np.int64).reshape(-1, 2)


def read_span(result: Result, span: Span, edge_rows: int, opens: Sequence[float] | None = None) -> BookRows:
    """With `opens`, the rows have price features, which look back before the span."""
    table = read_table(result, "ticks", TICK_COLUMNS).slice(edge_rows, span.stop)
    day = rows_from_table(table, result.info["tick_size"], result.info["halts_ns"])
    day = replace(day, outages_ns=read_outages(result), breaks_ns=_breaks_of(result), units=units_of(result.info))
    if opens is not None:
        day = with_price_features(day, opens)
    return day.cut(span.start, span.stop) if span.start else day


def read_rows(result: Result, span: Span, settings: TradingSettings, facts: Mapping[str, Any]) -> BookRows:
    """A span of a `ticks` result, as the agent sees it. It reads `ROW_SETTINGS`; `facts` are `trading_facts`."""
    opens = facts["past_opens"][str(span.date)] if settings.ppo.price_features else None
    return read_span(result, span, settings.edge_ticks, opens)


def load_rows(work: Work, span: Span) -> BookRows:
    return read_rows(work.input("ticks", span.date), span, work.settings.trading, work.facts)


def read_feed(ticks: Result, events: str | None, start: int = 0, stop: int | None = None) -> Feed:
    """Those of the day's cleaned rows."""
    slot = ticks.slot
    try:
        file = pq.ParquetFile(ticks.folder.imported_file(slot.symbol, events))
    except FileNotFoundError, pa.ArrowInvalid:
        raise LobError(
            f"The import of {slot.symbol} {slot.date} is missing or damaged. Copy its files in again."
        ) from None
    messages = file.read(MESSAGE_COLUMNS).replace_schema_metadata(file.metadata.metadata)
    columns = FEED_COLUMNS[: 1 + 4 * ticks.info["levels"]]
    rows = read_table(ticks, "ticks", columns)[start:stop]
    pauses_ns = pause_starts(ticks.info["halts_ns"], _breaks_of(ticks))
    return make_feed(messages, rows, ticks.info["tick_size"], pauses_ns, units_of(ticks.info))


def day_of(ticks: Result, span: Span, settings: TradingSettings, facts: Mapping[str, Any]) -> Day:
    """`facts` are `trading_facts`, and `event_files` for a strategy that plays on the exchange."""

    def load_feed() -> Feed:
        edge = settings.edge_ticks
        return read_feed(ticks, facts["events"][str(span.date)], edge + span.start, edge + span.stop)

    load_rows = functools.partial(read_rows, ticks, span, settings, facts)
    currency = units_of(ticks.info).currency
    return Day(span.date, settings, load_feed, load_rows, _breaks_of(ticks), currency, ticks.info["ends_in_halt"])


def days_of(work: Work, spans: Iterable[Span]) -> Days:
    return Days([day_of(work.input("ticks", span.date), span, work.settings.trading, work.facts) for span in spans])

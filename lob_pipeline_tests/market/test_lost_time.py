"""Outages, and what the summary says of lost time and of restarts."""

import dataclasses
import datetime as dt

import numpy as np
import pyarrow as pa

from lob_pipeline.cli.day_notes import losses, print_unusable, restarts
from lob_pipeline.configuration import Configuration
from lob_pipeline.market.cleaning import Cleaner, DaySummary
from lob_pipeline.market.clock import MINUTE
from lob_pipeline.market.folds import Span
from lob_pipeline.market.schema import EMPTY_PRICE, MESSAGE_COLUMNS, book_columns
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.settings.market import MarketSettings
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.trading.days import read_rows
from lob_pipeline_tests.helpers import DATE, TEN, select, simulated_days, small_folder

GOOD = [100_100, 5, 100_000, 7]
EMPTY = [EMPTY_PRICE, 0, 100_000, 7]
CROSSED = [99_900, 5, 100_000, 7]
STUB = [100_100, 5, 100, 7]


def cleaned(*rows):
    """Rows of (minutes after ten, book). Returns the outages in such minutes, and the day as it is stored."""
    messages = np.array([[TEN + minutes * MINUTE, 1, 1, 100, 1, 1] for minutes, _ in rows])
    cleaner = Cleaner(pa.table(list(messages.T), names=MESSAGE_COLUMNS), DATE, MarketSettings())
    book = pa.table(list(np.array([book for _, book in rows]).T), names=book_columns(1))
    list(cleaner.ticks(book.to_batches(2)))
    return ((cleaner.outages_ns() - TEN) // MINUTE).tolist(), dataclasses.asdict(cleaner.summary) | {"status": "ok"}


def test_an_outage_lasts_until_the_next_usable_row_and_its_time_is_counted():
    outages, day = cleaned(
        *[(-30, STUB), (5, GOOD), (10, EMPTY), (20, CROSSED), (50, GOOD)],
        *[(60, CROSSED), (60, GOOD), (320, STUB), (360, GOOD)],
    )
    assert outages == [[0, 5], [10, 50], [320, 330]]
    assert dict(losses({DATE: day})) == {
        DATE: "275 of 390 minutes are kept; it loses 60 to the market.* margins, 10 to an empty side, "
        "30 to a crossed book, 15 to stub quotes"
    }


def test_only_a_large_loss_is_named():
    assert not list(losses({DATE: cleaned((-30, GOOD), (0, GOOD), (10, EMPTY), (40, GOOD), (360, GOOD))[1]}))
    ((_, note),) = losses({DATE: cleaned((-30, GOOD), (0, GOOD), (30, GOOD))[1]})
    assert note == "30 of 60 minutes are kept; it loses 30 to the market.* margins"


def test_each_restart_is_named_with_its_cause():
    days = {
        DATE + dt.timedelta(n): dataclasses.asdict(DaySummary(tick_size=tick, first_mid=mid, last_mid=mid))
        | {"status": "ok"}
        for n, (tick, mid) in enumerate([(100, 40), (100, 41), (50, 40), (50, 20)])
    }
    assert [(date.day, cause) for date, cause in restarts(days)] == [
        (6, "the tick changed from $0.01 to $0.005"),
        (7, "the price moved by -50% overnight, as in a split"),
    ]


def test_a_stored_days_stubs_reach_the_view_the_summary_and_trading(tmp_path, capsys):
    day = simulated_days(rows=3000)[0]
    book = day.book.copy()
    book[1000:1600, 0] = 1_999_999_900
    book[1000:1600, 4::4], book[1000:1600, 5::4] = EMPTY_PRICE, 0
    messages = day.messages.copy()
    messages[1000:1601, 1] = 5  # hidden executions, which need not match the book
    folder = small_folder(tmp_path, [dataclasses.replace(day, messages=messages, book=book)])
    with Pipeline(folder, Configuration.load(folder.settings_file, None, None)) as pipeline:
        pipeline.import_files([folder.raw])
        plan = pipeline.plan(day.symbol)
        stored, _ = (pipeline.engine.start(plan.task(stage, DATE)).result() for stage in (TICKS, SNAPSHOTS))
        print_unusable(pipeline, [day.symbol], [])
    assert "to stub quotes" in capsys.readouterr().out
    assert select(folder, "SELECT dropped_stub FROM days") == [(600,)]
    rows = read_rows(stored, Span(DATE, 10, 2000), TradingSettings(), {})
    assert rows.outages_ns.tolist() == [day.messages[[1000, 1600], 0].tolist()]

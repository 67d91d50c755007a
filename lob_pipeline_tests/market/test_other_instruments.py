"""Cleaning and snapshots in other hours and units than a US stock's."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from lob_pipeline.market.cleaning import Cleaner
from lob_pipeline.market.clock import HOUR, MINUTE
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.folds import Day, restart_cause
from lob_pipeline.market.schema import EMPTY_PRICE, MESSAGE_COLUMNS, DayFormat, Event, book_columns
from lob_pipeline.market.snapshots import snapshots
from lob_pipeline.market.taq import Taq, taq_from_ticks
from lob_pipeline.market.units import Units
from lob_pipeline.settings.market import MarketSettings

MONDAY = dt.date(2025, 3, 24)
NOON = 12 * HOUR
REBAR = {"timezone": "Asia/Shanghai", "sessions": ["21:00-23:00", "09:00-10:15", "10:30-11:30", "13:30-15:00"]}
ALWAYS = {"timezone": "UTC", "sessions": ["00:00-24:00"]}
QUOTE = [32_010_000, 5, 32_000_000, 7]


def clean(messages, book, price_decimals=4, size_decimals=0, **settings):
    events = pa.table(list(np.array(messages).T), names=MESSAGE_COLUMNS)
    metadata = DayFormat(price_decimals, size_decimals, paired=False).to_metadata()
    cleaner = Cleaner(events.replace_schema_metadata(metadata), MONDAY, MarketSettings(**settings))
    rows = pa.table(list(np.array(book).T), names=book_columns(len(book[0]) // 4))
    batches = list(cleaner.ticks(rows.to_batches(3)))
    return pa.Table.from_batches(batches) if batches else None, cleaner.summary


def update(time_ns):
    return [round(time_ns), Event.BOOK_UPDATE, 0, 0, 0, 0]


def test_margins_are_at_the_ends_of_the_day_and_each_break_starts_a_run():
    hours = [-51.25, -50.75, -50.5, -49.5, -49, 8.75, 9, 10.25, 10.5, 13.5, 14.25, 14.5, 15]
    rows, summary = clean([update(hour * HOUR) for hour in hours], [QUOTE] * len(hours), **REBAR)
    assert (rows["time_ns"].to_numpy() / HOUR).tolist() == [-50.5, -49.5, 9, 10.5, 13.5, 14.25]
    assert rows["run"].to_pylist() == [0, 0, 1, 2, 3, 3]
    assert (np.array(summary.breaks_ns) / HOUR).tolist() == [[-49, 9], [10.25, 10.5], [11.5, 13.5]]
    assert (summary.dropped["outside_hours"], summary.halts_ns) == (7, [])
    assert summary.kept_ns == (90 + 75 + 60 + 60) * MINUTE
    assert summary.lost_ns["outside_hours"] == 60 * MINUTE


def test_with_no_evening_the_first_open_is_the_mornings():
    rows, _ = clean([update(hour * HOUR) for hour in (9, 9.25, 9.5)], [QUOTE] * 3, **REBAR)
    assert (rows["row"].to_pylist(), rows["run"].to_pylist()) == ([2], [0])


def test_a_quote_has_no_time_weight_during_a_break():
    wide = [32_020_000, 5, 32_000_000, 7]
    _, summary = clean(
        [update(hour * HOUR) for hour in (10.5, 11.25, 13.75, 14.5)], [QUOTE, wide, QUOTE, QUOTE], **REBAR
    )
    assert summary.one_tick_spread == (45 + 45) / (45 + 30 + 45)


def walk(first, tick, spread=1, rows=200):
    bids = first + tick * (np.arange(rows) % 12)
    return [[bid + spread * tick, 5, bid, 7] for bid in bids.tolist()]


def tick_of(book, decimals=4, **settings):
    summary = clean([update(NOON + n) for n in range(len(book))], book, decimals, **settings)[1]
    return summary.units.price(summary.tick_size)


@pytest.mark.parametrize("settings", [ALWAYS, {}], ids=["described", "taken for a US stock"])
@pytest.mark.parametrize(
    ("price", "tick", "decimals"),
    [
        (4800, 0.25, 4),
        (3200, 1, 4),
        (110, 1 / 64, 6),
        (60_000, 0.5, 4),
        (0.65, 1e-5, 5),
        (1.08, 5e-5, 5),
        (9e7, 1000, 4),
    ],
)
def test_the_quotes_show_any_tick(price, tick, decimals, settings):
    book = walk(round(price * 10**decimals), round(tick * 10**decimals))
    assert tick_of(book, decimals, **settings) == tick


def test_neither_a_wide_spread_nor_a_stray_price_hides_the_tick():
    assert tick_of(walk(48_000_000, 2500, spread=3), **ALWAYS) == 0.25
    assert tick_of([*walk(48_000_000, 2500), [48_000_001, 5, 48_000_000, 7]], **ALWAYS) == 0.25


def test_a_thin_stock_on_round_prices_keeps_a_us_tick():
    assert tick_of(walk(1_000_000, 2500, spread=3)) == 0.05


def test_only_a_us_stock_has_a_finer_grid_below_one():
    book = [np.ravel([(5000 + 100 * n, n + 1, 4900 - 100 * n, 9) for n in range(5)])]
    trade = [[NOON, Event.EXECUTION, 0, 1, 5000, -1]]
    for settings, second_level in ((ALWAYS, 2), ({}, 0)):
        rows, summary = clean(trade, book, tick_size=0.01, **settings)
        assert snapshots(rows, summary.tick_size, 5, summary.units)["ask_size_2"].to_pylist() == [second_level]
    with pytest.raises(DataError, match=r"0.49 EUR and 0.505 EUR are not multiples of the 0.01 EUR tick"):
        clean(trade, [[5050, 1, 4900, 1]], tick_size=0.01, currency="EUR", **ALWAYS)


def test_a_cheap_contracts_one_tick_spread_is_no_stub():
    assert clean([update(NOON)], [[1000, 5, 500, 7]], tick_size=0.05, **ALWAYS)[1].ticks == 1


def test_a_set_tick_may_have_more_decimals_than_the_days_prices():
    book = [[1_100_625, 5, 1_100_000, 7, EMPTY_PRICE, 0, 1_099_375, 2]]
    rows, summary = clean([[NOON, Event.EXECUTION, 0, 1, 1_100_000, 1]], book, tick_size=1 / 64, **ALWAYS)
    assert (summary.tick_size, summary.units.price_decimals) == (15_625, 6)
    prices = rows.select(["price", "ask_price_1", "ask_price_2", "price_scale"]).to_pylist()[0]
    assert [*prices.values()] == [110_000_000, 110_062_500, EMPTY_PRICE, 1_000_000]


def test_prices_above_the_mark_of_an_empty_level_are_prices():
    book = [[60_001 * 10**9, 5, 60_000 * 10**9, 7], [EMPTY_PRICE, 0, 60_000 * 10**9, 7]]
    summary = clean([update(NOON), update(NOON + 1)], book, 9, **ALWAYS)[1]
    assert (summary.ticks, summary.dropped["one_sided"]) == (1, 1)


def test_a_trade_is_exact_where_its_value_overflows_and_its_sizes_are_fractions():
    price = 60_000 * 10**9
    tick = 10**8
    trades = [[NOON, Event.EXECUTION, 0, size * 10**7, price + ticks * tick, -1] for size, ticks in ((1, 0), (2, 4))]
    rows, summary = clean(trades, [[price + 5 * tick, 1_500_000, price + 4 * tick, 10**5]] * 2, 9, 8, **ALWAYS)
    (found,) = snapshots(rows, summary.tick_size, 1, summary.units).to_pylist()
    assert (found["trade_size"], found["trade_price"]) == (0.3, price + 3 * tick)
    assert (found["ask_size_1"], found["bid_size_1"], summary.units.size_unit) == (0.015, 0.001, 0.001)

    taq = taq_from_ticks(rows, summary.tick_size, summary.units)
    assert taq.to_table()["ask_price"].to_pylist() == [60_000.5] * 2
    again = Taq.from_table(taq.to_table().to_pandas())
    assert (again.tick_size, again.trades.size.tolist(), again.units.size_unit) == (tick, [0.3], 0.001)


def test_a_trade_just_before_midnight_is_a_trade():
    settings = {"timezone": "UTC", "sessions": ["17:00-16:00"]}
    rows, summary = clean([[time, Event.EXECUTION, 0, 2, QUOTE[0], -1] for time in (-1, 0)], [QUOTE] * 2, **settings)
    assert snapshots(rows, summary.tick_size, 1, summary.units)["time_ns"].to_pylist() == [-1, 0]


def test_other_decimals_do_not_restart_a_history_but_another_venue_does():
    before = Day(MONDAY, 1, 100, 200_000, 200_000, venue="XNAS")
    assert restart_cause(before, Day(MONDAY, 1, 10_000, 20_000_000, 0, Units(price_decimals=6))) is None
    assert restart_cause(before, Day(MONDAY, 1, 100, 200_000, 0, venue="N")) == "the venue changed from XNAS to N"

"""A simulated stock, turned into a bond future with evening sessions, goes from a table to the views."""

import dataclasses
import datetime as dt

import numpy as np
import pandas as pd
import pytest

from lob_pipeline.cli.day_notes import reader_drops
from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.market.clock import HOUR
from lob_pipeline.market.schema import DayFormat, Event, book_columns
from lob_pipeline.stages.market.days import cleaned_days
from lob_pipeline.stages.market.folds import BRANCHES, timeline
from lob_pipeline_tests.helpers import lob, select, simulated_days, small_folder

SETTINGS = """
preset = "quick"
[recreation]
models = ["ladder", "median"]
samples.window = 4
[trading]
segments = { length = 200, count = 2 }
ppo = { steps = 256, rollout_steps = 128, checkpoints = 1, sample_actions = true }
[symbols.BOND]
trading.rules = { fee = 0, fee_rate = 0.0001 }
[symbols.BOND.market]
timezone = "Europe/Berlin"
sessions = ["20:30-23:00", "09:00-13:00"]
multiplier = 1000
currency = "EUR"
"""
DAYS = simulated_days(7, rows=4000)
WHOLE_SIZES = DAYS[2].date  # a day with other decimals than the rest


def as_bond(day, levels):
    """The morning until noon moves to the evening before. A cent becomes 1/64, and a lot of 100 shares 0.001."""
    time_ns, event, _, size, price, direction = day.messages.T
    evening_days = 3 if day.date.weekday() == 0 else 1
    moved = time_ns + np.where(time_ns < 12 * HOUR, (11 - 24 * evening_days) * HOUR, -3 * HOUR)
    per_unit = 1 if day.date == WHOLE_SIZES else 100_000
    book = day.book[:, : 4 * levels] / ([6400, per_unit] * 2 * levels)
    return pd.DataFrame(book, columns=book_columns(levels)).assign(
        time=np.datetime64(day.date, "ns") + moved,
        symbol="BOND",
        trade_price=price / 6400,
        trade_size=size * (event == Event.EXECUTION) / per_unit,
        trade_direction=direction,
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The stock itself shares the folder, on one day. The bond lacks a Thursday, and its last day has no depth."""
    folder = small_folder(tmp_path_factory.mktemp("bond"), DAYS[:1], SETTINGS)
    lob(folder, "ingest")
    types = select(folder, "SELECT DISTINCT typeof(ask_size_1), typeof(ask_price) FROM snapshots")
    for day in (*DAYS[:3], *DAYS[4:]):
        as_bond(day, 1 if day is DAYS[-1] else 5).to_parquet(folder.raw / f"{day.date}.parquet")
    return folder, lob(folder, "run", "--symbol", "BOND"), types


def test_prices_and_sizes_are_exact_and_a_stock_keeps_its_own(run):
    folder, _, types_before_the_bond = run
    assert types_before_the_bond == [("BIGINT", "DOUBLE")]
    rows = "SELECT {} FROM snapshots WHERE symbol = '{}' AND date = '2024-03-04' ORDER BY time_ns"
    moved = "round(100 * trade_price) / 64, ask_size_3 / 1e5, trade_size / 1e5"
    stock = select(folder, rows.format(moved, DAYS[0].symbol))
    assert select(folder, rows.format("trade_price, ask_size_3, trade_size", "BOND")) == stock != []
    days = "SELECT DISTINCT tick_size, size_unit, currency, breaks FROM days ORDER BY ALL"
    assert select(folder, days) == [(0.01, 1, "USD", 0), (1 / 64, 0.001, "EUR", 1), (1 / 64, 1, "EUR", 1)]
    deepest = "SELECT row, bid_price_5, bid_size_5, bid_size_6 FROM ticks WHERE symbol = 'BOND' ORDER BY date, row"
    first = select(folder, f"{deepest} LIMIT 1")[0]
    assert first[1:] == (DAYS[0].book[first[0], 18] / 6400, DAYS[0].book[first[0], 19] / 1e5, None)


def test_scores_have_the_clocks_hours_and_a_day_without_depth_is_recreated_in_its_units(run):
    folder = run[0]
    hours = {hour for (hour,) in select(folder, "SELECT hour FROM hourly_scores")}
    assert {12, 22} <= hours <= {9, 10, 11, 12, 21, 22}
    assert select(folder, "SELECT min(time_ns) // 3.6e12 < -49 FROM predictions WHERE date = '2024-03-11'") == [(True,)]
    sizes = np.array(select(folder, "SELECT ask_size_2 FROM recreated_book"))
    assert (sizes == sizes.round(3)).all() and (sizes != sizes.round(2)).any()
    assert select(folder, "SELECT DISTINCT ask_price * 64 % 1 FROM recreated_book") == [(0,)]


def test_profit_has_the_multiplier_the_fee_by_value_and_the_currency(run):
    folder, printed, _ = run
    trades = "SELECT side, entry_price, exit_price, net_cash FROM trades WHERE fill_model = 'realistic'"
    side, entry, leave, cash = map(np.array, zip(*select(folder, trades), strict=True))
    assert cash == pytest.approx(1000 * (np.where(side == "long", 1, -1) * (leave - entry) - 0.0001 * (entry + leave)))
    assert select(folder, "SELECT DISTINCT currency FROM walk_forward_pnl") == [("EUR",)]
    assert "EUR" in printed


def test_status_names_the_missing_weekday_only(run):
    assert f"BOND: {dt.date(2024, 3, 7)}\n" in lob(run[0], "status")


def test_a_partial_book_is_never_used_and_what_its_reader_left_out_is_shown(run):
    source = DayFormat(is_partial_book=True, venue="consolidated", dropped={"unknown_side": 2, "zero_size": 1200})
    plan = Plans(run[0]).of("BOND", Configuration.load(run[0].settings_file))
    days = cleaned_days(plan)
    days[WHOLE_SIZES]["source"] = dataclasses.asdict(source)
    for branch in BRANCHES:
        assert "the book is partial" in timeline(plan, branch).unusable[WHOLE_SIZES]
        assert WHOLE_SIZES not in timeline(plan, branch).days
    assert list(reader_drops(days)) == [(WHOLE_SIZES, "2 unknown side, 1,200 zero size")]

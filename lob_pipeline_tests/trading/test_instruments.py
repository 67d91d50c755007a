"""Trading across breaks, with a multiplier, a fee by value and fewer than ten levels."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from lob_pipeline.market.clock import DAY, MINUTE
from lob_pipeline.market.units import Units
from lob_pipeline.settings.trading import RuleSettings
from lob_pipeline.trading.one_share.backtest import day_totals, intraday_columns, trade_columns
from lob_pipeline.trading.one_share.book_rows import fit_scaling, rows_from_table
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.rules import BUY, VOLUME_INPUTS
from lob_pipeline.trading.one_share.tape import CANCELLED, make_tape
from lob_pipeline.trading.strategies.yardsticks import Random, follow
from lob_pipeline_tests.helpers import TEN, UNSCALED, simulated_ticks, ticks_of

FUTURE = Units(multiplier=10, currency="CNY", is_us_stock=False)


@pytest.mark.parametrize(
    ("fill_model", "rules", "cash"),
    [
        ("realistic", {"fee": 0, "fee_rate": 1e-4}, 100 - 3.201 - 3.211),
        ("realistic", {"fee": 2, "fee_rate": 1e-4}, 100 - 3.201 - 3.211 - 4),
        ("paper", {"fee": 2, "fee_rate": 1e-4}, 100),
    ],
)
def test_ten_tonnes_bought_at_3201_and_sold_at_3211(fill_model, rules, cash):
    book = replace(ticks_of((0, 3200, 3201), (10, 3200, 3201), (20, 3211, 3212)), tick_size=10_000, units=FUTURE)
    played = follow(make_tape(book, UNSCALED, fill_model, RuleSettings(**rules)), BUY)
    trades = trade_columns(played, book)
    assert (trades["entry_price"].tolist(), trades["exit_price"].tolist()) == ([3201], [3211])
    assert trades["net_cash"] == pytest.approx([cash])
    assert day_totals(played, book, trades)["net_cash"] == pytest.approx(cash)


def test_the_fee_is_capped_below_one_only_for_a_us_stock():
    def profit(units):
        book = replace(ticks_of((0, 49, 50), (10, 50, 51)), units=units)
        return book.in_cash(
            follow(make_tape(book, UNSCALED, "realistic", RuleSettings()), BUY).episode.account["profit"]
        )

    assert profit(Units()) == pytest.approx(-2 * 0.0015)
    assert profit(Units(is_us_stock=False)) == pytest.approx(-2 * 0.003)


def test_a_break_cancels_an_order_in_flight_and_has_no_minutes():
    rows = [(0, 100, 101), (59_999.5, 100, 101), (600_000, 110, 111), (660_001, 110, 111)]
    pause = np.array([[TEN + MINUTE, TEN + 10 * MINUTE]])
    book = replace(ticks_of(*rows, halts_ms=[60_000]), halts_ns=np.empty(0, np.int64), breaks_ns=pause)
    tape = make_tape(book, UNSCALED, "realistic", RuleSettings(fee=0))
    assert tape.fill_rows.tolist() == [9, CANCELLED]
    played = follow(tape, BUY)
    minutes = intraday_columns(played, book, trade_columns(played, book))
    assert ((minutes["time_ns"] - TEN) // MINUTE).tolist() == [0, 1, 11, 12]
    assert minutes["net_ticks"].tolist() == [0, -0.5, 9.5, 9]


def test_the_random_yardstick_plays_an_evening():
    book = rows_from_table(simulated_ticks(), 100)
    book = replace(book, time_ns=book.time_ns - 3 * DAY)
    tape = make_tape(book, UNSCALED, "realistic", RuleSettings())
    assert len(Random().act(book, tape, "realistic").episode.trades)


def with_five_levels(rows):
    deep = [f"{side}_size_{level}" for side in ("ask", "bid") for level in range(6, 11)]
    kept = {name: pa.nulls(len(rows), pa.int64()) if name in deep else rows[name] for name in rows.column_names}
    return pa.table(kept)


def test_a_level_that_the_day_or_the_training_lacks_reads_as_zero():
    ten = rows_from_table(simulated_ticks(), 100)
    five = rows_from_table(with_five_levels(simulated_ticks()), 100)
    expected = fit_scaling([ten]).volumes(ten).reshape(-1, 10) * (np.arange(10) < 5)
    for training, book in (([five], five), ([ten], five), ([ten, five], ten)):
        assert np.allclose(fit_scaling(training).volumes(book).reshape(-1, 10), expected, atol=1e-4)
    tape = make_tape(five, fit_scaling([five]), "realistic", RuleSettings())
    state = TradingEnv([tape], volume_noise=1).reset(seed=0)[0][:VOLUME_INPUTS].reshape(-1, 10)
    assert state[:, :5].all() and not state[:, 5:].any()


def test_the_state_counts_sizes_in_their_unit():
    shares = rows_from_table(simulated_ticks(), 100)
    coins = replace(shares, volumes=shares.volumes / 10**6, units=Units(size_decimals=6, size_unit=1e-6))
    assert np.allclose(fit_scaling([coins]).volumes(coins), fit_scaling([shares]).volumes(shares), atol=1e-3)

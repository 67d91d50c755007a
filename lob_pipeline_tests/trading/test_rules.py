from dataclasses import replace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.env_checker import check_env as sb3_check

from lob_pipeline.settings.trading import RuleSettings
from lob_pipeline.trading.one_share.backtest import day_totals, intraday_columns, trade_columns
from lob_pipeline.trading.one_share.book_rows import rows_from_table
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.rules import BUY, SELL, STAY, STOP
from lob_pipeline.trading.one_share.tape import make_tape
from lob_pipeline.trading.ppo.training import future_marks
from lob_pipeline.trading.strategies.yardsticks import follow
from lob_pipeline_tests.helpers import TEN, UNSCALED, simulated_ticks, ticks_of


def start(ticks, fill_model="realistic", state=203, **rules):
    env = TradingEnv([make_tape(ticks, UNSCALED, fill_model, RuleSettings(**rules))], state)
    env.reset()
    return env


def act(env, *actions):
    """The position, and the reward of the last action."""
    observation, reward, *_ = [env.step(action) for action in actions][-1]
    return observation[200], round(reward, 9)


def quotes(*bids):
    return ticks_of(*[(10 * n, bid, bid + 1) for n, bid in enumerate(bids)])


# The position is taken at 100/101, and the second action meets 105/106. A round trip pays 0.6 in fees.
@pytest.mark.parametrize(
    ("first", "action", "position", "reward"),
    [
        (STAY, SELL, -1, 0),
        (STAY, STAY, 0, 0),
        (STAY, BUY, 1, 0),
        (STAY, STOP, 0, 0),
        (BUY, SELL, 0, 105 - 101 - 0.6),
        (BUY, STAY, 1, 0),
        (BUY, BUY, 1, 0),
        (BUY, STOP, 1, 0),
        (SELL, SELL, -1, 0),
        (SELL, STAY, -1, 0),
        (SELL, BUY, 0, 100 - 106 - 0.6),
        (SELL, STOP, 0, 100 - 106 - 0.6),
    ],
)
def test_the_action_table(first, action, position, reward):
    assert act(start(quotes(100, 105, 105, 105)), first, action) == (position, pytest.approx(reward))


def test_the_stop_closes_a_losing_long_and_spares_a_winning_short():
    assert act(start(quotes(200, 195, 195, 195)), BUY, STOP) == (0, -6.6)
    assert act(start(quotes(200, 195, 195, 195)), SELL, STOP) == (-1, 0)


def test_the_stop_counts_fees_and_the_days_realized_profit():
    assert act(start(quotes(100, 101, 101, 101)), BUY, STOP) == (0, -0.6)
    assert act(start(quotes(100, 101, 101, 101), fee=0), BUY, STOP) == (1, 0)
    assert act(start(quotes(100, 110, 110, 105, 105, 105)), BUY, SELL, BUY, STOP) == (1, 0)  # 8.4 - 6.6
    assert act(start(quotes(100, 110, 110, 103, 103, 103)), BUY, SELL, BUY, STOP) == (0, -8.6)


def test_a_stop_can_end_the_day():
    for ends in (False, True):
        env = start(quotes(100, 95, 95, 95), stop_ends_day=ends)
        act(env, BUY, STOP)
        assert env.episode.finished == ends


def test_an_open_position_closes_on_the_last_row():
    env = start(quotes(100, 100, 103))
    assert act(env, BUY, STAY) == (0, 1.4)
    assert env.episode.finished


BURST = ticks_of(
    (0, 100, 101), (0, 101, 102), (0.4, 102, 103), (1, 103, 104), (1, 104, 105), (1.1, 105, 106), (9, 110, 111)
)


def test_realistic_fills_decide_after_a_burst_and_fill_a_millisecond_later():
    env = start(BURST)
    assert (env.episode.tape.decision_rows - 9).tolist() == [1, 2, 4, 5]
    act(env, BUY)
    assert env.episode.account["entry_price"] == 105
    assert env.episode.account["decision"] == 2  # at 0.4 ms the order was still in flight
    assert act(env, SELL) == (0, 105 - 105 - 0.6)


def test_paper_fills_decide_on_every_row_fill_on_the_next_and_are_free():
    env = start(BURST, "paper")
    assert (env.episode.tape.decision_rows - 9).tolist() == [0, 1, 2, 3, 4, 5]
    assert act(env, BUY, STAY, SELL) == (0, 103 - 102)
    played = follow(env.episode.tape, np.array([[BUY], [STAY], [SELL], [STAY], [STAY], [STAY]]))
    assert trade_columns(played, BURST)["burst_fills"].tolist() == [1]


HALTED = ticks_of((0, 100, 101), (10, 100, 101), *[(5000 + 10 * n, 90, 91) for n in range(12)], halts_ms=[10.5])


@pytest.mark.parametrize("fill_model", ["realistic", "paper"])
def test_a_halt_cancels_an_order_in_flight_and_a_position_is_held_through_it(fill_model):
    assert act(start(HALTED, fill_model), STAY, BUY) == (0, 0)
    env = start(HALTED, fill_model, fee=0)
    assert (env.episode.tape.decision_rows - 9).tolist() == [0, 1, 11, 12]  # no history spans the halt
    assert act(env, BUY, SELL) == (1, 0)
    assert act(env, SELL) == (0, 90 - 101)


def with_outage(book, start_ms, end_ms):
    return replace(book, outages_ns=TEN + (np.array([[start_ms, end_ms]]) * 1e6).astype(np.int64))


@pytest.mark.parametrize(("start_ms", "end_ms", "position"), [(0.5, 10, 0), (1, 10, 0), (1.1, 10, 1), (0.2, 1, 1)])
def test_an_order_that_arrives_in_an_outage_is_cancelled(start_ms, end_ms, position):
    book = ticks_of((0, 100, 101), (end_ms, 110, 111), (20, 110, 111), (30, 110, 111))
    assert act(start(with_outage(book, start_ms, end_ms)), BUY) == (position, 0)


def test_nothing_is_decided_on_a_row_that_a_dropped_one_follows_at_once():
    env = start(with_outage(quotes(100, 100, 100, 100), 10, 20))
    assert (env.episode.tape.decision_rows - 9).tolist() == [0, 2]


# A long from the first ask to the last bid, with a fee of $0.003 unless 0.3% of a price below $1 is less.
@pytest.mark.parametrize(
    ("tick_size", "entry", "leave", "fee", "cash"),
    [
        (100, 20.00, 20.05, 0.003, 0.05 - 0.006),
        (1, 0.50, 0.60, 0.003, 0.10 - 0.0015 - 0.0018),
        (1, 0.50, 0.60, 0.001, 0.10 - 0.002),
        (1, 0.90, 1.10, 0.005, 0.20 - 0.0027 - 0.005),
        (100, 0.90, 1.10, 0.005, 0.20 - 0.0027 - 0.005),
    ],
)
def test_profit_in_cash_and_the_fee_cap_below_a_dollar(tick_size, entry, leave, fee, cash):
    ask, bid = entry * 1e4 / tick_size, leave * 1e4 / tick_size
    book = replace(ticks_of((10_000, ask - 1, ask), (70_000, bid, bid + 1)), tick_size=tick_size)
    played = follow(make_tape(book, UNSCALED, "realistic", RuleSettings(fee=fee)), BUY)
    trades = trade_columns(played, book)
    assert trades["net_cash"].tolist() == pytest.approx([cash])
    assert day_totals(played, book, trades)["net_cash"] == pytest.approx(cash)
    half_spread, entry_fee = tick_size / 2e4, min(fee, 0.003 * entry)
    assert intraday_columns(played, book, trades)["net_cash"] == pytest.approx([-half_spread - entry_fee, cash])
    mirrored = follow(make_tape(book.mirrored(), UNSCALED, "realistic", RuleSettings(fee=fee)), SELL)
    assert mirrored.episode.account["profit"] == pytest.approx(cash * 1e4 / tick_size)


@pytest.mark.parametrize("tick_size", [1, 100])
def test_the_state_does_not_show_on_which_side_of_a_dollar_the_day_will_mostly_lie(tick_size):
    prices = np.array([(9990, 9991), (9994, 9997), (10_100, 10_200), (10_100, 10_200)]) / tick_size
    env = start(replace(ticks_of(*[(10 * n, *row) for n, row in enumerate(prices)]), tick_size=tick_size))
    assert env.step(BUY)[0][200:] == pytest.approx([1, 3, 3])
    assert env.step(STAY)[0][200:] == pytest.approx([1, 1.09, 1])


def test_the_three_states():
    ticks = ticks_of((0, 100, 101), (10, 104, 107), (20, 104, 107))
    for state, rest in ((201, [1]), (202, [1, 3]), (203, [1, 3, 3])):
        observation = start(ticks, state=state).step(BUY)[0]
        np.testing.assert_allclose(observation[:200], np.log1p(np.arange(20, 220)), rtol=1e-6)
        assert observation[200:].tolist() == rest
    assert start(ticks).step(SELL)[0][200:].tolist() == [-1, -7, 3]


@given(st.integers(0, 999), st.sampled_from(["realistic", "paper"]), st.sampled_from([0, 1, 500]))
def test_trades_sum_to_the_profit_and_shaping_adds_nothing(seed, fill_model, latency_ms):
    ticks = rows_from_table(simulated_ticks(), 100).cut(seed, seed + 1500)
    tape = make_tape(ticks, UNSCALED, fill_model, RuleSettings(latency_ms=latency_ms))
    plan = np.random.default_rng(seed).choice(4, (len(tape.decision_rows), 1), p=[0.1, 0.75, 0.1, 0.05])
    played = follow(tape, plan)
    trades = trade_columns(played, ticks)
    profit = day_totals(played, ticks, trades)["net_ticks"]
    signed = np.where(trades["side"] == "long", 100, -100) * (trades["exit_price"] - trades["entry_price"])
    assert profit == pytest.approx(trades["net_ticks"].sum()) == signed.sum() - len(signed) * 2 * tape.fee
    assert (trades["entry_time_ns"][1:] >= trades["exit_time_ns"][:-1]).all()
    assert trades["entry_time_ns"][0] > TEN

    env = TradingEnv([tape._replace(marks=future_marks(ticks.mid, 300))])
    assert sum(env.step(action)[1] for action in played.actions) == pytest.approx(profit)


def test_the_environment_passes_both_checkers():
    ticks = rows_from_table(simulated_ticks(), 100)
    tapes = [make_tape(part, UNSCALED, "realistic", RuleSettings()) for part in (ticks, ticks.mirrored())]
    gymnasium_check(TradingEnv(tapes, volume_noise=0.5), skip_render_check=True)
    sb3_check(TradingEnv(tapes))

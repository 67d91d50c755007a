import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.env_checker import check_env as sb3_check

from lob_pipeline.settings import RuleSettings
from lob_pipeline.trading.ppo.training import future_marks
from lob_pipeline.trading.simulation.backtest import day_totals, trade_columns
from lob_pipeline.trading.simulation.book_rows import ticks_from_table
from lob_pipeline.trading.simulation.environment import TradingEnv
from lob_pipeline.trading.simulation.rules import BUY, SELL, STAY, STOP
from lob_pipeline.trading.simulation.tape import make_tape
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
    assert act(start(quotes(100, 95, 95, 95)), BUY, STOP) == (0, -6.6)
    assert act(start(quotes(100, 95, 95, 95)), SELL, STOP) == (-1, 0)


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


def test_an_open_position_closes_on_the_last_tick():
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


def test_the_three_states():
    ticks = ticks_of((0, 100, 101), (10, 104, 107), (20, 104, 107))
    for state, rest in ((201, [1]), (202, [1, 3]), (203, [1, 3, 3])):
        observation = start(ticks, state=state).step(BUY)[0]
        np.testing.assert_allclose(observation[:200], np.log1p(np.arange(20, 220)), rtol=1e-6)
        assert observation[200:].tolist() == rest
    assert start(ticks).step(SELL)[0][200:].tolist() == [-1, -7, 3]


@given(st.integers(0, 999), st.sampled_from(["realistic", "paper"]), st.sampled_from([0, 1, 500]))
def test_trades_sum_to_the_profit_and_shaping_adds_nothing(seed, fill_model, latency_ms):
    ticks = ticks_from_table(simulated_ticks(), 100).cut(seed, seed + 1500)
    tape = make_tape(ticks, UNSCALED, fill_model, RuleSettings(latency_ms=latency_ms))
    plan = np.random.default_rng(seed).choice(4, (len(tape.decision_rows), 1), p=[0.1, 0.75, 0.1, 0.05])
    played = follow(tape, plan)
    trades = trade_columns(played, ticks)
    profit = day_totals(played, trades)["net_ticks"]
    signed = np.where(trades["side"] == "long", 100, -100) * (trades["exit_price"] - trades["entry_price"])
    assert profit == pytest.approx(trades["net_ticks"].sum()) == signed.sum() - len(signed) * 2 * tape.fee
    assert (trades["entry_time_ns"][1:] >= trades["exit_time_ns"][:-1]).all()
    assert trades["entry_time_ns"][0] > TEN

    env = TradingEnv([tape._replace(marks=future_marks(ticks.mid, 300))])
    assert sum(env.step(action)[1] for action in played.actions) == pytest.approx(profit)


def test_the_environment_passes_both_checkers():
    ticks = ticks_from_table(simulated_ticks(), 100)
    tapes = [make_tape(part, UNSCALED, "realistic", RuleSettings()) for part in (ticks, ticks.mirrored())]
    gymnasium_check(TradingEnv(tapes, volume_noise=0.5), skip_render_check=True)
    sb3_check(TradingEnv(tapes))

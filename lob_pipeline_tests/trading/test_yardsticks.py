import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lob_pipeline.settings.trading import PpoSettings, RuleSettings
from lob_pipeline.trading.one_share.backtest import intraday_columns, trade_columns
from lob_pipeline.trading.one_share.rules import BUY, SELL, STAY
from lob_pipeline.trading.one_share.tape import make_tape
from lob_pipeline.trading.ppo.tuning import suggest
from lob_pipeline.trading.strategies.yardsticks import BuyAndHold, Hindsight, NeverTrade, Thresholds, follow
from lob_pipeline_tests.helpers import UNSCALED, ticks_of


def profit(played):
    return played.episode.account["profit"]


@given(st.lists(st.integers(95, 105), min_size=7, max_size=7), st.sampled_from(["realistic", "paper"]))
def test_hindsight_equals_the_best_of_all_action_sequences(bids, fill_model):
    times = (0, 0.5, 2, 4, 9, 9.5, 20)
    ticks = ticks_of(*[(time, bid, bid + 1) for time, bid in zip(times, bids, strict=True)])
    tape = make_tape(ticks, UNSCALED, fill_model, RuleSettings())
    plans = itertools.product((SELL, STAY, BUY), repeat=6)
    best = max(profit(follow(tape, np.array(plan)[:, None])) for plan in plans)
    assert profit(Hindsight().act(ticks, tape, fill_model)) == pytest.approx(best)


def test_holding_is_marked_to_the_mid_each_minute():
    ticks = ticks_of((10_000, 100, 101), (70_000, 104, 105), (130_000, 103, 104))
    tape = make_tape(ticks, UNSCALED, "realistic", RuleSettings())
    played = BuyAndHold().act(ticks, tape, "realistic")
    minutes = intraday_columns(played, ticks, trade_columns(played, ticks))
    assert minutes["net_ticks"] == pytest.approx([-0.5 - 0.3, 3.5 - 0.3, 2 - 0.6])
    assert profit(NeverTrade().act(ticks, tape, "realistic")) == 0


def test_thresholds_hold_a_position_until_the_signal_turns():
    ticks = ticks_of(*[(10 * n, 100, 101) for n in range(7)])
    tape = make_tape(ticks, UNSCALED, "realistic", RuleSettings())
    played = Thresholds(0.5, -0.2).play(tape, np.array([0.4, 0.6, -0.1, -0.3, -0.6, 0.3]))
    assert played.actions.tolist() == [STAY, BUY, STAY, SELL, SELL, BUY]


def test_tuning_starts_from_the_preset_repeats_and_moves_towards_the_optimum():
    usual, trials = PpoSettings(weight_decay=0, shaping_horizon=0), []
    for number in range(12):
        values = suggest(usual, number, trials if number >= 4 else [])
        trials.append((values, -(np.log(values["entropy"] / 0.01) ** 2)))
    assert trials[0][0] == {"learning_rate": usual.learning_rate, "entropy": usual.entropy}
    assert suggest(usual, 5, trials[:5]) == trials[5][0]
    assert max(value for _, value in trials[4:]) > -0.01

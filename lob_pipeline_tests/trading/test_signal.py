"""PPO finds a planted signal and finds nothing where there is none. The full-size check is a benchmark."""

import pytest

from benchmarks.known_truth import Market


def test_ppo_earns_most_of_what_the_knowing_rule_earns():
    market = Market(signal=True, days=(8, 4, 8))
    assert market.share_of_knowing_rule(seed=0) > 0.7


@pytest.mark.parametrize("leak", [False, True])
def test_without_a_signal_there_is_no_profit_from_mid_to_mid_unless_a_feature_leaks(leak):
    trades, t_statistic = Market(signal=False, days=(3, 1, 3), leak=leak, steps=300_000).mid_profit(seed=0)
    assert trades > 100
    assert (abs(t_statistic) > 3) == leak

import numpy as np
import pytest

from lob_pipeline.intervals import block_totals, interval_of_total


def test_blocks_are_days_when_there_are_ten_and_else_never_shorter_than_asked():
    assert block_totals(np.ones(250), np.arange(10).repeat(25), 10).tolist() == [25] * 10
    assert block_totals(np.ones(50), np.arange(2).repeat(25), 10).tolist() == [13, 12, 13, 12]


def test_under_ten_blocks_give_no_verdict():
    verdicts = [interval_of_total(np.ones(count), np.zeros(count), 10).verdict("up", "down") for count in (99, 100)]
    assert verdicts == ["too little data", "up"]


def test_the_interval_allows_for_correlation_within_blocks():
    draws = np.random.default_rng(0).normal(size=100)
    low, high = interval_of_total(draws.repeat(10), np.zeros(1000), 10)
    assert (high - low) / 2 == pytest.approx(1.96 * 10 * draws.std() * 100**0.5, rel=0.06)


NOISE = {  # each has a mean of 0
    "normal": lambda random, shape: random.normal(size=shape),
    "heavy-tailed": lambda random, shape: random.standard_t(3, shape),
    "skewed": lambda random, shape: random.exponential(size=shape) - 1,
}


def verdict_rate(totals):
    intervals = [interval_of_total(each, np.arange(len(each)), 1) for each in totals]
    return np.mean([interval.verdict("up", "down") != "no clear difference" for interval in intervals])


@pytest.mark.parametrize(("noise", "blocks"), [("normal", 10), ("heavy-tailed", 10), ("skewed", 10), ("skewed", 30)])
def test_about_one_in_twenty_verdicts_on_pure_noise_is_false(noise, blocks):
    """The rate of 1,200 trials has a standard error of 0.006."""
    assert 0.025 < verdict_rate(NOISE[noise](np.random.default_rng(0), (1200, blocks))) < 0.068


def test_a_real_effect_is_still_found():
    """A t-test finds a mean of one deviation in 80% of samples of ten."""
    assert verdict_rate(np.random.default_rng(0).normal(1, 1, (300, 10))) > 0.68


def test_totals_that_are_mostly_zero_give_a_finite_interval():
    low, high = interval_of_total(np.array([5.0] + [0] * 9), np.arange(10), 1)
    assert (low, high) == pytest.approx((5 - 2.262 * 5, 5 + 3 * 2.262 * 5), abs=0.01)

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
    assert (high - low) / 2 == pytest.approx(1.96 * 10 * draws.std() * 100**0.5, rel=0.05)

"""Intervals, and the scores of what depth is used for."""

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

from lob_pipeline.recreation import uses
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.uncertainty import calibrate, estimate
from lob_pipeline_tests.helpers import taq_of
from lob_pipeline_tests.recreation.test_ladder import random_quotes
from lob_pipeline_tests.recreation.test_models import fitted, parts, untrained


def test_sweep_cost_and_imbalance_by_hand():
    deep = np.array([[200, 0, 100, 100], [0, 0, 0, 0], [900, 0, 0, 0]])
    costs = uses.sweep_cost(np.array([100, 100, 600]), deep, 600)
    assert costs == pytest.approx([(200 * 1 + 100 * 3 + 100 * 4 + 100 * 5) / 600, 500 * 5 / 600, 0])
    assert uses.imbalance(deep, deep[[2, 1, 1]]) == pytest.approx([500 / 1300, 0, -1])


def test_pinball_loss_is_scikit_learns():
    quantiles, actual = np.random.default_rng(0).random((2, 50))
    assert uses.pinball(quantiles, actual, 0.1) == pytest.approx(mean_pinball_loss(actual, quantiles, alpha=0.1))


def test_clock_times_leave_out_a_break():
    taq = taq_of(*[(second, 1001, 5, 1000, 5, 0, 0, 0) for second in (0, 7, 12, 100, 108)], run=[0, 0, 0, 1, 1])
    assert Examples(taq, "ask", {}, 0, np.arange(5)).rows_on_the_clock().tolist() == [0, 0, 1, 3, 3]


def test_a_model_of_trade_times_keeps_its_last_sizes_on_the_clock():
    model, test = fitted("ridge")[0], parts("bid")[3]
    found = uses.depths(model, test)
    rows = [row for row in test.rows_on_the_clock() if row >= test.rows[0]]
    latest_trades = np.array([test.rows[test.rows <= row][-1] for row in rows])
    assert found["clock"].sizes == pytest.approx(model.sizes(test.taq, latest_trades))
    assert np.array_equal(found["clock"].actual, test.depth["bid"][rows])


@pytest.mark.parametrize("name", ["ladder", "filter", "median"])
def test_calibrated_intervals_cover_four_fifths(name):
    def day(seed):
        depth = np.random.default_rng(seed).lognormal(7, 0.6, (1000, 4)).round()
        return Examples(random_quotes(seed, 1000), "bid", {"ask": depth, "bid": depth}, 0, np.arange(100, 1000))

    model = untrained(name)
    model.fit([day(0)], [])
    calibrate(model, [day(1)])
    assert uses.side_scores(model, uses.depths(model, day(2))["trade"])["coverage"] == pytest.approx(0.8, abs=0.03)


def test_any_model_is_surer_of_a_price_seen_lately_if_validation_bears_that_out():
    rows = np.arange(2000)
    taq = taq_of(*[(row, 1001 + row % 2, 500, 1000, 500, 0, 0, 0) for row in rows])
    depth = np.random.default_rng(0).integers(0, 2000, (2000, 4))
    depth[::2, 0] = 1000  # the price 1002, a second after it was the best
    model = untrained("median", "ask")
    model.weights["median"] = np.full(4, 1000)
    calibrate(model, [Examples(taq, "ask", {"ask": depth}, 0, rows)])
    _, low, high = estimate(model, taq, np.array([100, 101]))
    assert (high - low)[0, 0] < (high - low)[1, 0] / 4

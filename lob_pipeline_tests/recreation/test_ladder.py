import dataclasses
import math
import tracemalloc

import numpy as np
import pytest

from lob_pipeline.market.clock import SECOND
from lob_pipeline.recreation import models
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.following import quote_records
from lob_pipeline.recreation.ladder import features as features_module
from lob_pipeline.recreation.ladder.features import PRICE_SIZES, Describer
from lob_pipeline.recreation.ladder.linear import least_absolute_ridge
from lob_pipeline.recreation.ladder.network import Capacity
from lob_pipeline.recreation.models.base import Setup
from lob_pipeline_tests.helpers import taq_of


def features(taq, side="ask", rows=None):
    rows = np.arange(len(taq)) if rows is None else rows
    return np.concatenate(list(Describer(side).blocks(quote_records(taq), rows)))


def quotes(*rows, run=None):
    return taq_of(*[(*row, 0, 0, 0) for row in rows], run=run)


def random_quotes(seed, rows=400, step=1):
    """Queues of about 1,000 shares, `step` ticks apart."""
    rng = np.random.default_rng(seed)
    bid = 5000 + step * np.cumsum(rng.choice([-1, 0, 0, 1], rows))
    ask_size, bid_size = rng.integers(800, 1200, (2, rows))
    return quotes(*zip(np.cumsum(rng.integers(0, 30, rows)), bid + step, ask_size, bid, bid_size, strict=True))


def fitted(name, *days):
    """Each day is a pair of its quotes and the one size of all its deep levels."""
    train = []
    for taq, size in days:
        depth = dict.fromkeys(("ask", "bid"), np.full((len(taq), 4), size))
        train.append(Examples(taq, "ask", depth, 0, np.arange(len(taq))))
    model = models.create(Setup(name=name, side="ask", scales={}))
    model.fit(train, [])
    return model


def test_a_covered_queue_is_remembered_without_the_rush_before_the_cover():
    taq = quotes(
        (0, 1002, 100, 1000, 100),
        (1, 1002, 200, 1000, 100),
        (300, 1002, 900, 1000, 100),
        (300, 1001, 50, 1000, 100),
        (360, 1001, 50, 1000, 100),
    )
    at_once, a_minute_later = features(taq)[3:, 0]
    assert at_once["scale"] == pytest.approx(math.log(100))
    for name in ("settled", "last", "stood_above"):
        assert at_once[name] == pytest.approx(math.log(2), rel=1e-5)
    assert at_once["excess"] == pytest.approx(math.log(2) / 1.5)
    assert a_minute_later["settled"] == pytest.approx(math.log(2) / math.e)
    assert features(taq)[3]["standing"].tolist() == [1, 0, 0, 0]


def test_reveals_set_the_scale_and_an_emptied_queue_is_forgotten():
    taq = quotes(
        (0, 1001, 100, 999, 100),
        (100, 1002, 2000, 999, 100),
        (200, 1001, 100, 999, 100),
        (300, 1003, 100, 999, 100),
        (400, 1001, 100, 999, 100),
    )
    level_2 = features(taq)[:, 0]
    limited = 2000 * math.exp(-(1 + 5 / 2**2) / 2)  # the second reveal's surprise, of log 20, is over the limit
    assert np.exp(level_2["scale"]) == pytest.approx([100, 2000, 2000, limited, limited])
    assert level_2["revealed"][2] == 1.5
    assert level_2["filled"][3] == pytest.approx(11 / 12)
    assert not any(level_2[name][4] for name in PRICE_SIZES)


def filtered_shares(taq, side="ask"):
    x = features(taq, side)
    return np.exp(x["scale"] + x["filtered"])


def test_the_filter_follows_the_book_and_is_free_of_scale():
    taq = random_quotes(0)
    grown = np.where(np.arange(400) < 200, 1, 3)
    shares = filtered_shares(dataclasses.replace(taq, ask_size=grown * taq.ask_size, bid_size=grown * taq.bid_size))
    assert np.median(shares[100:200]) == pytest.approx(1000, rel=0.1)
    assert np.median(shares[300:]) == pytest.approx(3000, rel=0.1)
    tenfold = dataclasses.replace(taq, ask_size=10 * taq.ask_size, bid_size=10 * taq.bid_size)
    assert filtered_shares(tenfold) == pytest.approx(10 * filtered_shares(taq), rel=1e-4)


def test_the_filter_learns_that_one_side_is_thicker():
    taq = random_quotes(0)
    taq = dataclasses.replace(taq, ask_size=taq.ask_size * 3 // 2)
    ask, bid = (np.median(filtered_shares(taq, side)[200:]) for side in ("ask", "bid"))
    assert 1.2 < ask / bid < 1.5


def test_the_filter_believes_a_thick_queue_more_than_a_thin_one():
    def effect_at_its_price(size):
        steps = [(100 * step, 1001 + step, 1000, 990, 1000) for step in range(10)]
        seen = quotes(*steps, (1000, 1011, size, 990, 1000), (1100, 1010, 1000, 990, 1000))
        level_2, level_3 = features(seen)[-1]["filtered"][:2]
        return level_2 - level_3

    assert effect_at_its_price(3000) > -5 * effect_at_its_price(333) > 0


def test_round_prices_on_both_sides():
    taq = quotes((0, 1008, 100, 1003, 100))
    assert features(taq, "ask")[0]["rounder"].tolist() == [0, 1, 0, 0]
    assert features(taq, "bid")[0]["rounder"].tolist() == [0, 0, 2, 0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("side", ["ask", "bid"])
def test_features_depend_on_no_later_row(seed, side):
    taq = random_quotes(seed)
    whole = features(taq, side)
    for end in np.random.default_rng(seed).integers(1, len(taq), 5):
        assert np.array_equal(features(taq.select(slice(end)), side), whole[:end])


def test_features_ignore_repeated_quotes_the_rows_asked_for_and_the_block_size(monkeypatch):
    taq, rows = random_quotes(0), np.arange(3, 400, 5)
    expected = features(taq)[rows]
    monkeypatch.setattr(features_module, "_BLOCK_ROWS", 7)
    assert np.array_equal(features(taq.select(np.arange(800) // 2), rows=2 * rows + 1), expected)


def test_the_memory_lasts_over_a_break_of_any_length():
    def with_break(seconds):
        taq = random_quotes(0)
        gap = taq.time_ns[200] - taq.time_ns[199]
        return features(
            dataclasses.replace(taq, time_ns=taq.time_ns + (np.arange(400) >= 200) * (seconds * SECOND - gap))
        )

    night, pause = with_break(36_000), with_break(30)
    assert night["last_shares"][200].any()
    assert night["seen_before_break"][200].any()
    assert not pause["seen_before_break"].any()
    assert all(np.array_equal(night[name], pause[name]) for name in night.dtype.names if name != "seen_before_break")


def test_what_has_passed_since_a_price_was_seen_by_hand():
    taq = taq_of(
        (0, 1003, 100, 1000, 100, 0, 0, 0),
        (10, 1003, 400, 1000, 100, 1003, 700, -1),
        (20, 1002, 100, 1000, 100, 0, 0, 0),  # covers 1003
        (25, 1002, 100, 1000, 100, 1000, 200, 1),
        (50, 1001, 100, 1000, 100, 0, 0, 0),
        (60, 1001, 100, 1000, 100, 1000, 300, 1),
        (70, 1001, 100, 1000, 100, 1000, 900, 1),  # its timestamp is not over
    )
    level_3 = features(taq)[-1, 1]
    expected = {"last_shares": 4, "first_shares": 1, "age": 50, "seconds_as_best": 20, "seconds_next": 3}
    expected |= {"seconds_near": 2, "volume_next": 2, "volume_near": 3, "volume_since_seen": 5}
    assert {name: math.expm1(level_3[name]) for name in expected} == pytest.approx(expected, rel=1e-5)


def test_a_far_price_takes_no_memory_and_empties_the_queues_that_it_passes():
    def jump_to(far):
        asks = (1003, 1002, 1001, far, 1001)
        return quotes(*[(100 * n, ask, 100 * (n + 1), 1000, 100) for n, ask in enumerate(asks)])

    near = features(jump_to(1100))
    tracemalloc.start()
    far = features(jump_to(1_000_100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6
    assert (far["standing"][[2, 4]] > 0).tolist() == [[1, 1, 0, 0], [0, 0, 0, 0]]
    assert all(np.array_equal(far[name], near[name]) for name in (*PRICE_SIZES, "emptied", "filled", "filtered"))


def test_the_regression_ignores_outliers_and_falls_back_on_its_prior():
    x = np.linspace(-1, 1, 101)[:, None]
    y = 2 * x[:, 0] + 1 + 10 * (np.arange(101) % 10 == 0)
    assert least_absolute_ridge(x, y, 0, np.zeros(1)) == pytest.approx([2, 1], abs=0.02)
    assert least_absolute_ridge(x, y, 1e6, np.array([0.5]))[0] == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(("name", "expected"), [("ladder", 3000), ("ladder_pooled", (3000 + 1000) / 2)])
def test_it_learns_the_ratio_of_deep_queues_to_revealed_ones_and_half_trusts_that_of_other_stocks(name, expected):
    predicted = fitted(name, (random_quotes(0), 3000)).predict(random_quotes(1), np.arange(100, 400))
    assert np.median(predicted) == pytest.approx(expected, rel=0.05)


def test_capacity_grows_with_the_moves():
    units, steps, trust = zip(*map(Capacity.for_moves, (0, 500, 5000, 100_000)), strict=True)
    assert (steps[0], trust[0]) == (0, 0)
    assert units[1] < units[2] and steps[1] < steps[2] < steps[3] and trust[1] < 0.5 < trust[2] < trust[3]


def test_the_network_learns_what_no_linear_input_shows_and_is_less_sure_where_sizes_vary():
    def day(seed):
        taq = random_quotes(seed, rows=3000)
        depth = {}
        for side in ("ask", "bid"):
            is_even = (taq.quotes(side)[0][:, None] + np.arange(1, 5)) % 2 == 0
            depth[side] = np.where(is_even, 2000 * np.random.default_rng(seed).lognormal(0, 0.5, is_even.shape), 1000)
        return Examples(taq, "bid", depth, 0, np.arange(0, 3000, 3)), is_even

    model = models.create(Setup(name="ladder", side="bid", scales={}))
    model.fit([day(0)[0]], [])
    test, is_even = day(1)
    even, odd = (np.median(model.estimates(test.taq, np.arange(3000))[at], axis=0) for at in (is_even, ~is_even))
    assert even[0] > 1.4 * odd[0]
    assert (even[2] - even[1]) / even[0] > 2 * (odd[2] - odd[1]) / odd[0]


def test_a_book_that_never_moves_can_be_learned():
    still = quotes(*[(second, 1001, 500, 1000, 500) for second in range(20)])
    assert np.median(fitted("ladder", (still, 2000)).predict(still, np.array([19]))) == pytest.approx(2000, rel=0.02)


def test_the_pooled_model_keeps_dense_and_sparse_books_apart():
    model, rows = fitted("ladder_pooled", (random_quotes(0), 1000), (random_quotes(1, step=5), 0)), np.arange(100, 400)
    assert np.median(model.predict(random_quotes(2), rows)) == pytest.approx(1000, rel=0.05)
    assert np.median(model.predict(random_quotes(3, step=5), rows)) == 0

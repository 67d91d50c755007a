import dataclasses
import functools

import numpy as np
import pyarrow.compute as pc
import pytest

from lob_pipeline.errors import LobError
from lob_pipeline.market.snapshots import snapshots
from lob_pipeline.recreation import models
from lob_pipeline.recreation.examples import Examples, make_examples
from lob_pipeline.recreation.lobrm.training import l1_error
from lob_pipeline.recreation.models.base import Setup, load_model
from lob_pipeline.recreation.scaling import fit_scales
from lob_pipeline.settings.recreation import RecreationSettings
from lob_pipeline_tests.helpers import simulated_ticks, taq_of


@functools.cache
def parts(side):
    ticks = simulated_ticks(100_000)
    table = snapshots(ticks.filter(pc.field("type") == 4), 100, 10)
    cuts = [(0, 9, 250), (250, 250, 320), (320, 320, 400)]
    examples = [make_examples(ticks, 100, side, first, np.arange(start, stop)) for first, start, stop in cuts]
    return fit_scales([table[:250]], 0.005), *examples


def untrained(name, side="bid", seed=0, **lobrm):
    settings = RecreationSettings(samples={"window": 10}, lobrm={"epochs": 2} | lobrm)
    return models.create(Setup(name=name, side=side, scales=parts(side)[0], settings=settings, seed=seed))


def fitted(name, side="bid", **options):
    model, (_, train, validation, _) = untrained(name, side, **options), parts(side)
    return model, model.fit([train], [validation])


@pytest.mark.parametrize(
    ("median", "message"),
    [([1, 2, np.nan, 4], "is NaN, infinite or vast in 80 of 320 places"), ([1], r"shape \(80, 1\), not \(80, 4\)")],
)
def test_a_faulty_prediction_is_refused_and_a_negative_one_counts_as_zero(median, message):
    model, test = untrained("median"), parts("bid")[3]
    model.weights["median"] = np.array([-1, 0, 1, 2])
    assert model.sizes(test.taq, test.rows)[0].tolist() == [0, 0, 1, 2]
    model.weights["median"] = np.array(median)
    with pytest.raises(LobError, match=rf"{message}.*floors.py"):
        model.sizes(test.taq, test.rows)


QUOTES_ONLY = ("last_seen", "best_size", "filter", "ladder_pooled", "lobrm_hc")


def later_quotes(taq, later):
    shifts = {"ask_price": 300, "bid_price": 300, "ask_size": 9000, "bid_size": 9000, "time_ns": 7 * 10**9}
    return dataclasses.replace(taq, **{name: getattr(taq, name) + later * shift for name, shift in shifts.items()})


def later_trades(taq, later):
    traded = later & (taq.trade_size > 0)
    return dataclasses.replace(
        taq,
        trade_size=np.where(traded, 7 * taq.trade_size + 100, taq.trade_size),
        trade_price=taq.trade_price + 100 * traded,
        trade_direction=np.where(traded, -taq.trade_direction, taq.trade_direction),
    )


@pytest.mark.parametrize("name", models.MODELS)
def test_rewriting_the_future_changes_no_prediction_and_saving_changes_none(name, tmp_path):
    model, test = fitted(name)[0], parts("bid")[3]
    predicted = model.predict(test.taq, test.rows)
    assert predicted.shape == (80, 4)
    assert (predicted >= 0).all()

    for rewrite in (later_quotes, later_trades):
        after = model.predict(rewrite(test.taq, np.arange(len(test.taq)) > test.rows[39]), test.rows)
        np.testing.assert_allclose(after[:40], predicted[:40], rtol=1e-5)
        ignores_it = name == "median" or (rewrite is later_trades and name in QUOTES_ONLY)
        assert np.allclose(after[40:], predicted[40:], rtol=1e-6) == ignores_it

    model.save(tmp_path)
    assert np.array_equal(load_model(tmp_path).predict(test.taq, test.rows), predicted)


def test_a_model_gets_its_own_parameters_and_a_misspelt_one_is_refused():
    model = untrained("median")
    model.defaults = {"quantile": 0.5, "floor": 1}
    model.setup.settings = RecreationSettings(parameters={"median.quantile": 0.9, "other.floor": 2})
    assert model.parameters == {"quantile": 0.9, "floor": 1}
    model.setup.settings = RecreationSettings(parameters={"median.quantle": 0.9})
    with pytest.raises(LobError, match="Did you mean 'quantile'"):
        _ = model.parameters


def test_examples_hold_nothing_after_their_part():
    _, train, validation, _ = parts("ask")
    assert len(train.taq) == train.rows[-1] + 1 == validation.start


def test_a_seed_repeats_and_another_differs():
    first, again, other = (fitted("lobrm_decay_t", seed=seed)[0].weights for seed in (1, 1, 2))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not any(np.array_equal(first[name], other[name]) for name in first)


def test_training_learns_stops_early_and_keeps_the_best_epoch():
    model, curves = fitted("lobrm_decay_t", epochs=200, patience=5, learning_rate=0.01)
    errors, validation = [point["validation_loss"] for point in curves], parts("bid")[2]
    assert curves[-1]["train_loss"] < curves[0]["train_loss"]
    assert len(curves) == np.argmin(errors) + 6
    predicted = model.scale.z(model.predict(validation.taq, validation.rows))
    assert l1_error(predicted, model.scale.winsorized_z(validation.labels)) == pytest.approx(min(errors), rel=1e-5)


def test_drawn_epochs_stop_after_half_the_patience_without_a_clear_gain():
    def epochs(**lobrm):
        return len(fitted("lobrm_hc", epochs=30, patience=4, learning_rate=1e-7, **lobrm)[1])

    assert epochs(epoch_windows=64) == 3
    assert epochs(epoch_windows=0) >= 5


@pytest.mark.parametrize(
    ("lobrm", "windows", "expected"),
    [({}, 900, 900), ({}, 5000, 1500), ({}, 80_000, 10_000), ({"patience": 0}, 5000, 5000)],
)
def test_the_windows_of_an_epoch(lobrm, windows, expected):
    assert RecreationSettings(lobrm=lobrm).lobrm.windows_of_an_epoch(windows) == expected


def test_best_size_by_hand():
    taq = taq_of(
        (0, 1001, 100, 1000, 300, 0, 0, 0), (30, 1001, 500, 1000, 700, 0, 0, 0), (60, 1001, 9, 1000, 9, 0, 0, 0)
    )
    kept = np.exp(-30 / 600)
    means = np.array([200, 200, (kept * 200 + 600) / (kept + 1)])
    depth = np.outer(means * [1, 2, 7], [1, 2, 3, 4])  # the last row outweighs both others
    model = untrained("best_size")
    model.fit([Examples(taq, "bid", {"bid": depth}, 0, np.arange(3))], [])
    assert model.predict(taq, np.arange(3)) == pytest.approx(np.outer(means * 7, [1, 2, 3, 4]))


def test_last_seen_by_hand():
    quotes = [(1003, 30, 997, 31), (1002, 20, 999, 21), (1002, 25, 999, 26), (1001, 10, 1000, 11), (1003, 99, 997, 99)]
    taq = taq_of(*[(n, *quote, 0, 0, 0) for n, quote in enumerate(quotes)])
    for side, expected in (("ask", [25, 30, -3, -4]), ("bid", [26, -2, 31, -4])):
        model = untrained("last_seen", side)
        model.weights = {"median": np.array([-1, -2, -3, -4])}
        assert model.predict(taq, np.array([3])).tolist() == [expected]

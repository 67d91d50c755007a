"""Models on evening sessions, fractional sizes and busy days."""

from dataclasses import replace

import numpy as np
import pytest

from lob_pipeline.market.clock import DAY
from lob_pipeline.market.units import Units
from lob_pipeline.recreation import models
from lob_pipeline.recreation.book import side_columns
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.models.base import Setup
from lob_pipeline.recreation.scaling import Scale
from lob_pipeline.recreation.uncertainty import calibrate
from lob_pipeline.settings.recreation import RecreationSettings
from lob_pipeline_tests.helpers import taq_of
from lob_pipeline_tests.recreation.test_models import fitted, parts


@pytest.mark.parametrize("name", ["ladder", "ladder_pooled", "ridge"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_evening_is_recreated_as_a_morning_is(name):
    model = fitted(name)[0]
    test = parts("bid")[3]
    evening = replace(test.taq, time_ns=test.taq.time_ns - 4 * DAY)
    assert model.sizes(evening, test.rows) == pytest.approx(model.sizes(test.taq, test.rows))


def test_the_pooled_model_recreates_thousandths_as_it_does_shares():
    model = fitted("ladder_pooled")[0]
    _, _, validation, test = parts("bid")
    calibrate(model, [validation])
    sizes = {name: getattr(test.taq, name) / 1000 for name in ("ask_size", "bid_size", "trade_size")}
    coins = replace(test.taq, **sizes, units=Units(size_decimals=3, size_unit=0.001))
    found = side_columns(model, coins, test.rows)
    for name, shares in side_columns(model, test.taq, test.rows).items():
        assert found[name].tolist() == (shares / 1000).tolist()


@pytest.mark.parametrize(
    ("windows", "samples", "expected"),
    [(6000, {}, range(6000)), (7500, {}, range(0, 7500, 5)), (8000, {"busy_day_windows": 0}, range(8000))],
)
def test_only_a_busy_day_trains_on_some_of_its_windows(windows, samples, expected):
    rows = np.arange(windows)
    taq = taq_of(*[(row, 101, 5, 100, 5, 100, 1, 1) for row in rows])
    day = Examples(taq, "ask", {"ask": 100 * rows[:, None].repeat(4, axis=1)}, 0, rows)
    scales = dict.fromkeys(("top", "trade", "ask"), Scale(0, windows, 0, 1))
    model = models.create(Setup(name="ridge", side="ask", scales=scales, settings=RecreationSettings(samples=samples)))
    chosen, labels = model.labelled_windows([day])
    assert chosen.steps(slice(None))[-1].tolist() == labels[:, 0].tolist() == list(expected)

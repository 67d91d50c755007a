import numpy as np
import pyarrow as pa
import pytest

from lob_pipeline.recreation.lobrm.trend import Stretch, fit_trend, trend_samples
from lob_pipeline.settings.recreation import LobrmSettings


def snapshots(bids, bid_sizes=None, run=None):
    sizes = np.full(len(bids), 100) if bid_sizes is None else bid_sizes
    quotes = {"ask_price": 100 * (bids + 1), "ask_size_1": 200 - sizes, "bid_price": 100 * bids, "bid_size_1": sizes}
    return pa.table({"run": np.zeros_like(bids) if run is None else run, **quotes})


def test_labels_look_five_snapshots_ahead_and_never_past_the_part_or_a_halt():
    bids = np.array([1000] * 55 + [1001, 999, 1000])
    ends, labels = trend_samples(Stretch(snapshots(bids), 0, 100))
    assert (ends.tolist(), labels.tolist()) == ([49, 50, 51, 52], [1, 2, 0, 1])
    assert trend_samples(Stretch(snapshots(bids, run=np.arange(58) // 57), 50, 100))[0].tolist() == [50, 51]


@pytest.mark.parametrize(
    ("encoding", "scaling"),
    [("sparse", "z_score"), ("convolution_price", "z_score"), ("convolution_no_price", "min_max")],
)
def test_each_encoding_learns_a_trend_that_the_sizes_give_away(encoding, scaling):
    bids = 1000 + np.random.default_rng(0).integers(0, 3, 905)
    table = snapshots(bids[:900], 100 + 90 * np.sign(bids[5:] - bids[:900]))
    cuts = {"train": (0, 600), "validation": (600, 750), "test": (750, 900)}
    parts = {part: [Stretch(table[:stop], start, 100)] for part, (start, stop) in cuts.items()}
    accuracies, _ = fit_trend(parts, encoding, scaling, LobrmSettings(epochs=12, learning_rate=5e-3), seed=0)
    assert accuracies["test_accuracy"] > 0.9
    assert accuracies["test_majority"] < 0.45

import numpy as np
import pytest
import torch

from lob_pipeline.recreation.lobrm.network import dense
from lob_pipeline.recreation.scaling import Scale
from lob_pipeline.recreation.windows import Windows, smooth_interval, window_ends
from lob_pipeline.settings.recreation import SampleSettings
from lob_pipeline_tests.helpers import taq_of

LOTS = dict.fromkeys(("top", "trade"), Scale(0, 1000, 0, 1))
TAQ = taq_of(
    (0, 1009, 100, 992, 200, 1009, 300, -1),  # both quotes eight ticks out
    (1, 1003, 400, 996, 500, 996, 600, 1),
    (6, 1000, 700, 999, 800, 1000, 900, -1),
    (16, 1001, 1000, 1000, 1100, 1001, 1200, 1),
)


def encoded(side, part, scales=LOTS):
    batch = Windows([(TAQ, np.array([3]))], side, scales, SampleSettings(window=4)).batch(slice(None))
    steps = dense(getattr(batch, part), torch.zeros(1))[:, 0].numpy()
    return [{int(index): float(step[index]) for index in np.flatnonzero(step)} for step in steps]


@pytest.mark.parametrize("side", ["ask", "bid"])
def test_equations_3_and_4(side):
    # Blocks of 15, centred on 7 (ask quote), 22 (bid quote), 37 (trade at the ask) and 52 (trade at the bid).
    assert encoded(side, "events") == [{}, {9: 4, 18: 5, 48: 6}, {6: 7, 21: 8, 36: 9}, {7: 10, 22: 11, 53: 12}]


def test_equations_11_and_12_on_the_ask_side():
    assert encoded("ask", "history") == [{}, {1: 4}, {}, {}]
    assert encoded("ask", "mask") == [{}, {1: 1}, {}, {}]


def test_equations_11_and_12_on_the_bid_side_where_deeper_is_lower():
    assert encoded("bid", "history") == [{}, {3: 5}, {0: 8}, {}]
    assert encoded("bid", "mask") == [{}, {3: 1}, {0: 1}, {}]


def test_the_mask_comes_from_position_even_when_the_value_is_zero():
    centred = LOTS | {"top": Scale(0, 1000, 4, 1)}
    assert (encoded("ask", "history", centred)[1], encoded("ask", "mask", centred)[1]) == ({}, {1: 1})


def test_phi():
    assert smooth_interval(np.array([0, 1.7, 1.8, 6.3, 6.4, 60])).tolist() == [1, 1, 2, 2, 3, 5]
    batch = Windows([(TAQ, np.array([3]))], "ask", LOTS, SampleSettings(window=4)).batch(slice(None))
    assert batch.phi[:, 0].tolist() == [1, 1, 2, 3]


def test_no_window_spans_a_halt_or_a_night():
    run = [0, 0, 0, 1, 1, 1]
    assert window_ends(np.array(run), 3).tolist() == [2, 5]
    taq = taq_of(*[(n, 1001, 1, 1000, 1, 1000, 1, 1) for n in range(6)], run=run)
    windows = Windows([(taq, np.array([4])), (taq, np.array([1]))], "ask", LOTS, SampleSettings(window=3))
    assert windows.steps(slice(None)).T.tolist() == [[3, 3, 4], [6, 6, 7]]

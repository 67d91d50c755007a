import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from lob_pipeline.recreation.lobrm.fused_decoder import fused_mean_output
from lob_pipeline.recreation.lobrm.fused_scan import fused_scan
from lob_pipeline.recreation.lobrm.network import Architecture, Lobrm, Recurrence, plain_mean_output, plain_scan
from lob_pipeline.recreation.scaling import Scale
from lob_pipeline.recreation.windows import Batch, OneHots, Windows, encoded_width
from lob_pipeline.settings.recreation import SampleSettings
from lob_pipeline_tests.helpers import taq_of


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def constant(value):
    return Function(lambda x: torch.full((len(x), 1), value))


def test_equation_7_decays_at_a_non_negative_rate():
    unit = Recurrence(1, 1, 1, "decay")
    unit.drift = constant(0.0)  # a rate of softplus(0) = ln 2
    assert unit.elapse(torch.tensor([[8.0], [-8.0]]), torch.tensor([[1.0], [3.0]])).flatten().tolist() == pytest.approx(
        [4, -1]
    )
    unit.drift = constant(-50.0)
    assert unit.elapse(torch.tensor([[8.0]]), torch.tensor([[5.0]])).item() == 8


def test_equations_5_and_6_take_euler_steps_over_each_windows_phi():
    unit = Recurrence(1, 1, 1, "ode")
    unit.drift = Function(lambda state: -state)
    moved = unit.elapse(torch.ones(2, 1), torch.tensor([[1.0], [2.0]]))
    assert moved.flatten().tolist() == pytest.approx([0.5**2, 0.5**4])


def test_equation_8():
    unit = Recurrence(1, 1, 1)
    unit.update, unit.reset = constant(math.log(3)), constant(0.0)  # gates of 3/4 and 1/2
    unit.candidate = Function(lambda both: both.sum(dim=1, keepdim=True))
    assert unit.absorb(torch.tensor([[4.0]]), torch.tensor([[10.0]])).item() == pytest.approx(
        0.75 * 4 + 0.25 * (2 + 10)
    )


def hand_model(**switches):
    """Every scan gives the states 100, 1, 5; Φ is 9, 1, 3."""
    hots = OneHots(np.zeros((3, 1, 1), np.int32), np.ones((3, 1, 1), np.float32), 4)
    model = Lobrm(4, Architecture(**switches), lambda *_: torch.tensor([100.0, 1, 5]).reshape(3, 1, 1))
    model.es_decoder, model.hc_decoder = Function(lambda h: 2 * h), Function(lambda h: 4 * h)
    model.ws_decoder = Function(lambda h: h / 20)
    return model(Batch(hots, hots, hots, np.array([[9], [1], [3]], np.float32))).item()


def test_equations_9_and_10_weight_the_last_steps_by_the_time_before_them():
    assert hand_model(hc=False, ws=False) == (2 * 1 + 10 * 3) / 4


def test_the_modules_combine_by_the_learned_weight_or_by_halves():
    assert hand_model(es=False, ws=False) == 20
    assert hand_model(ws=False) == (8 + 20) / 2
    assert hand_model() == 0.25 * 8 + 0.75 * 20


def test_a_state_stands_still_on_inactive_steps():
    hots = OneHots(np.zeros((3, 1, 1), np.int32), np.ones((3, 1, 1), np.float32), 4)
    states = plain_scan(Recurrence(4, 3, 5), hots, np.ones((3, 1), np.float32), np.array([[True], [False], [True]]))
    assert torch.equal(states[0], states[1])
    assert not torch.equal(states[1], states[2])


@given(
    seed=st.integers(0, 999),
    side=st.sampled_from(["ask", "bid"]),
    windows=st.integers(1, 70),
    samples=st.builds(SampleSettings, window=st.integers(2, 30), price_range=st.integers(1, 8)),
    architecture=st.builds(
        Architecture,
        kernel=st.sampled_from(["none", "decay"]),
        timed=st.booleans(),
        ws=st.booleans(),
        **dict.fromkeys(("latent", "units", "ws_size"), st.integers(1, 70)),
    ),
)
def test_the_fused_scan_agrees_with_plain_pytorch(seed, side, windows, samples, architecture):
    random, count = np.random.default_rng(seed), 100
    bid = 1000 + random.integers(-1, 2, count).cumsum() * (seed % 5 > 0)  # a still price gives HC no step
    sizes, seconds = random.integers(1, 900, (3, count)), (0.01 + random.exponential(9, count)).cumsum()
    taq = taq_of(
        *zip(seconds, bid + 1, sizes[0], bid, sizes[1], bid, sizes[2], random.choice([-1, 1], count), strict=True)
    )
    scales = dict.fromkeys(("top", "trade"), Scale(0, 9, 4, 2))
    batch = Windows([(taq, random.integers(0, count, windows))], side, scales, samples).batch(slice(None))
    torch.manual_seed(seed)
    model, direction = Lobrm(encoded_width(samples), architecture), torch.randn(windows, 4)
    found = []
    for model.scan, model.mean_output in ((plain_scan, plain_mean_output), (fused_scan, fused_mean_output)):
        output = model(batch)
        found.append([output, *torch.autograd.grad((output * direction).sum(), [*model.parameters()])])
    for plain, fused in zip(*found, strict=True):
        torch.testing.assert_close(fused, plain, rtol=1e-4, atol=1e-6 + 1e-4 * plain.abs().max().item())
    with torch.inference_mode():
        assert torch.equal(model(batch), found[1][0])

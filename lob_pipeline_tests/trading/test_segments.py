import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lob_pipeline.settings.trading import SegmentSettings
from lob_pipeline.trading.one_share.book_rows import fit_scaling
from lob_pipeline.trading.ppo.segments import draw_segments, select_segments
from lob_pipeline_tests.helpers import ticks_of


@given(st.integers(0, 999), st.integers(10, 400))
def test_selection_matches_a_brute_force_search(seed, rows):
    random = np.random.default_rng(seed)
    bids = random.integers(-1, 2, rows).cumsum()
    day = ticks_of(*[(n, bid, bid + 1) for n, bid in enumerate(bids)], halts_ms=[120.5], warm_up=False)
    expected = []
    for start in sorted(range(rows - 49), key=lambda row: (-abs(bids[row + 49] - bids[row]), row)):
        if len(expected) < 3 and not start <= 120 < start + 49 and all(abs(start - other) >= 50 for other in expected):
            expected.append(start)
    assert select_segments(day, SegmentSettings(length=50, per_day=3), random) == expected


def test_a_small_pool_is_cycled_and_a_large_one_sampled_by_seed():
    assert sorted(collections.Counter(draw_segments("abc", 8, seed=0)).values()) == [2, 3, 3]
    assert len(set(draw_segments(range(100), 25, seed=0))) == 25
    assert draw_segments(range(100), 25, seed=0) != draw_segments(range(100), 25, seed=1)


def test_scaling_pools_days_and_sides():
    days = [ticks_of((0, 100, 101)), ticks_of((0, 100, 103), (1, 100, 103))]
    logs = np.log1p(np.concatenate([day.volumes[:, [2, 12]] for day in days]))
    scaling = fit_scaling(days)
    assert (scaling.mean[2], scaling.std[2], scaling.spread) == pytest.approx((logs.mean(), logs.std(), 43 / 21), 1e-5)

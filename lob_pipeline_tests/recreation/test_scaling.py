import numpy as np
import pyarrow as pa
import pytest

from lob_pipeline.recreation.metrics import scores
from lob_pipeline.recreation.scaling import Scale, fit_scale, fit_scales, size_columns


def day(seconds, sizes, run=None, **own):
    columns = {name: own.get(name, sizes) for names in size_columns().values() for name in names}
    return pa.table({"time_ns": [second * 10**9 for second in seconds], "run": run or [0] * len(sizes), **columns})


def test_equations_1_and_2_weight_by_time_and_trades_do_not():
    scales = fit_scales([day([0, 3, 4], [100, 500, 900])], winsorize=0)
    for side in ("ask", "bid"):  # mean (3 x 1 + 1 x 5) / 4; variance (3 x 1 + 1 x 9) / 4
        assert (scales[side].mean, scales[side].std) == pytest.approx((2, 3**0.5))
    assert (scales["trade"].mean, scales["trade"].std) == pytest.approx((5, (32 / 3) ** 0.5))


def test_the_top_pools_both_sides_and_deep_levels_pool_within_a_side():
    scales = fit_scales([day([0, 1], [100, 100], bid_size_1=[300, 300], bid_size_5=[500, 500])], winsorize=0)
    assert (scales["top"].mean, scales["top"].std) == (2, 1)
    assert (scales["ask"].mean, scales["bid"].mean) == (1, 2)


def test_no_weight_spans_a_halt_or_a_night():
    halted = day([0, 1, 500, 501], [100, 9000, 300, 9000], run=[0, 0, 1, 1])
    assert fit_scales([halted, day([0, 2], [400, 9000])], winsorize=0)["ask"].mean == (1 + 3 + 2 * 4) / 4


def test_winsorizing_uses_unweighted_quantiles():
    weights = np.zeros(101)
    weights[[0, 100]] = 1
    scale = fit_scale(100 * np.arange(101)[:, None], weights, winsorize=0.1)
    assert scale == Scale(low=10, high=90, mean=50, std=40)
    assert scale.winsorized_z(np.array([0, 7000, 10**6])).tolist() == [-1, 0.5, 1]


def test_scores_by_hand():
    scale = Scale(low=0, high=6, mean=4, std=2)
    found = scores(np.array([[300.0, 400, 500, 600]]), np.array([[200, 400, 600, 1000]]), scale)
    # Winsorized labels 2 4 6 6 against 3 4 5 6: SSE 2, SST 11, covariance sum 7, predictions' SST 5.
    expected = {"l1_z": 0.25, "l1_pct": 12.5, "mae_shares": 150, "r2": 9 / 11, "r2_corr": 49 / 55, "samples": 1}
    assert found == pytest.approx(expected)

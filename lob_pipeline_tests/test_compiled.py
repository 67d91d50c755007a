import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lob_pipeline.compiled.activations import tanh
from lob_pipeline.compiled.products import add_product, product


def test_tanh_has_float32_precision():
    points = np.concatenate([np.linspace(-12, 12, 4001), [1e-20, -1e30]]).astype(np.float32)
    np.testing.assert_allclose([tanh(x) for x in points], np.tanh(points), rtol=6e-7)


@given(st.integers(0, 30), st.integers(0, 70), st.integers(1, 150), st.sampled_from("CF"))
def test_products_agree_with_numpy_and_stay_inside_their_output(rows, depth, columns, order):
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape, np.float32) for shape in ((rows, depth), (depth, columns)))
    padded = np.full((rows + 2, columns), np.nan, np.float32)
    product(np.asarray(a, order=order), b, padded[1:-1])
    add_product(np.asarray(a, order=order), b, padded[1:-1])
    np.testing.assert_allclose(padded[1:-1], 2 * a @ b, atol=1e-4)
    assert np.isnan(padded[[0, -1]]).all()

import importlib
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lob_pipeline import source_files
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


@pytest.mark.parametrize("cache_elsewhere", [False, True])
def test_the_cache_follows_a_constant_two_imports_away_and_no_other_file(tmp_path, monkeypatch, cache_elsewhere):
    def write(name, text):
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)

    def value_and_cache_hits():
        """As in a new process."""
        source_files.sources_digest.cache_clear()
        try:
            function = importlib.import_module("project.one.caller").history
            return function(), function.stats.cache_hits.total()
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "project"]:
                del sys.modules[name]

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache") if cache_elsewhere else "")
    kernel = "from lob_pipeline.compiled import kernel\n@kernel\ndef history():\n    return "
    write("one/caller.py", f"from project.two import callee\n{kernel}callee.history()")
    write("two/callee.py", f"from ..constants import HISTORY\n{kernel}HISTORY")
    write("constants.py", "HISTORY = 10")
    assert value_and_cache_hits() == (10, 0)
    write("one/unrelated.py", "HISTORY = 15")
    assert value_and_cache_hits() == (10, 1)
    write("constants.py", "HISTORY = 20")
    assert value_and_cache_hits() == (20, 0)

"""This machine's float32 multiply rate on one core, and the arithmetic that each piece of work needs."""

from collections.abc import Callable

import numpy as np

from lob_pipeline.compiled import kernel_float
from lob_pipeline.compiled.products import product

_GATES = 3 * 2 * 32 * 64
_LOBRM = 2 * 100 * (_GATES + 2 * 32 * 32 + 32 * 64 + 64 * 4 + 3 * 2 * 16 * 16 + _GATES // 3)  # HC moves on a third
_POLICY = 2 * (202 * 64 + 64 * 64 + 5 * 64)
FLOPS_A_UNIT = {
    "lobrm_train_64": 3 * _LOBRM,
    "lobrm_train_512": 3 * _LOBRM,
    "lobrm_infer": _LOBRM,
    "ppo_train": _POLICY + 2 * (3 * _POLICY - 2 * 202 * 64),  # the rollout, and two epochs
    "backtest": _POLICY,
}


@kernel_float
def _repeat(a: np.ndarray, b: np.ndarray, out: np.ndarray, times: int) -> None:
    for _ in range(times):
        product(a, b, out)


def in_cache_products() -> Callable:
    a, b, out = np.ones((3, 64, 64), np.float32)
    return lambda: (2 * 64**3 * 100_000, _repeat(a, b, out, 100_000))


def blas_products() -> Callable:
    a = np.ones((2048, 2048), np.float32)
    return lambda: (2 * 2048**3, (a @ a)[0, 0])

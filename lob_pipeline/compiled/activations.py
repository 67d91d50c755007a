"""Activation functions for kernels."""

import numpy as np

from lob_pipeline.compiled import kernel_float

ZERO = np.float32(0)
HALF = np.float32(0.5)
ONE = np.float32(1)
_SATURATION = np.float32(9)


@kernel_float
def tanh(x: np.float32) -> np.float32:
    """tanh to float32 precision as a ratio of polynomials, which vectorizes where libm's does not.

    The coefficients are a minimax fit of the relative error on [0, 9].
    """
    x = min(max(x, -_SATURATION), _SATURATION)
    s = x * x
    f = np.float32
    above = ONE + s * (
        f(1.338398217e-01) + s * (f(3.498998336e-03) + s * (f(2.066129971e-05) + s * f(1.341987319e-08)))
    )
    below = ONE + s * (
        f(4.671730365e-01) + s * (f(2.589021497e-02) + s * (f(3.291042067e-04) + s * f(7.804750411e-07)))
    )
    return x * above / below


@kernel_float
def sigmoid(x: np.float32) -> np.float32:
    return HALF + HALF * tanh(HALF * x)

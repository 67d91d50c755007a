"""The Numba decorators that every kernel uses, and the activation functions they share."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums and fused multiply-adds let loops vectorize; NaN and infinity keep their meaning.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}


@functools.cache
def _cache_folder(package: Path) -> str:
    """Numba misses edits to a callee in another file, so the folder is named by all kernel sources."""
    sources = [path.read_bytes() for path in [Path(__file__), *sorted(package.glob("*.py"))]]
    digest = hashlib.sha256(b"".join(source for source in sources if b"@kernel" in source))
    return str(package / "__pycache__" / f"numba-{digest.hexdigest()[:12]}")


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use and cache the machine code between runs."""
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = usual or _cache_folder(Path(inspect.getfile(function)).parent)
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


def kernel_float(function: Function) -> Function:
    """A kernel for network arithmetic, where the order of a sum does not matter."""
    return kernel(function, fastmath=_FAST_MATH)


def kernel_inline(function: Function) -> Function:
    """A small kernel that is pasted into its callers, where a call would cost more than its work."""
    return kernel(function, inline="always")


ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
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

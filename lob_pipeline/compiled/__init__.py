"""The Numba decorators that every kernel uses."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums and fused multiply-adds let loops vectorize; NaN and infinity keep their meaning.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}


@functools.cache
def _cache_folder(package: Path) -> str:
    """Numba misses edits to a callee in another file, so the folder is named by all kernel sources."""
    sources = [path.read_bytes() for path in sorted([*Path(__file__).parent.glob("*.py"), *package.glob("*.py")])]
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


def kernel_leaf(function: Function) -> Function:
    """A kernel that makes no array. It counts no references, which in a small function cost more than its work."""
    return kernel(function, _nrt=False)

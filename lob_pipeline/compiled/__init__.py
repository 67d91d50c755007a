"""The Numba decorators that every kernel uses."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from lob_pipeline.source_files import sources_digest

# Reordered sums and fused multiply-adds let loops vectorize; NaN and infinity keep their meaning.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile on first use, and cache the machine code on disk.

    That code includes the kernels and constants of other files, but Numba checks only the kernel's own file for
    edits. So the cache's folder is named after all the sources that the kernel's module imports.
    """
    file = Path(inspect.getfile(function))
    usual = numba.config.CACHE_DIR
    caches = Path(usual) if usual else file.parent / "__pycache__"
    numba.config.CACHE_DIR = str(caches / f"numba-{sources_digest(function.__module__, file)}")
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


def kernel_float[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel for network arithmetic, where the order of a sum does not matter."""
    return kernel(function, fastmath=_FAST_MATH)


def kernel_leaf[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that allocates no array, so it can skip reference counting, which would dominate a small function."""
    return kernel(function, _nrt=False)


def kernel_part[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """A `kernel_leaf` that only other kernels may call. Leaving out its entry from Python halves its compilation."""
    return kernel(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)


def kernel_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel_part` that is copied into its callers, since passing a tuple of arrays costs more than it does."""
    return kernel_part(function, forceinline=True)


def kernel_source[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled only as part of each kernel that calls it, with that kernel's options and constants."""
    return numba.njit(inline="always")(function)

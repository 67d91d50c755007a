"""Products of matrices small enough to stay in the cache.

BLAS copies both operands into its own layout first, which at 64 x 32 costs nearly as much as the arithmetic. Here
each tile of the result stays in vector registers, which Numba can only be told through an intrinsic.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lob_pipeline.compiled import kernel_leaf

# A tile of ROWS x 2 vectors takes half the registers, and has enough independent sums to hide their latency.
_LANES, _ROWS = (16, 8) if binding.get_host_cpu_features().get("avx512f") else (8, 4)


def _tile(rows: int, vectors: int) -> Any:
    """Makes the intrinsic for `out[i : i + rows, j : j + vectors * _LANES] (+)= a[i : i + rows] @ b[:, j : ...]`."""
    vector = ir.VectorType(ir.FloatType(), _LANES)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)
    zeros = ir.Constant(vector, None)
    cells = [(row, column) for row in range(rows) for column in range(vectors)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = [
            (kind, context.make_array(kind)(context, builder, value))
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        ]
        (a, b, out) = arrays
        (i, j, add) = arguments[3:]

        def address(array: Any, row: Any, column: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, *array, [row, column], wraparound=False)

        def vector_address(array: Any, row: Any, column: int) -> Any:
            return builder.bitcast(address(array, row, builder.add(j, j.type(column * _LANES))), vector.as_pointer())

        row_numbers = [builder.add(i, i.type(row)) for row in range(rows)]
        sums = {cell: cgutils.alloca_once_value(builder, zeros) for cell in cells}
        with cgutils.for_range(builder, builder.extract_value(b[1].shape, 0)) as loop:
            across = [builder.load(vector_address(b, loop.index, column), align=4) for column in range(vectors)]
            for row, column in cells:
                factor = builder.load(address(a, row_numbers[row], loop.index))
                spread = builder.shuffle_vector(builder.insert_element(zeros, factor, i.type(0)), zeros, first_lane)
                term = builder.fmul(spread, across[column], flags=["contract"])
                builder.store(
                    builder.fadd(builder.load(sums[row, column]), term, flags=["contract"]), sums[row, column]
                )
        for row, column in cells:
            target = vector_address(out, row_numbers[row], column)
            before = builder.select(add, builder.load(target, align=4), zeros)
            builder.store(builder.fadd(before, builder.load(sums[row, column])), target, align=4)

    def signature(_: Any, a: Any, b: Any, out: Any, i: Any, j: Any, add: Any) -> Any:
        if all(array.dtype == types.float32 for array in (a, b, out)) and b.layout == out.layout == "C":
            return types.void(a, b, out, types.intp, types.intp, types.boolean), generate
        return None

    return intrinsic(signature)


_block = _tile(_ROWS, 2)
_narrow_block = _tile(_ROWS, 1)
_row = _tile(1, 4)
_narrow_row = _tile(1, 1)


@kernel_leaf
def _product(a: np.ndarray, b: np.ndarray, out: np.ndarray, add: bool) -> None:
    rows, columns = out.shape
    in_blocks = rows - rows % _ROWS
    in_vectors = columns - columns % _LANES
    for i in range(0, in_blocks, _ROWS):
        for j in range(0, in_vectors - _LANES, 2 * _LANES):
            _block(a, b, out, i, j, add)
        if in_vectors % (2 * _LANES):
            _narrow_block(a, b, out, i, in_vectors - _LANES, add)
    for i in range(in_blocks, rows):
        in_fours = columns - columns % (4 * _LANES)
        for j in range(0, in_fours, 4 * _LANES):
            _row(a, b, out, i, j, add)
        for j in range(in_fours, in_vectors, _LANES):
            _narrow_row(a, b, out, i, j, add)
    for j in range(in_vectors, columns):
        for i in range(rows):
            total = out[i, j] if add else np.float32(0)
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            out[i, j] = total


@kernel_leaf
def product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out = a @ b, in float32. `b` and `out` are C-contiguous."""
    _product(a, b, out, False)


@kernel_leaf
def add_product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out += a @ b."""
    _product(a, b, out, True)

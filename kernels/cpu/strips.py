"""Products that skip zeros. They work on strips: as much of a row as eight registers hold."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from .runtime import Array, inner
from .simd import LANES, element_address, intrinsic, repeated

STRIP = 64 if LANES == 16 else 128
_ROWS = 48  # a strip of so many rows stays in the first-level cache
_FLOATS = ir.VectorType(ir.FloatType(), STRIP)


class _Strip(types.Type):
    pass


strip = _Strip("float32_strip")
register_model(_Strip)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


@intrinsic
def load_strip(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + STRIP]`, all of which must lie within the row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, _ = element_address(context, builder, signature, args)
        return builder.load(builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)

    return strip(array, row, column), emit


@intrinsic
def store_strip(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """`array[row, column : column + STRIP] = value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, _ = element_address(context, builder, signature, args)
        builder.store(args[3], builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)

    return types.void(array, row, column, value), emit


@intrinsic
def add_times(typing: Any, sums: Any, factor: Any, values: Any) -> Any:
    """`sums + factor · values`, for two strips and a float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(repeated(builder, args[1], STRIP), args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return strip(strip, types.float32, strip), emit


@intrinsic
def _lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set in a uint64, which must not be zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.uint64(types.uint64), emit


@inner
def add_sparse_product(out: Array, sparse: Array, dense: Array, marks: Array) -> None:
    """`out += sparse.T @ dense`, skipping the zeros of `sparse`. After a ReLU, half of it is zero.

    The width of `out` is a whole number of strips. `marks` has a uint64 for each of its rows.
    """
    for first in range(0, len(sparse), _ROWS):
        factors, rows = sparse[first : first + _ROWS], dense[first : first + _ROWS]
        for k in range(len(marks)):
            marks[k] = 0
        for i in range(len(factors)):
            for k in range(len(marks)):
                marks[k] |= np.uint64(factors[i, k] != 0) << np.uint64(i)
        for j in range(0, out.shape[1], STRIP):
            for k in range(len(out)):
                sums, left = load_strip(out, k, j), marks[k]
                while left:
                    row = _lowest_bit(left)
                    sums = add_times(sums, factors[row, np.uint64(k)], load_strip(rows, row, j))
                    left &= left - np.uint64(1)
                store_strip(out, k, j, sums)

"""The matrix product and activation of one tile, for loops that already hold the tile in cache.

A BLAS call cannot share a parallel loop with the gather before it and the activation after it.
"""

from typing import Any, NamedTuple

from numba import types
from torch import Tensor

from .runtime import Array, array, inner, inner_for
from .simd import LANES, load, maximum, splat, store, where_positive

#: Rows of a tile: a multiple of the six that one pass of the inner loop covers.
TILE = 96
_DEPTH = 136  # a little over 128, so that a few more columns need no second pass
NO_FLOOR = -float("inf")
_MATRIX = types.float32[:, :]


class Dense(NamedTuple):
    """A dense layer: `max(inputs @ weight + bias, floor)`."""

    weight: Array  #: `(width, hidden)`
    bias: Array  #: `(1, hidden)`
    floor: float  #: zero for a ReLU, else `NO_FLOOR`

    @classmethod
    def of(cls, weight: Tensor, bias: Tensor, relu: bool) -> "Dense":
        return cls(array(weight), array(bias)[None], 0.0 if relu else NO_FLOOR)


@inner
def clear(rows: Array) -> None:
    """Fill a matrix with zeros."""
    for i in range(len(rows)):
        for j in range(0, rows.shape[1], LANES):
            store(rows, i, j, splat(0))


@inner
def _start(start: Array, i: int, j: int) -> Any:
    return load(start, min(i, len(start) - 1), j) if len(start) else splat(0)


@inner_for(types.void(_MATRIX, _MATRIX, _MATRIX, _MATRIX, types.float64))
def multiply(out: Array, a: Array, b: Array, start: Array, floor: float) -> None:
    """`out = max(start + a @ b, floor)`, where `start` is `out`, a like matrix, one row or none.

    The rows of all but `a` are contiguous; `a` may be transposed.
    """
    last, given = len(out) - 1, start
    for first in range(0, max(len(b), 1), _DEPTH):
        low = splat(floor if first + _DEPTH >= len(b) else NO_FLOOR)
        for j in range(0, out.shape[1], LANES):
            for i0 in range(0, len(out), 6):
                # Rows past the end repeat the last, and store the same sums again.
                i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
                i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
                a0, a1, a2, a3, a4, a5 = a[i0], a[i1], a[i2], a[i3], a[i4], a[i5]
                c0, c1, c2 = _start(given, i0, j), _start(given, i1, j), _start(given, i2, j)
                c3, c4, c5 = _start(given, i3, j), _start(given, i4, j), _start(given, i5, j)
                for k in range(max(first, 0), min(first + _DEPTH, len(b))):
                    row = load(b, k, j)
                    c0 = c0 + splat(a0[k]) * row
                    c1 = c1 + splat(a1[k]) * row
                    c2 = c2 + splat(a2[k]) * row
                    c3 = c3 + splat(a3[k]) * row
                    c4 = c4 + splat(a4[k]) * row
                    c5 = c5 + splat(a5[k]) * row
                store(out, i0, j, maximum(c0, low))
                store(out, i1, j, maximum(c1, low))
                store(out, i2, j, maximum(c2, low))
                store(out, i3, j, maximum(c3, low))
                store(out, i4, j, maximum(c4, low))
                store(out, i5, j, maximum(c5, low))
        given = out


@inner
def relu_backward(grad: Array, active: Array, passed: Array, sums: Array) -> None:
    """Take `grad` back through the ReLU, and add it to the bias's gradient: `sums`' last row."""
    for i in range(len(grad)):
        for j in range(0, grad.shape[1], LANES):
            value = load(grad, i, j)
            if len(active):
                value = where_positive(load(active, i, j), value)
            store(passed, i, j, value)
            store(sums, len(sums) - 1, j, load(sums, len(sums) - 1, j) + value)

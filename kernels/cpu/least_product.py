"""The least dot product of each of some rows with each run of other rows, for a search."""

import numpy as np
from numba import prange

from ..memory import empty_array
from .matmul import NO_FLOOR, TILE, multiply
from .runtime import Array, inner, parallel, threads
from .simd import LANES, load, minimum, store


def least_products(left: Array, right: Array, first: int, run: int) -> Array:
    """`(runs, len(left))`: the least `left[i] · right[j]` in each run of `run` values of j.

    `left[i]` stands for the same point as `right[first + i]`, and that pair is left out.
    """
    least = np.full((-(-len(right) // run), len(left)), np.inf, np.float32)
    columns = empty_array(*left.T.shape)
    columns[:] = left.T
    _least_products(columns, right, first, run, least, empty_array(threads(), TILE, LANES))
    return least


@parallel
def _least_products(
    columns: Array, right: Array, first: int, run: int, least: Array, scratch: Array
) -> None:
    for part in prange(len(scratch)):
        for k in range(np.int64(part), len(least), len(scratch)):
            rows = right[k * run : (k + 1) * run]
            _lower(least[k : k + 1], columns, rows, first - k * run, scratch[part])


@inner
def _lower(least: Array, columns: Array, rows: Array, first: int, scratch: Array) -> None:
    """Lower `least` to each column's least product. Column i skips the row `first + i`."""
    for j in range(0, columns.shape[1], LANES):
        some, lowest = columns[:, j : j + LANES], load(least, 0, j)
        for start in range(0, len(rows), TILE):
            tile = scratch[: min(TILE, len(rows) - start), : some.shape[1]]
            multiply(tile, rows[start : start + TILE], some, some[:0], NO_FLOOR)
            for i in range(len(tile)):
                itself = start + i - first - j
                if 0 <= itself < tile.shape[1]:
                    tile[i, itself] = np.inf
                lowest = minimum(lowest, load(tile, i, 0))
        store(least, 0, j, lowest)

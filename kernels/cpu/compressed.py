"""Inner loops of `kernels.compressed`. A `table` is a `Compressed`.

The usual values' part of the product joins the bias.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..memory import empty_array
from .matmul import NO_FLOOR, TILE, clear, multiply, relu_backward
from .runtime import Array, array, parallel, serial, threads
from .strips import STRIP, add_times, load_strip, store_strip


def update_rows(table: Any, rows: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
    """`act(table[rows] @ weight + bias)`."""
    width, hidden = weight.shape
    weights = empty_array(width + 1, _whole_strips(hidden))
    weights[:width, :hidden], weights[:, hidden:] = array(weight), 0
    weights[width, :hidden] = array(bias) + np.einsum("k,kh", table.usual, array(weight))
    out, tiles = empty_array(len(rows), hidden), empty_array(threads(), TILE, weights.shape[1])
    _update_rows(table, array(rows, np.int32), weights, 0.0 if relu else NO_FLOOR, out, tiles)
    return torch.from_numpy(out[None])


def backward(
    grad: Tensor, table: Any, rows: Tensor, active: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The gradients of the weight and the bias. Gradients pass where `active` is positive."""
    width, hidden = len(table.usual), grad.shape[2]
    sums = empty_array(threads(), width + 1, _whole_strips(hidden))
    tiles = empty_array(len(sums), TILE, sums.shape[2])
    outputs = array(active).reshape(-1, hidden)
    _backward(array(grad)[0], table, array(rows, np.int32), outputs, sums, tiles)
    both = sums[:, :, :hidden].sum(0)
    both[:width] += np.multiply.outer(table.usual, both[width])
    return torch.from_numpy(both[:width]), torch.from_numpy(both[width])


def _whole_strips(width: int) -> int:
    return width + -width % STRIP


@serial
def differing(matrix: Array, usual: Array, rounding: float) -> tuple[Array, Array, Array]:
    """The CSR arrays of `matrix - usual`, without what is only rounding."""
    indptr = np.zeros(len(matrix) + 1, np.int64)
    for i, row in enumerate(matrix):
        count = 0
        for k in range(len(row)):
            count += abs(row[k] - usual[k]) > rounding * abs(usual[k])
        indptr[i + 1] = indptr[i] + count
    columns, differences = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    place = 0
    for row in matrix:
        for k in range(len(row)):
            if abs(row[k] - usual[k]) > rounding * abs(usual[k]):
                columns[place], differences[place] = k, row[k] - usual[k]
                place += 1
    return indptr, columns, differences


@parallel
def _update_rows(
    table: Any, rows: Array, weights: Array, floor: float, out: Array, tiles: Array
) -> None:
    """The last row of `weights` is the bias."""
    _, indptr, columns, differences = table
    for part in prange(len(tiles)):
        for first in range(part * TILE, len(rows), len(tiles) * TILE):
            own, tile = out[first : first + TILE], tiles[part]
            for j in range(0, weights.shape[1], STRIP):
                for i, row in enumerate(rows[first : first + TILE]):
                    sums = load_strip(weights, len(weights) - 1, j)
                    for entry in range(max(indptr[row], 0), indptr[row + 1]):
                        added = load_strip(weights, np.uint32(columns[entry]), j)
                        sums = add_times(sums, differences[entry], added)
                    store_strip(tile, i, j, sums)
            multiply(own, tile, weights[:0], tile, floor)  # an empty product leaves the ReLU


@parallel
def _backward(
    grad: Array, table: Any, rows: Array, active: Array, sums: Array, tiles: Array
) -> None:
    _, indptr, columns, differences = table
    for part in prange(len(sums)):
        own, passed = sums[part], tiles[part]
        clear(own)
        clear(passed)
        for first in range(part * TILE, len(rows), len(sums) * TILE):
            relu_backward(grad[first : first + TILE], active[first : first + TILE], passed, own)
            for j in range(0, own.shape[1], STRIP):
                for i, row in enumerate(rows[first : first + TILE]):
                    slopes = load_strip(passed, i, j)
                    for entry in range(max(indptr[row], 0), indptr[row + 1]):
                        k = np.uint32(columns[entry])
                        added = add_times(load_strip(own, k, j), differences[entry], slopes)
                        store_strip(own, k, j, added)

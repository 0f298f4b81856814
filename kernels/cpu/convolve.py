"""Inner loops of `kernels.convolve`. Threads take turns at tiles, which evens out the hubs."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..gather import Gather
from ..memory import empty
from . import views
from .aggregate import GatherArrays, aggregate_backward, sum_tile, table_array, view_tile
from .matmul import NO_FLOOR, TILE, Dense, clear, multiply, relu_backward
from .runtime import Array, array, inner, parallel, threads
from .simd import padded

__all__ = ["aggregate", "aggregate_backward", "convolve", "update", "update_backward"]


def convolve(
    table: Tensor,
    gather: Gather,
    weight: Tensor,
    bias: Tensor,
    relu: bool,
    inputs: Tensor,
    out: Tensor,
    shared: bool,
) -> None:
    """Fill `out` and, unless it is empty, `inputs` with what `update_backward` needs."""
    dense = Dense.of(weight, bias, relu)
    if shared:
        return views.convolve(table, gather, dense, inputs, out)
    scratch = array(empty(threads(), 2 * TILE, padded(len(weight))))
    _convolve(
        table_array(table), GatherArrays.of(gather), dense, array(inputs), array(out), scratch
    )


def aggregate(table: Tensor, gather: Gather, out: Tensor) -> None:
    """Fill `out` with what `convolve` would multiply, by a product with no columns."""
    weight, product = torch.empty(out.shape[2], 0), torch.empty(*out.shape[:2], 0)
    convolve(table, gather, weight, torch.empty(0), False, out, product, False)


def update(inputs: Tensor, weight: Tensor, bias: Tensor, relu: bool, out: Tensor) -> None:
    """Fill `out` with `act(inputs @ weight + bias)`."""
    _update(array(inputs), Dense.of(weight, bias, relu), array(out), threads())


def update_backward(
    grad: Tensor,
    inputs: Tensor,
    weight: Tensor,
    active: Tensor | None,
    grad_inputs: Tensor | None,
    shared: Gather | None,
) -> tuple[Tensor, Tensor]:
    """The gradients of the weight and the bias. Gradients pass where `active` is positive.

    `shared` is the gather, where it made several views of one fixed table.
    """
    parts, (width, hidden) = threads(), weight.shape
    sums = empty(parts, width + 1, hidden)
    transposed = None if grad_inputs is None else weight.T.contiguous()
    if shared is not None:
        views.backward(grad, inputs, shared, active, sums)
    else:
        _update_backward(
            array(grad),
            array(inputs),
            array(transposed, ndim=2),
            array(active, ndim=2),
            array(grad_inputs, ndim=2),
            array(sums),
            array(empty(parts, TILE, hidden)),
        )
    both = torch.sum(sums, dim=0)
    return both[:width], both[width]


@inner
def _convolve_part(
    table: Array,
    gather: GatherArrays,
    dense: Dense,
    inputs: Array,
    out: Array,
    scratch: Array,
    part: int,
) -> None:
    """One thread's tiles. Its scratch holds a tile of inputs, and then a tile of sums."""
    count = out.shape[1]
    for first in range(part * TILE, count, len(scratch) * TILE):
        last = min(first + TILE, count)
        sums = scratch[part][TILE : TILE + last - first]
        for view in range(len(out)):
            if view < len(table):
                sum_tile(table[view], gather, first, sums)
            tile = scratch[part][: last - first, : len(dense.weight)]
            tile = inputs[view][first:last] if inputs.shape[1] else tile
            view_tile(table[view % len(table)], gather, view, first, sums, tile)
            multiply(out[view][first:last], tile, dense.weight, dense.bias, dense.floor)


@parallel
def _convolve(
    table: Array,
    gather: GatherArrays,
    dense: Dense,
    inputs: Array,
    out: Array,
    scratch: Array,
) -> None:
    for part in prange(len(scratch)):
        _convolve_part(table, gather, dense, inputs, out, scratch, np.int64(part))


@parallel
def _update(inputs: Array, dense: Dense, out: Array, parts: int) -> None:
    for part in prange(parts):
        for i in range(part * TILE, len(out), parts * TILE):
            multiply(out[i : i + TILE], inputs[i : i + TILE], dense.weight, dense.bias, dense.floor)


@parallel
def _update_backward(
    grad: Array,
    inputs: Array,
    transposed: Array,
    active: Array,
    grad_inputs: Array,
    sums: Array,
    scratch: Array,
) -> None:
    for part in prange(len(sums)):
        clear(sums[part])
        for first in range(part * TILE, len(grad), len(sums) * TILE):
            last = min(first + TILE, len(grad))
            passed = scratch[part][: last - first]
            relu_backward(grad[first:last], active[first:last], passed, sums[part])
            multiply(sums[part][:-1], inputs[first:last].T, passed, sums[part], NO_FLOOR)
            if len(grad_inputs):
                multiply(grad_inputs[first:last], passed, transposed, passed[:0], NO_FLOOR)

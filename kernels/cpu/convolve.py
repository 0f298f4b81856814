"""Inner loops of `kernels.convolve`. Threads take turns at tiles, which evens out the hubs."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..gather import Gather
from ..memory import empty
from . import views
from .aggregate import aggregate_backward, arrays, sum_tile, table_array, view_tile
from .matmul import NO_FLOOR, TILE, clear, multiply, pass_tile
from .runtime import Array, array, inner, parallel, threads
from .simd import padded

__all__ = ["aggregate_backward", "convolve", "update", "update_backward"]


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
    if shared:
        return views.convolve(table, gather, weight, bias, relu, inputs, out)
    parts = threads()
    _convolve(
        table_array(table), arrays(gather), array(weight), array(bias)[None], relu,
        array(inputs), array(out), array(empty(parts, 2 * TILE, padded(len(weight)))),
    )  # fmt: skip


def update(inputs: Tensor, weight: Tensor, bias: Tensor, relu: bool, out: Tensor) -> None:
    _update(array(inputs), array(weight), array(bias)[None], relu, array(out), threads())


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
            array(grad), array(inputs), array(transposed, ndim=2), array(active, ndim=2),
            array(grad_inputs, ndim=2), array(sums), array(empty(parts, TILE, hidden)),
        )  # fmt: skip
    both = torch.sum(sums, dim=0)
    return both[:width], both[width]


@inner
def _convolve_part(
    table: Array,
    gather: tuple,
    weight: Array,
    bias: Array,
    relu: bool,
    inputs: Array,
    out: Array,
    scratch: Array,
    part: int,
) -> None:
    count = out.shape[1]
    for first in range(part * TILE, count, len(scratch) * TILE):
        last = min(first + TILE, count)
        sums = scratch[part][TILE : TILE + last - first]
        for view in range(len(out)):
            if view < len(table):
                sum_tile(table[view], gather, first, sums)
            tile = scratch[part][: last - first, : len(weight)]
            tile = inputs[view][first:last] if inputs.shape[1] else tile
            view_tile(table[view % len(table)], gather, view, first, sums, tile)
            multiply(out[view][first:last], tile, weight, bias, 0.0 if relu else NO_FLOOR)


@parallel
def _convolve(
    table: Array,
    gather: tuple,
    weight: Array,
    bias: Array,
    relu: bool,
    inputs: Array,
    out: Array,
    scratch: Array,
) -> None:
    for part in prange(len(scratch)):
        _convolve_part(table, gather, weight, bias, relu, inputs, out, scratch, np.int64(part))


@parallel
def _update(inputs: Array, weight: Array, bias: Array, relu: bool, out: Array, parts: int) -> None:
    for part in prange(parts):
        for i in range(part * TILE, len(out), parts * TILE):
            multiply(
                out[i : i + TILE], inputs[i : i + TILE], weight, bias, 0.0 if relu else NO_FLOOR
            )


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
            pass_tile(grad[first:last], active[first:last], passed, sums[part])
            multiply(sums[part][:-1], inputs[first:last].T, passed, sums[part], NO_FLOOR)
            if len(grad_inputs):
                multiply(grad_inputs[first:last], passed, transposed, passed[:0], NO_FLOOR)

"""Inner loops of `kernels.convolve`. Threads take turns at tiles, which evens out the hubs."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..gather import Gather
from ..memory import empty_array
from . import views
from .aggregate import GatherArrays, aggregate_backward, sum_tile, table_array, view_tile
from .matmul import NO_FLOOR, TILE, Dense, clear, multiply, relu_backward
from .runtime import Array, array, inner, parallel, threads
from .simd import padded
from .strips import STRIP, add_sparse_product

__all__ = ["aggregate", "aggregate_backward", "convolve", "update", "update_backward"]

_MOSTLY_ACTIVE = 0.65  # past this fraction of active units, skipping the others no longer pays


def convolve(
    table: Tensor,
    gather: Gather,
    weight: Tensor,
    bias: Tensor,
    relu: bool,
    inputs: Tensor,
    out: Tensor,
    shared: bool,
) -> views.Layout | None:
    """Fill `out` and, unless it is empty, `inputs` with what `update_backward` needs.

    Where views share one fixed table, `inputs` is packed, and the result is its layout.
    """
    dense = Dense.of(weight, bias, relu)
    if shared:
        return views.convolve(table, gather, dense, inputs, out)
    scratch = empty_array(threads(), 2 * TILE, padded(len(weight)))
    _convolve(
        table_array(table), GatherArrays.of(gather), dense, array(inputs), array(out), scratch
    )
    return None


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
    layout: views.Layout | None,
) -> tuple[Tensor, Tensor]:
    """The gradients of the weight and the bias. Gradients pass where `active` is positive."""
    parts, (width, hidden) = threads(), weight.shape
    sums = empty_array(parts, width + 1, hidden)
    if layout is not None:
        views.backward(grad, inputs, layout, active, sums)
    else:
        outputs = array(active, ndim=2)
        sample = outputs[:: len(outputs) // 16 + 1]
        sparse = int(np.count_nonzero(sample)) < _MOSTLY_ACTIVE * sample.size
        _update_backward(
            array(grad),
            array(inputs),
            array(None, ndim=2) if grad_inputs is None else array(weight).T.copy(),
            outputs,
            array(grad_inputs, ndim=2),
            sums,
            empty_array(parts, hidden, width // STRIP * STRIP * sparse),
            empty_array(parts, TILE, hidden),
        )
    both = sums.sum(0)
    return torch.from_numpy(both[:width]), torch.from_numpy(both[width])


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
    count, zero, width = out.shape[1], np.int64(0), len(dense.weight)
    for first in range(part * TILE, count, len(scratch) * TILE):
        last = min(first + TILE, count)
        sums = scratch[part][TILE : TILE + last - first]
        for view in range(len(out)):
            if view < len(table):
                sum_tile(table[view], gather, first, sums)
            tile = scratch[part][: last - first, :width]
            tile = inputs[view][first:last] if inputs.shape[1] else tile
            view_tile(table[view % len(table)], gather, view, first, sums, tile, zero, width)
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
    turned: Array,
    scratch: Array,
) -> None:
    """The first inputs' part of `sums` skips inactive units, and gathers transposed in `turned`."""
    hidden, skipping = turned.shape[1:]
    for part in prange(len(sums)):
        marks, rest = np.empty(hidden, np.uint64), sums[part][skipping:]
        clear(rest)
        clear(turned[part])
        for first in range(part * TILE, len(grad), len(sums) * TILE):
            last = min(first + TILE, len(grad))
            passed, tile = scratch[part][: last - first], inputs[first:last]
            relu_backward(grad[first:last], active[first:last], passed, rest)
            if skipping:
                add_sparse_product(turned[part], passed, tile, marks)
            multiply(rest[:-1], tile[:, skipping:].T, passed, rest, NO_FLOOR)
            if len(grad_inputs):
                multiply(grad_inputs[first:last], passed, transposed, passed[:0], NO_FLOOR)
        for unit in range(hidden):
            for column in range(skipping):
                sums[part, column, unit] = turned[part, unit, column]

"""Inner loops of `kernels.convolve`. Threads take turns at tiles, which evens out the hubs."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..gather import Gather
from ..memory import empty
from .matmul import TILE, add_product, clear
from .runtime import Array, array, inner, parallel, threads
from .simd import LANES, load, maximum, prefetch, splat, store, where_positive

_AHEAD = 16  # edges between asking for a row and reading it


def convolve(
    table: Tensor,
    gather: Gather,
    weight: Tensor,
    bias: Tensor,
    relu: bool,
    inputs: Tensor,
    out: Tensor,
) -> None:
    """Fill `out`, and `inputs` with the aggregated rows unless it is empty."""
    parts = threads()
    _convolve(
        array(table), _arrays(gather), array(weight), array(bias)[None], relu,
        array(inputs), array(out), array(empty(parts, TILE, len(weight))),
    )  # fmt: skip


def update(inputs: Tensor, weight: Tensor, bias: Tensor, relu: bool, out: Tensor) -> None:
    _update(array(inputs), array(weight), array(bias)[None], relu, array(out), threads())


def update_backward(
    grad: Tensor, inputs: Tensor, weight: Tensor, active: Tensor | None, grad_inputs: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The gradients of the weight and the bias. Gradients pass where `active` is positive."""
    parts, (width, hidden) = threads(), weight.shape
    sums = empty(parts, width + 1, hidden)
    transposed = None if grad_inputs is None else weight.T.contiguous()
    _update_backward(
        array(grad), array(inputs), array(transposed, ndim=2), array(active, ndim=2),
        array(grad_inputs, ndim=2), array(sums), array(empty(parts, TILE, hidden)),
    )  # fmt: skip
    both = torch.sum(sums, dim=0)
    return both[:width], both[width]


def aggregate_backward(grad: Tensor, gather: Gather, grad_table: Tensor) -> None:
    _aggregate_backward(array(grad), _arrays(gather), array(grad_table), threads())


def _arrays(gather: Gather) -> tuple[Array | bool, ...]:
    return (
        array(gather.indptr, np.int64),
        array(gather.indices, np.int32),
        array(gather.rows, np.int32),
        gather.concat,
        array(gather.self_weight),
        array(gather.neighbor_weight),
        array(gather.edge_weight),
        array(gather.keep, np.bool_, ndim=2),
        array(gather.scale, ndim=2),
        array(gather.shift, ndim=2),
    )


@inner
def _weight(weights: Array, index: int) -> np.float32:
    return weights[index] if len(weights) else np.float32(1)


@inner
def _aggregate_tile(table: Array, gather: tuple, view: int, first: int, out: Array) -> None:
    indptr, indices, rows, concat, self_weight, neighbor_weight, edge_weight = gather[:7]
    keep, scale, shift = gather[7:]
    width = table.shape[1]
    left, right = out[:, :width], out[:, out.shape[1] - width :]
    for j in range(0, width, LANES):
        end = min(j + LANES, width)
        times, plus = splat(1), splat(0)
        if len(scale):
            times, plus = load(scale, view % len(scale), j), load(shift, view % len(scale), j)
        for i in range(first, first + len(out)):
            for line in range(j, end, 16):
                prefetch(table, rows[min(i + 2, len(rows) - 1)], line)
            others, kept, mass = splat(0), 0, np.float32(0)
            for edge in range(indptr[i], indptr[i + 1]):
                ahead = indices[min(edge + _AHEAD, len(indices) - 1)]
                for line in range(j, end, 16):
                    prefetch(table, ahead, line)
                prefetch(table, ahead, end - 1)  # a row need not start on a cache line
                if len(keep) and not keep[view, edge]:
                    continue
                weight = _weight(edge_weight, edge)
                others = others + splat(weight) * load(table, indices[edge], j)
                kept += 1
                mass += weight
            others = others * times + splat(mass) * plus
            others = others * splat(_weight(neighbor_weight, i) / np.float32(max(kept, 1)))
            own = (load(table, rows[i], j) * times + plus) * splat(_weight(self_weight, i))
            if concat:
                store(left, i - first, j, own)
                store(right, i - first, j, others)
            else:
                store(left, i - first, j, own + others)


@inner
def _update_tile(inputs: Array, weight: Array, bias: Array, relu: bool, out: Array) -> None:
    for i in range(len(out)):
        for j in range(0, out.shape[1], LANES):
            store(out, i, j, load(bias, 0, j))
    add_product(out, inputs, weight)
    if relu:
        for i in range(len(out)):
            for j in range(0, out.shape[1], LANES):
                store(out, i, j, maximum(load(out, i, j), splat(0)))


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
        for view in range(len(out)):  # later views find the rows in cache
            tile = inputs[view][first:last] if inputs.shape[1] else scratch[part][: last - first]
            _aggregate_tile(table[view % len(table)], gather, view, first, tile)
            _update_tile(tile, weight, bias, relu, out[view][first:last])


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
            _update_tile(inputs[i : i + TILE], weight, bias, relu, out[i : i + TILE])


@inner
def _pass_tile(grad: Array, active: Array, passed: Array, sums: Array) -> None:
    """Take `grad` back through the ReLU, and add it to the bias's gradient: `sums`' last row."""
    for i in range(len(grad)):
        for j in range(0, grad.shape[1], LANES):
            value = load(grad, i, j)
            if len(active):
                value = where_positive(load(active, i, j), value)
            store(passed, i, j, value)
            store(sums, len(sums) - 1, j, load(sums, len(sums) - 1, j) + value)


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
            _pass_tile(grad[first:last], active[first:last], passed, sums[part])
            add_product(sums[part][:-1], inputs[first:last].T, passed)
            if len(grad_inputs):
                clear(grad_inputs[first:last])
                add_product(grad_inputs[first:last], passed, transposed)


@inner
def _scatter(grad: Array, gather: tuple, view: int, start: int, out: Array) -> None:
    """Add one view's gradient to `out`, the table's rows from `start` on."""
    indptr, indices, rows, _, self_weight, neighbor_weight, edge_weight, keep = gather[:8]
    width = out.shape[1]
    own, others = grad[:, :width], grad[:, grad.shape[1] - width :]
    for i in range(len(rows)):
        kept = indptr[i + 1] - indptr[i]
        if len(keep):
            for edge in range(indptr[i], indptr[i + 1]):
                kept -= not keep[view, edge]
        share = _weight(neighbor_weight, i) / np.float32(max(kept, 1))
        row = rows[i] - start
        if 0 <= row < len(out):
            for j in range(0, width, LANES):
                value = splat(_weight(self_weight, i)) * load(own, i, j)
                store(out, row, j, load(out, row, j) + value)
        for edge in range(indptr[i], indptr[i + 1]):
            row = indices[edge] - start
            if 0 <= row < len(out) and (not len(keep) or keep[view, edge]):
                weight = splat(share * _weight(edge_weight, edge))
                for j in range(0, width, LANES):
                    store(out, row, j, load(out, row, j) + weight * load(others, i, j))


@parallel
def _aggregate_backward(grad: Array, gather: tuple, grad_table: Array, parts: int) -> None:
    # Each thread owns a range of rows and reads every edge, so no two write to one row.
    size = -(-grad_table.shape[1] // parts)
    for part in prange(parts):
        start = np.int64(part) * size
        for view in range(len(grad)):
            out = grad_table[view % len(grad_table)][start : start + size]
            if view < len(grad_table):
                clear(out)
            _scatter(grad[view], gather, view, start, out)

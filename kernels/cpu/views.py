"""`kernels.convolve` for several views of one table, at little more than the cost of one.

A view differs from the first in the few columns that it scales, shifts or perturbs, and in the few
rows that lost an edge. Only those differences are multiplied. `inputs[view]` keeps them for the
backward pass: a whole row where an edge was lost, and else the changed columns, packed to the left.
"""

import numpy as np
from numba import prange
from torch import Tensor

from ..gather import Gather
from ..memory import empty
from .aggregate import arrays, sum_tile, table_array, view_tile
from .matmul import NO_FLOOR, TILE, clear, multiply, pass_tile
from .runtime import Array, array, inner, parallel, threads
from .simd import LANES, load, padded, store


def convolve(
    table: Tensor,
    gather: Gather,
    weight: Tensor,
    bias: Tensor,
    relu: bool,
    inputs: Tensor,
    out: Tensor,
) -> None:
    columns, counts = _changed(gather, len(out), len(weight))
    _convolve(
        table_array(table)[0], arrays(gather), columns, counts, array(weight)[columns],
        array(weight), array(bias)[None], relu, array(inputs), array(out), _scratch(*weight.shape),
    )  # fmt: skip


def backward(
    grad: Tensor, inputs: Tensor, gather: Gather, active: Tensor | None, sums: Tensor
) -> None:
    count, width = len(gather.rows), inputs.shape[1]
    columns, counts = _changed(gather, len(inputs) // max(count, 1), width)
    _backward(
        array(grad), array(inputs), array(active, ndim=2), arrays(gather), columns, counts,
        array(sums), _scratch(width, grad.shape[1]),
    )  # fmt: skip


def _changed(gather: Gather, views: int, width: int) -> tuple[Array, Array]:
    """For each view, the input columns that differ from the first view's, and their number."""
    differs = np.zeros((views, width), np.bool_)
    if gather.scale is not None:
        scale, shift = array(gather.scale), array(gather.shift)
        noise = shift if gather.noise is None else array(gather.noise)
        changes = (scale != scale[0]) | (shift != shift[0]) | (noise != noise[0])
        differs[:] = np.tile(changes, 1 + gather.concat)
    counts = differs.sum(1)
    order = np.argsort(~differs, axis=1, kind="stable")
    return np.ascontiguousarray(order[:, : counts.max(initial=0)]), counts


def _scratch(width: int, hidden: int) -> Array:
    return array(empty(threads(), 6, max(TILE, width), padded(max(width, hidden)) + 16))


@inner
def _add_row(out: Array, i: int, rows: Array, k: int) -> None:
    for j in range(0, out.shape[1], LANES):
        store(out, i, j, load(out, i, j) + load(rows, k, j))


@inner
def _copy_row(out: Array, i: int, rows: Array, k: int) -> None:
    for j in range(0, out.shape[1], LANES):
        store(out, i, j, load(rows, k, j))


@inner
def _thinned(gather: tuple, view: int, row: int) -> bool:
    losses = gather[8]
    return len(losses) > 0 and losses[view, row] + losses[0, row] > 0


@inner
def _keep(tile: Array, base: Array, columns: Array, thinned: Array, out: Array) -> None:
    for i in range(len(out)):
        if thinned[i]:
            for j in range(0, out.shape[1], LANES):
                store(out, i, j, load(tile, i, j) - load(base, i, j))
        else:
            for place, column in enumerate(columns):
                out[i, place] = tile[i, column] - base[i, column]


@inner
def _split(kept: Array, thinned: Array, packed: Array, whole: Array, rows: Array) -> int:
    """Deal the differences into two dense matrices. Returns how many `rows` are in `whole`."""
    count = 0
    for i in range(len(kept)):
        if thinned[i]:
            clear(packed[i : i + 1])
            _copy_row(whole, count, kept, i)
            rows[count] = i
            count += 1
        else:
            _copy_row(packed, i, kept, i)
    return count


@inner
def _convolve_tile(
    table: Array, gather: tuple, columns: Array, counts: Array, changed_weight: Array,
    weight: Array, bias: Array, floor: float, inputs: Array, out: Array, scratch: Array,
    marks: Array, first: int, last: int,
) -> None:  # fmt: skip
    size, (width, hidden) = last - first, weight.shape
    sums, tile, base = scratch[0][:size], scratch[1][:size, :width], scratch[5][:size, :hidden]
    whole, products = scratch[2][:, :width], scratch[3][:, :hidden]
    rows, thinned = marks[0], marks[1]
    sum_tile(table, gather, first, sums)
    view_tile(table, gather, np.int64(0), first, sums, inputs[0][first:last])
    multiply(base, inputs[0][first:last], weight, bias, NO_FLOOR)
    multiply(out[0][first:last], tile, weight[:0], base, floor)
    for view in range(1, len(out)):
        own, kept = out[view][first:last], inputs[view][first:last]
        packed = scratch[4][:size, : counts[view]]
        for i in range(size):
            thinned[i] = _thinned(gather, view, first + i)
        view_tile(table, gather, view, first, sums, tile)
        _keep(tile, inputs[0][first:last], columns[view][: counts[view]], thinned, kept)
        count = _split(kept, thinned, packed, whole, rows)
        multiply(own, packed, changed_weight[view][: counts[view]], base, floor)
        for k in range(count):
            _copy_row(products, k, base, rows[k])
        multiply(products[:count], whole, weight, products, floor)
        for k in range(count):
            _copy_row(own, rows[k], products, k)


@parallel
def _convolve(
    table: Array, gather: tuple, columns: Array, counts: Array, changed_weight: Array,
    weight: Array, bias: Array, relu: bool, inputs: Array, out: Array, scratch: Array,
) -> None:  # fmt: skip
    floor = 0.0 if relu else NO_FLOOR
    for part in prange(len(scratch)):
        marks = np.empty((2, TILE), np.int64)
        for first in range(part * TILE, out.shape[1], len(scratch) * TILE):
            _convolve_tile(
                table, gather, columns, counts, changed_weight, weight, bias, floor, inputs, out,
                scratch[part], marks, first, min(first + TILE, out.shape[1]),
            )  # fmt: skip


@inner
def _backward_tile(
    grad: Array, inputs: Array, active: Array, gather: tuple, columns: Array, counts: Array,
    sums: Array, scratch: Array, marks: Array, first: int, last: int,
) -> None:  # fmt: skip
    """The weight's gradient is baseᵀ · (the views' sum) + each view's differenceᵀ · its own."""
    size, width, hidden = last - first, inputs.shape[1], grad.shape[1]
    total, passed = scratch[0][:size, :hidden], scratch[1][:size, :hidden]
    whole, products = scratch[2][:, :width], scratch[3][:, :hidden]
    rows, thinned = marks[0], marks[1]
    pass_tile(grad[first:last], active[first:last], total, sums)
    for view in range(1, len(counts)):
        start = view * len(gather[2]) + first
        packed = scratch[4][:size, : counts[view]]
        pass_tile(grad[start : start + size], active[start : start + size], passed, sums)
        for i in range(size):
            thinned[i] = _thinned(gather, view, first + i)
            _add_row(total, i, passed, i)
        count = _split(inputs[start : start + size], thinned, packed, whole, rows)
        multiply(products[: counts[view]], packed.T, passed, passed[:0], NO_FLOOR)
        for place in range(counts[view]):
            _add_row(sums, columns[view, place], products, place)
        for k in range(count):
            _copy_row(products, k, passed, rows[k])
        if count:
            multiply(sums[:-1], whole[:count].T, products[:count], sums, NO_FLOOR)
    multiply(sums[:-1], inputs[first:last].T, total, sums, NO_FLOOR)


@parallel
def _backward(
    grad: Array, inputs: Array, active: Array, gather: tuple, columns: Array, counts: Array,
    sums: Array, scratch: Array,
) -> None:  # fmt: skip
    count = len(gather[2])
    for part in prange(len(sums)):
        clear(sums[part])
        marks = np.empty((2, TILE), np.int64)
        for first in range(part * TILE, count, len(sums) * TILE):
            _backward_tile(
                grad, inputs, active, gather, columns, counts, sums[part], scratch[part], marks,
                first, min(first + TILE, count),
            )  # fmt: skip

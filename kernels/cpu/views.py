"""`kernels.convolve` for several views of one table, at little more than the cost of one.

A view differs from the first in the few columns that it scales or shifts otherwise, and in the few
rows that lost an edge. Only those differences are multiplied. `inputs[view]` keeps them for the
backward pass: a whole row where an edge was lost, and else the changed columns, packed to the left.
"""

import numpy as np
from numba import prange
from torch import Tensor

from ..gather import Gather
from ..memory import empty
from .aggregate import arrays, count_kept, sum_tile, view_tile
from .matmul import TILE, add_product, clear, pass_tile, rectify, update_tile
from .runtime import Array, array, inner, parallel, threads
from .simd import LANES, load, store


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
        array(table)[0], arrays(gather), columns, counts, array(weight)[columns],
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
        differs[:] = np.tile((scale != scale[0]) | (shift != shift[0]), 1 + gather.concat)
    counts = differs.sum(1)
    order = np.argsort(~differs, axis=1, kind="stable")
    return np.ascontiguousarray(order[:, : counts.max(initial=0)]), counts


def _scratch(width: int, hidden: int) -> Array:
    return array(empty(threads(), 5, max(TILE, width), -(-max(width, hidden) // 16) * 16))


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
    span = range(gather[0][row], gather[0][row + 1])
    return min(count_kept(gather[7], view, span), count_kept(gather[7], 0, span)) < len(span)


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
    weight: Array, bias: Array, inputs: Array, out: Array, scratch: Array, marks: Array, first: int,
    last: int,
) -> None:  # fmt: skip
    size, (width, hidden) = last - first, weight.shape
    sums, tile = scratch[0][:size, : table.shape[1]], scratch[1][:size, :width]
    whole, products = scratch[2][:, :width], scratch[3][:, :hidden]
    rows, thinned = marks[0], marks[1]
    sum_tile(table, gather, first, sums)
    view_tile(table, gather, 0, first, sums, inputs[0][first:last])
    update_tile(inputs[0][first:last], weight, bias, False, out[0][first:last])
    for view in range(1, len(out)):
        own, kept = out[view][first:last], inputs[view][first:last]
        packed = scratch[4][:size, : counts[view]]
        for i in range(size):
            thinned[i] = _thinned(gather, view, first + i)
            _copy_row(own, i, out[0], first + i)
        view_tile(table, gather, view, first, sums, tile)
        _keep(tile, inputs[0][first:last], columns[view][: counts[view]], thinned, kept)
        count = _split(kept, thinned, packed, whole, rows)
        add_product(own, packed, changed_weight[view][: counts[view]])
        clear(products[:count])
        add_product(products[:count], whole, weight)
        for k in range(count):
            _add_row(own, rows[k], products, k)


@parallel
def _convolve(
    table: Array, gather: tuple, columns: Array, counts: Array, changed_weight: Array,
    weight: Array, bias: Array, relu: bool, inputs: Array, out: Array, scratch: Array,
) -> None:  # fmt: skip
    for part in prange(len(scratch)):
        marks = np.empty((2, TILE), np.int64)
        for first in range(part * TILE, out.shape[1], len(scratch) * TILE):
            last = min(first + TILE, out.shape[1])
            _convolve_tile(
                table, gather, columns, counts, changed_weight, weight, bias, inputs, out,
                scratch[part], marks, first, last,
            )  # fmt: skip
            for view in range(len(out) * relu):
                rectify(out[view][first:last])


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
        clear(products[: counts[view]])
        add_product(products[: counts[view]], packed.T, passed)
        for place in range(counts[view]):
            _add_row(sums, columns[view, place], products, place)
        for k in range(count):
            _copy_row(products, k, passed, rows[k])
        add_product(sums[:-1], whole[:count].T, products[:count])
    add_product(sums[:-1], inputs[first:last].T, total)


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

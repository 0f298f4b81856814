"""`kernels.convolve` for several views of one table, at little more than the cost of one.

A view differs from the first in the few columns that it scales or shifts, or along its one vector
of noise, and in the few rows that lost an edge. Only those differences are multiplied.
`inputs[view]` keeps them for the backward pass: a whole row where an edge was lost, and else the
changes in a few columns, packed to the left.
"""

from typing import NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..gather import Gather
from ..memory import empty_array
from .aggregate import GatherArrays, dropped_edges, sum_tile, table_array, view_tile
from .matmul import NO_FLOOR, TILE, Dense, clear, multiply, relu_backward
from .runtime import Array, array, inner, parallel, threads
from .simd import LANES, load, padded, store

#: The matrices of a thread's scratch. The backward pass has its own use for two of them.
_SUMS, _TILE, _WHOLE, _PRODUCTS, _PACKED, _BASE = range(6)
_TOTAL, _PASSED = _SUMS, _TILE
#: The vectors of a thread's `marks`: the rows that lost an edge, as a list and as flags.
_ROWS, _THINNED = range(2)


class _Changes(NamedTuple):
    """Input columns whose changes, each times a direction, add up to a view's difference."""

    columns: Array  #: `(views, most)`, of which a view uses the first `counts[view]`
    counts: Array  #: `(views,)`
    directions: Array  #: `(views, most, width)`

    @classmethod
    def of(cls, gather: Gather, views: int, width: int) -> "_Changes":
        found = [_differences(gather, view, width >> gather.concat) for view in range(views)]
        counts = np.array([len(own) << gather.concat for own, _ in found], np.int64)
        columns = np.zeros((views, counts.max(initial=0)), np.int64)
        directions = np.zeros((*columns.shape, width), np.float32)
        for view, (own, along) in enumerate(found):
            for half in range(1 + gather.concat):  # the node's own inputs, and its neighbours'
                places, start = slice(half * len(own), (half + 1) * len(own)), half * (width // 2)
                columns[view, places] = start + own
                directions[view, places, start : start + along.shape[1]] = along
        return cls(columns, counts, directions)


def _differences(gather: Gather, view: int, width: int) -> tuple[Array, Array]:
    """One view's columns and directions, among the `width` columns of the table."""
    scale, shift, noise = (
        np.zeros(width) if part is None else array(part)[view % len(part)] - array(part)[0]
        for part in (gather.scale, gather.shift, gather.noise)
    )
    if noise.any() and not (scale.any() or shift.any()):
        largest = np.abs(noise).argmax(keepdims=True)  # one column tells how much a row got
        return largest, noise[None] / noise[largest]
    columns = np.flatnonzero((scale != 0) | (shift != 0) | (noise != 0))
    return columns, columns[:, None] == np.arange(width)


class Layout(NamedTuple):
    """What the backward pass needs to read the differences that `convolve` left in `inputs`."""

    gather: GatherArrays
    changes: _Changes


def convolve(table: Tensor, gather: Gather, dense: Dense, inputs: Tensor, out: Tensor) -> Layout:
    """Fill `out`, and `inputs` with the first view's inputs and the others' differences."""
    arrays, changes = GatherArrays.of(gather), _Changes.of(gather, len(out), len(dense.weight))
    _convolve(
        table_array(table)[0],
        arrays,
        changes,
        (torch.from_numpy(changes.directions) @ torch.from_numpy(dense.weight)).numpy(),
        dense,
        array(inputs),
        array(out),
        _scratch(*dense.weight.shape),
    )
    return Layout(arrays, changes)


def backward(
    grad: Tensor, inputs: Tensor, layout: Layout, active: Tensor | None, sums: Array
) -> None:
    """Fill `sums` with each thread's part of the weight's gradient, and the bias's below it."""
    changes, width, hidden = layout.changes, inputs.shape[1], grad.shape[1]
    by_change = np.zeros((len(sums), *changes.columns.shape, hidden), np.float32)
    _backward(
        array(grad),
        array(inputs),
        array(active, ndim=2),
        layout.gather,
        changes.counts,
        sums,
        by_change,
        _scratch(width, hidden),
    )
    sums[0, :-1] += np.einsum("vcw,vch->wh", changes.directions, by_change.sum(0))


def _scratch(width: int, hidden: int) -> Array:
    return empty_array(threads(), 6, max(TILE, width), padded(max(width, hidden)) + 16)


@inner
def _add_row(out: Array, i: int, rows: Array, k: int) -> None:
    for j in range(0, out.shape[1], LANES):
        store(out, i, j, load(out, i, j) + load(rows, k, j))


@inner
def _copy_row(out: Array, i: int, rows: Array, k: int) -> None:
    for j in range(0, out.shape[1], LANES):
        store(out, i, j, load(rows, k, j))


@inner
def _thinned(gather: GatherArrays, view: int, row: int) -> bool:
    """Whether the row lost an edge, in this view or in the first."""
    return dropped_edges(gather, view, row) + dropped_edges(gather, np.int64(0), row) > 0


@inner
def _store_differences(
    tile: Array, base: Array, columns: Array, thinned: Array, out: Array
) -> None:
    for i in range(len(out)):
        if thinned[i]:
            for j in range(0, out.shape[1], LANES):
                store(out, i, j, load(tile, i, j) - load(base, i, j))
        else:
            for place, column in enumerate(columns):
                out[i, place] = tile[i, column] - base[i, column]


@inner
def _split(kept: Array, thinned: Array, packed: Array, whole: Array, rows: Array) -> int:
    """Copy thinned rows to `whole`, listed in `rows`, and others to `packed`. Counts the first."""
    count = 0
    for i in range(len(kept)):
        for place in range(packed.shape[1]):
            packed[i, place] = 0 if thinned[i] else kept[i, place]
        if thinned[i]:
            _copy_row(whole, count, kept, i)
            rows[count] = i
            count += 1
    return count


@inner
def _convolve_tile(
    table: Array,
    gather: GatherArrays,
    changes: _Changes,
    changed_weight: Array,
    dense: Dense,
    inputs: Array,
    out: Array,
    scratch: Array,
    marks: Array,
    first: int,
    last: int,
) -> None:
    (columns, counts, _), (weight, bias, floor) = changes, dense
    size, (width, hidden) = last - first, weight.shape
    sums, tile = scratch[_SUMS][:size], scratch[_TILE][:size, :width]
    base = scratch[_BASE][:size, :hidden]  # the first view, before its activation
    whole, products = scratch[_WHOLE][:, :width], scratch[_PRODUCTS][:, :hidden]
    rows, thinned, zero = marks[_ROWS], marks[_THINNED], np.int64(0)
    sum_tile(table, gather, first, sums)
    view_tile(table, gather, zero, first, sums, inputs[0][first:last], zero, width)
    multiply(base, inputs[0][first:last], weight, bias, NO_FLOOR)
    multiply(out[0][first:last], tile, weight[:0], base, floor)
    for view in range(1, len(out)):
        own, kept = out[view][first:last], inputs[view][first:last]
        packed = scratch[_PACKED][:size, : counts[view]]
        changed = columns[view][: counts[view]]
        if len(changed):
            in_table = changed[: len(changed) >> gather.concat]
            view_tile(table, gather, view, first, sums, tile, in_table[0], in_table[-1] + 1)
        for i in range(size):
            thinned[i] = _thinned(gather, view, first + i)
            if thinned[i]:
                view_tile(table, gather, view, first + i, sums[i:], tile[i : i + 1], zero, width)
        _store_differences(tile, inputs[0][first:last], changed, thinned, kept)
        count = _split(kept, thinned, packed, whole, rows)
        multiply(own, packed, changed_weight[view][: counts[view]], base, floor)
        for k in range(count):
            _copy_row(products, k, base, rows[k])
        multiply(products[:count], whole, weight, products, floor)
        for k in range(count):
            _copy_row(own, rows[k], products, k)


@parallel
def _convolve(
    table: Array,
    gather: GatherArrays,
    changes: _Changes,
    changed_weight: Array,
    dense: Dense,
    inputs: Array,
    out: Array,
    scratch: Array,
) -> None:
    for part in prange(len(scratch)):
        marks = np.empty((2, TILE), np.int64)
        for first in range(part * TILE, out.shape[1], len(scratch) * TILE):
            _convolve_tile(
                table,
                gather,
                changes,
                changed_weight,
                dense,
                inputs,
                out,
                scratch[part],
                marks,
                first,
                min(first + TILE, out.shape[1]),
            )


@inner
def _backward_tile(
    grad: Array,
    inputs: Array,
    active: Array,
    gather: GatherArrays,
    counts: Array,
    sums: Array,
    by_change: Array,
    scratch: Array,
    marks: Array,
    first: int,
    last: int,
) -> None:
    """The weight's gradient is baseᵀ · (the views' sum) + each view's differenceᵀ · its own.

    The packed differences' part goes to `by_change`, which the caller turns along their directions.
    """
    size, width, hidden = last - first, inputs.shape[1], grad.shape[1]
    total, passed = scratch[_TOTAL][:size, :hidden], scratch[_PASSED][:size, :hidden]
    whole, products = scratch[_WHOLE][:, :width], scratch[_PRODUCTS][:, :hidden]
    rows, thinned = marks[_ROWS], marks[_THINNED]
    relu_backward(grad[first:last], active[first:last], total, sums)
    for view in range(1, len(counts)):
        start = view * len(gather.rows) + first
        packed = scratch[_PACKED][:size, : counts[view]]
        relu_backward(grad[start : start + size], active[start : start + size], passed, sums)
        for i in range(size):
            thinned[i] = _thinned(gather, view, first + i)
            _add_row(total, i, passed, i)
        count = _split(inputs[start : start + size], thinned, packed, whole, rows)
        own = by_change[view][: counts[view]]
        multiply(own, packed.T, passed, own, NO_FLOOR)
        for k in range(count):
            _copy_row(products, k, passed, rows[k])
        if count:
            multiply(sums[:-1], whole[:count].T, products[:count], sums, NO_FLOOR)
    multiply(sums[:-1], inputs[first:last].T, total, sums, NO_FLOOR)


@parallel
def _backward(
    grad: Array,
    inputs: Array,
    active: Array,
    gather: GatherArrays,
    counts: Array,
    sums: Array,
    by_change: Array,
    scratch: Array,
) -> None:
    count = len(gather.rows)
    for part in prange(len(sums)):
        clear(sums[part])
        marks = np.empty((2, TILE), np.int64)
        for first in range(part * TILE, count, len(sums) * TILE):
            _backward_tile(
                grad,
                inputs,
                active,
                gather,
                counts,
                sums[part],
                by_change[part],
                scratch[part],
                marks,
                first,
                min(first + TILE, count),
            )

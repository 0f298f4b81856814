"""The gather of `kernels.convolve` for one tile of rows, and its transpose."""

from typing import NamedTuple

import numpy as np
from numba import prange
from torch import Tensor

from ..gather import Gather
from ..pages import whole_lines
from .matmul import clear
from .runtime import Array, array, inner, parallel, threads
from .simd import LANES, load, prefetch, splat, store

_AHEAD = 3000  # floats of the table that are asked for before they are read


class GatherArrays(NamedTuple):
    """A `Gather` as the loops take it: a part that is `None` there is an empty array here."""

    indptr: Array
    indices: Array
    rows: Array
    concat: bool
    self_weight: Array
    neighbor_weight: Array
    edge_weight: Array
    keep: Array
    dropped: Array  #: `(views, num_dst)`: how many of its edges each row does not keep
    scale: Array
    shift: Array
    noise: Array
    salt: int

    @classmethod
    def of(cls, gather: Gather) -> "GatherArrays":
        return cls(
            indptr=array(gather.indptr, np.int64),
            indices=array(gather.indices, np.int32),
            rows=array(gather.rows, np.int32),
            concat=gather.concat,
            self_weight=array(gather.self_weight),
            neighbor_weight=array(gather.neighbor_weight),
            edge_weight=array(gather.edge_weight),
            keep=array(gather.keep, np.bool_, ndim=2),
            dropped=_count_dropped(gather),
            scale=array(gather.scale, ndim=2),
            shift=array(gather.shift, ndim=2),
            noise=array(gather.noise, ndim=2),
            salt=0 if gather.salt is None else int(gather.salt),
        )


def aggregate_backward(grad: Tensor, gather: Gather, grad_table: Tensor) -> None:
    """Fill `grad_table` from `grad`, the gradient of what was gathered."""
    _aggregate_backward(array(grad), GatherArrays.of(gather), array(grad_table), threads())


def table_array(table: Tensor) -> Array:
    """The table's memory. A slice of rows that fill whole cache lines comes with its padding."""
    tables, count, width = table.shape
    wide = whole_lines(width)
    padded = tables == 1 and table.stride()[1:] == (wide, 1) and not table.storage_offset()
    if padded and table.untyped_storage().nbytes() >= count * wide * table.element_size():
        return array(table.as_strided((1, count, wide), (count * wide, wide, 1)))
    return array(table.contiguous())


def _count_dropped(gather: Gather) -> Array:
    if gather.keep is None:
        return np.empty((0, 0), np.int64)
    (views, edges), count = gather.keep.shape, len(gather.rows)
    view, edge = np.divmod(np.flatnonzero(~gather.keep.numpy()), max(edges, 1))
    rows = gather.indptr.numpy().searchsorted(edge, "right") - 1
    return np.bincount(view * count + rows, minlength=views * count).reshape(views, count)


@inner
def _weight(weights: Array, index: int) -> np.float32:
    return weights[index] if len(weights) else np.float32(1)


@inner
def dropped_edges(gather: GatherArrays, view: int, i: int) -> int:
    """How many of row i's edges this view does not keep."""
    return gather.dropped[view, i] if len(gather.dropped) else 0


@inner
def sum_tile(table: Array, gather: GatherArrays, first: int, sums: Array) -> None:
    """Fill `sums` with the weighted sums of neighbours, for the rows from `first` on.

    Every edge counts, kept or not, so that views of one table can share the sums. The width of
    `sums` is `padded`.
    """
    indptr, indices, rows, weights = gather.indptr, gather.indices, gather.rows, gather.edge_weight
    width, last = table.shape[1], len(indices) - 1
    ahead = max(_AHEAD // (width + 16), 4)
    for i in range(len(sums)):
        _prefetch_row(table, rows[first + i])
        for j in range(4 * LANES, width, LANES):
            store(sums, i, j, splat(0))
        a = b = c = d = splat(0)  # the first four vectors' sums stay in registers
        for edge in range(max(indptr[first + i], 0), indptr[first + i + 1]):
            _prefetch_row(table, np.uint32(indices[np.uint64(min(edge + ahead, last))]))
            row, weight = np.uint32(indices[edge]), splat(_weight(weights, edge))
            a = a + weight * load(table, row, 0)
            if width > LANES:
                b = b + weight * load(table, row, LANES)
            if width > 2 * LANES:
                c = c + weight * load(table, row, 2 * LANES)
            if width > 3 * LANES:
                d = d + weight * load(table, row, 3 * LANES)
                for j in range(4 * LANES, width, LANES):
                    store(sums, i, j, load(sums, i, j) + weight * load(table, row, j))
        for place, vector in enumerate((a, b, c, d)):
            if width > place * LANES:
                store(sums, i, place * LANES, vector)


@inner
def _prefetch_row(table: Array, row: int) -> None:
    column = 0
    while column < table.shape[1]:
        prefetch(table, row, column)
        column += 16
    prefetch(table, row, table.shape[1] - 1)  # a row need not start on a cache line


@inner
def _sign(row: int, salt: int) -> np.int64:
    """Whether a row adds or subtracts the noise: see `Gather`."""
    return 1 - 2 * ((np.int64(row) + 1) * salt >> 31 & 1)


@inner
def _signs(gather: GatherArrays, view: int, i: int, dropped: int) -> np.float32:
    """The weighted sum of the signs that a row's kept edges give the noise."""
    indptr, indices, weights = gather.indptr, gather.indices, gather.edge_weight
    keep, salt = gather.keep, gather.salt
    plain, weighted = np.int64(0), np.float32(0)
    for edge in range(max(indptr[i], 0), indptr[i + 1]):
        if dropped or len(weights):
            kept = not dropped or keep[view, edge]
            weighted += np.float32(_sign(indices[edge], salt) * kept) * _weight(weights, edge)
        else:
            plain += _sign(indices[edge], salt)
    return weighted + np.float32(plain)


@inner
def view_tile(
    table: Array,
    gather: GatherArrays,
    view: int,
    first: int,
    sums: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """One view's inputs: the sums less its dropped edges, averaged, scaled and shifted.

    It fills at least the table's columns from `start` to `stop`, in both halves if it concatenates.
    """
    indptr, indices, rows, concat = gather.indptr, gather.indices, gather.rows, gather.concat
    edge_weight, keep = gather.edge_weight, gather.keep
    scale, shift, noise = gather.scale, gather.shift, gather.noise
    width, scale_row = out.shape[1] >> concat, min(view, len(scale) - 1)
    left, right = out[:, :width], out[:, out.shape[1] - width :]
    noisy = False
    for j in range(noise.shape[1]):
        noisy |= noise[view, j] != 0
    for i in range(max(first, 0), first + len(out)):
        span, dropped = range(indptr[i], indptr[i + 1]), dropped_edges(gather, view, i)
        kept = weight_sum = np.float32(indptr[i + 1] - indptr[i] - dropped)
        if len(edge_weight) and len(scale):
            weight_sum = np.float32(0)
            for edge in span:
                weight_sum += edge_weight[edge] * (not dropped or keep[view, edge])
        signs = _signs(gather, view, i, dropped) if noisy else np.float32(0)
        per_edge = splat(_weight(gather.neighbor_weight, i) / kept if kept else np.float32(0))
        for j in range(max(start, 0) // LANES * LANES, min(stop, width), LANES):
            own, others = load(table, rows[i], j), load(sums, i - first, j)
            if dropped:
                for edge in span:
                    if not keep[view, edge]:
                        weight = splat(_weight(edge_weight, edge))
                        others = others - weight * load(table, indices[edge], j)
            if len(scale):
                times, plus = load(scale, scale_row, j), load(shift, scale_row, j)
                own, others = own * times + plus, others * times + splat(weight_sum) * plus
            if noisy:
                own = own + splat(_sign(rows[i], gather.salt)) * load(noise, view, j)
                others = others + splat(signs) * load(noise, view, j)
            own, others = own * splat(_weight(gather.self_weight, i)), others * per_edge
            if concat:
                store(left, i - first, j, own)
                store(right, i - first, j, others)
            else:
                store(left, i - first, j, own + others)


@inner
def _scatter(grad: Array, gather: GatherArrays, view: int, start: int, out: Array) -> None:
    """Add one view's gradient to `out`, the table's rows from `start` on."""
    indptr, indices, rows = gather.indptr, gather.indices, gather.rows
    edge_weight, keep = gather.edge_weight, gather.keep
    width = out.shape[1]
    own, others = grad[:, :width], grad[:, grad.shape[1] - width :]
    for i in range(len(rows)):
        dropped = dropped_edges(gather, view, i)
        kept = np.float32(max(indptr[i + 1] - indptr[i] - dropped, 1))
        per_edge = _weight(gather.neighbor_weight, i) / kept
        row = rows[i] - start
        if 0 <= row < len(out):
            for j in range(0, width, LANES):
                value = splat(_weight(gather.self_weight, i)) * load(own, i, j)
                store(out, row, j, load(out, row, j) + value)
        for edge in range(indptr[i], indptr[i + 1]):
            row = indices[edge] - start
            if 0 <= row < len(out) and (not dropped or keep[view, edge]):
                weight = splat(per_edge * _weight(edge_weight, edge))
                for j in range(0, width, LANES):
                    store(out, row, j, load(out, row, j) + weight * load(others, i, j))


@parallel
def _aggregate_backward(grad: Array, gather: GatherArrays, grad_table: Array, parts: int) -> None:
    # Each thread owns a range of rows and reads every edge, so no two write to one row.
    size = -(-grad_table.shape[1] // parts)
    for part in prange(parts):
        start = np.int64(part) * size
        for view in range(len(grad)):
            out = grad_table[view % len(grad_table)][start : start + size]
            if view < len(grad_table):
                clear(out)
            _scatter(grad[view], gather, view, start, out)

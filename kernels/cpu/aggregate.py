"""The gather of `kernels.convolve` for one tile of rows, and its transpose."""

import numpy as np
from numba import prange
from torch import Tensor

from ..gather import Gather
from .matmul import clear
from .runtime import Array, array, inner, parallel, threads
from .simd import LANES, load, prefetch, splat, store

_AHEAD = 16  # edges between asking for a row and reading it


def aggregate_backward(grad: Tensor, gather: Gather, grad_table: Tensor) -> None:
    _aggregate_backward(array(grad), arrays(gather), array(grad_table), threads())


def arrays(gather: Gather) -> tuple[Array | bool, ...]:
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
def _sum_rows(
    table: Array, indices: Array, weights: Array, span: range, out: Array, i: int
) -> None:
    """out[i] = the weighted sum of the rows that a span of edges names."""
    width, last, j = table.shape[1], len(indices) - 1, 0
    while j < width:
        # Four vectors at a time read a row in one visit, and wait for no addition.
        wide = j + 3 * LANES < width
        end = min(j + (4 if wide else 1) * LANES, width)
        a = b = c = d = splat(0)
        for edge in span:
            if j == 0:
                _prefetch_row(table, indices[min(edge + _AHEAD, last)])
            row, weight = indices[edge], splat(_weight(weights, edge))
            a = a + weight * load(table, row, j)
            if wide:
                b = b + weight * load(table, row, j + LANES)
                c = c + weight * load(table, row, j + 2 * LANES)
                d = d + weight * load(table, row, j + 3 * LANES)
        store(out, i, j, a)
        if wide:
            store(out, i, j + LANES, b)
            store(out, i, j + 2 * LANES, c)
            store(out, i, j + 3 * LANES, d)
        j = end


@inner
def _prefetch_row(table: Array, row: int) -> None:
    for column in range(0, table.shape[1], 64 // table.itemsize):
        prefetch(table, row, column)
    prefetch(table, row, table.shape[1] - 1)  # a row need not start on a cache line


@inner
def sum_tile(table: Array, gather: tuple, first: int, sums: Array) -> None:
    """Sum over every edge, kept or not: views of one table share this."""
    indptr, indices, rows = gather[:3]
    for i in range(first, first + len(sums)):
        _prefetch_row(table, rows[i])
        _sum_rows(table, indices, gather[6], range(indptr[i], indptr[i + 1]), sums, i - first)


@inner
def view_tile(table: Array, gather: tuple, view: int, first: int, sums: Array, out: Array) -> None:
    """One view's inputs: the sums less its dropped edges, averaged, scaled and shifted."""
    indptr, indices, rows, concat, self_weight, neighbor_weight, edge_weight = gather[:7]
    keep, scale, shift = gather[7:]
    width = table.shape[1]
    left, right = out[:, :width], out[:, out.shape[1] - width :]
    for i in range(first, first + len(out)):
        span = range(indptr[i], indptr[i + 1])
        kept = count_kept(keep, view, span)
        mass = np.float32(kept)
        if len(edge_weight):
            mass = np.float32(0)
            for edge in span:
                mass += edge_weight[edge] * (kept == len(span) or keep[view, edge])
        share = splat(_weight(neighbor_weight, i) / np.float32(kept) if kept else np.float32(0))
        for j in range(0, width, LANES):
            own, others = load(table, rows[i], j), load(sums, i - first, j)
            if kept < len(span):
                for edge in span:
                    if not keep[view, edge]:
                        weight = splat(_weight(edge_weight, edge))
                        others = others - weight * load(table, indices[edge], j)
            if len(scale):
                times, plus = load(scale, view % len(scale), j), load(shift, view % len(scale), j)
                own, others = own * times + plus, others * times + splat(mass) * plus
            own, others = own * splat(_weight(self_weight, i)), others * share
            if concat:
                store(left, i - first, j, own)
                store(right, i - first, j, others)
            else:
                store(left, i - first, j, own + others)


@inner
def count_kept(keep: Array, view: int, span: range) -> int:
    kept = len(span)
    if len(keep):
        for edge in span:
            kept -= not keep[view, edge]
    return kept


@inner
def _scatter(grad: Array, gather: tuple, view: int, start: int, out: Array) -> None:
    """Add one view's gradient to `out`, the table's rows from `start` on."""
    indptr, indices, rows, _, self_weight, neighbor_weight, edge_weight, keep = gather[:8]
    width = out.shape[1]
    own, others = grad[:, :width], grad[:, grad.shape[1] - width :]
    for i in range(len(rows)):
        kept = count_kept(keep, view, range(indptr[i], indptr[i + 1]))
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

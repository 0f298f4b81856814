"""The gather of `kernels.convolve` for one tile of rows, and its transpose."""

import triton
import triton.language as tl
from torch import Tensor

from ..gather import Gather
from .runtime import Value, dense, load_tile, span

ROWS, COLUMNS = 32, 64  # of a tile


def pointers(gather: Gather) -> list[Tensor | None]:
    """The structure, the three weights and `keep`. Those that are None are compiled away."""
    weights = gather.self_weight, gather.neighbor_weight, gather.edge_weight
    return [
        dense(part) for part in (gather.indptr, gather.indices, gather.rows, *weights, gather.keep)
    ]


def aggregate_backward(grad: Tensor, gather: Gather, grad_table: Tensor) -> None:
    (views, count, _), (tables, sources, width) = grad.shape, grad_table.shape
    _scatter[triton.cdiv(count, ROWS), triton.cdiv(width, COLUMNS), views](
        grad,
        grad_table.zero_(),
        *pointers(gather),
        count,
        len(gather.indices),
        width,
        sources * width * (tables > 1),
        CONCAT=gather.concat,
        ROWS=ROWS,
        COLUMNS=COLUMNS,
        num_warps=8,
    )


@triton.jit
def _weighted(values: Value, weights: Value, places: Value, valid: Value) -> Value:
    if weights is not None:
        values *= tl.load(weights + places, valid, 0.0)
    return values


@triton.jit
def _has_edge(keep: Value, view: Value, edges: Value, edge: Value, end: Value) -> Value:
    """Whether each row has this edge, and keeps it in this view."""
    valid = edge < end
    if keep is not None:
        valid &= tl.load(keep + view * edges + edge, valid, 0) != 0
    return valid


@triton.jit
def _sign(rows: Value, salt: Value) -> Value:
    return (1 - 2 * ((rows.to(tl.int64) + 1) * tl.load(salt) >> 31 & 1)).to(tl.float32)


@triton.jit
def gather_tile(
    table: Value,
    indptr: Value,
    indices: Value,
    rows: Value,
    self_weight: Value,
    neighbor_weight: Value,
    edge_weight: Value,
    keep: Value,
    scale: Value,
    shift: Value,
    noise: Value,
    salt: Value,
    view: Value,
    i: Value,
    count: Value,
    edges: Value,
    j: Value,
    width: Value,
) -> Value:
    """`own` and `others`, for output rows `i` and columns `j`."""
    here, outside = i < count, 2**31 - 1
    start, end = tl.load(indptr + i, here, 0), tl.load(indptr + i + 1, here, 0)
    own = load_tile(table, tl.load(rows + i, here, outside), outside, j, width).to(tl.float32)
    others = tl.zeros_like(own)
    kept, weight_sum = tl.zeros(i.shape, tl.float32), tl.zeros(i.shape, tl.float32)
    signs, step, longest = tl.zeros_like(weight_sum), 0, tl.max(end - start)
    while step < longest:
        valid = _has_edge(keep, view, edges, start + step, end)
        sources = tl.load(indices + start + step, valid, outside)
        weight = _weighted(valid.to(tl.float32), edge_weight, start + step, valid)
        others += weight[:, None] * load_tile(table, sources, outside, j, width).to(tl.float32)
        kept += valid.to(tl.float32)
        weight_sum += weight
        if noise is not None:
            signs += weight * _sign(sources, salt)
        step += 1
    if scale is not None:
        times = tl.load(scale + view * width + j, j < width, 0.0)[None, :]
        plus = tl.load(shift + view * width + j, j < width, 0.0)[None, :]
        own, others = own * times + plus, others * times + weight_sum[:, None] * plus
    if noise is not None:
        added = tl.load(noise + view * width + j, j < width, 0.0)[None, :]
        own += _sign(tl.load(rows + i, here, 0), salt)[:, None] * added
        others += signs[:, None] * added
    per_edge = _weighted(1 / tl.maximum(kept, 1.0), neighbor_weight, i, here)
    own *= _weighted(here.to(tl.float32), self_weight, i, here)[:, None]
    return own, others * per_edge[:, None]


@triton.jit
def _add_rows(out: Value, rows: Value, j: Value, width: Value, values: Value) -> None:
    """Rows below zero are skipped, as are zeros: padding rows would all contend for one address."""
    wanted = (rows >= 0)[:, None] & (j < width)[None, :] & (values != 0)
    tl.atomic_add(out + rows.to(tl.int64)[:, None] * width + j[None, :], values, wanted, "relaxed")


@triton.jit(do_not_specialize=["count", "edges"])
def _scatter(
    grad: Value,
    out: Value,
    indptr: Value,
    indices: Value,
    rows: Value,
    self_weight: Value,
    neighbor_weight: Value,
    edge_weight: Value,
    keep: Value,
    count: Value,
    edges: Value,
    width: Value,
    view_stride: Value,
    CONCAT: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    i, j = span(tl.program_id(0), ROWS), span(tl.program_id(1), COLUMNS)
    view, here, total = tl.program_id(2).to(tl.int64), i < count, width * (1 + CONCAT)
    grad, out = grad + view * count * total, out + view * view_stride
    own = load_tile(grad, i, count, j, total)
    others = load_tile(grad, i, count, j + width * CONCAT, total)
    own *= _weighted(here.to(tl.float32), self_weight, i, here)[:, None]
    _add_rows(out, tl.load(rows + i, here, -1), j, width, own)
    start, end = tl.load(indptr + i, here, 0), tl.load(indptr + i + 1, here, 0)
    kept, step, longest = tl.zeros((ROWS,), tl.float32), 0, tl.max(end - start)
    while step < longest:
        kept += _has_edge(keep, view, edges, start + step, end).to(tl.float32)
        step += 1
    per_edge = _weighted(1 / tl.maximum(kept, 1.0), neighbor_weight, i, here)
    while step > 0:
        step -= 1
        valid = _has_edge(keep, view, edges, start + step, end)
        weight = _weighted(per_edge, edge_weight, start + step, valid)
        _add_rows(
            out, tl.load(indices + start + step, valid, -1), j, width, others * weight[:, None]
        )

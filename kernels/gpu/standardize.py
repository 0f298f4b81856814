"""Inner loops of `kernels.standardize`: one kernel sums the columns, and another rescales them."""

import triton
import triton.language as tl
from torch import Tensor

from ..reference import TINY
from .runtime import Value, dense, load_tile, span, store_tile, tile

_ROWS, _COLUMNS = 128, 16


def standardize(points: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    sets, _, width = points.shape
    mean, variance = points.new_empty(sets, width), points.new_empty(sets, width)
    out = points.new_empty(points.shape)
    _launch(dense(points), None, mean, variance, variance, out, floor)
    return out, variance


def standardize_backward(grad: Tensor, out: Tensor, variance: Tensor, floor: float) -> Tensor:
    mean, along, result = (out.new_empty(like.shape) for like in (variance, variance, out))
    _launch(dense(grad), out, mean, along, variance, result, floor)
    return result


def _launch(
    values: Value,
    scaled: Tensor | None,
    mean: Tensor,
    second: Tensor,
    variance: Tensor,
    out: Tensor,
    floor: float,
) -> None:
    sets, count, width = out.shape
    _sums[triton.cdiv(width, _COLUMNS), sets](
        values, scaled, mean, second, count, width, ROWS=_ROWS, COLUMNS=_COLUMNS
    )
    columns = tile(width, 1 << 20)
    rows = max(4096 // columns, 1)
    _rescale[triton.cdiv(count, rows), sets](
        values,
        scaled,
        mean,
        second,
        variance,
        out,
        count,
        width,
        floor,
        TINY,
        ROWS=rows,
        COLUMNS=columns,
    )


@triton.jit
def _sums(
    values: Value,
    scaled: Value,
    mean: Value,
    second: Value,
    count: Value,
    width: Value,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Each column's mean, and its variance or, given `scaled`, its dot product with that."""
    j, start = span(tl.program_id(0), COLUMNS), tl.program_id(1).to(tl.int64) * width
    values += start * count
    # Measured from the first point, a constant column has exactly no variance.
    origin, sums, block = tl.load(values + j, j < width, 0.0), tl.zeros((COLUMNS,), tl.float32), 0
    while block * ROWS < count:
        i = span(block, ROWS)
        apart = load_tile(values, i, count, j, width) - origin[None, :]
        sums += tl.sum(tl.where((i < count)[:, None], apart, 0.0), 0)
        block += 1
    center, sums = origin + sums / count, tl.zeros((COLUMNS,), tl.float32)
    while block > 0:
        block -= 1
        i = span(block, ROWS)
        rows = load_tile(values, i, count, j, width)
        if scaled is None:
            apart = tl.where((i < count)[:, None], rows - center[None, :], 0.0)
            sums += tl.sum(apart * apart, 0) / count
        else:
            sums += tl.sum(rows * load_tile(scaled + start * count, i, count, j, width), 0)
    tl.store(mean + start + j, center, j < width)
    tl.store(second + start + j, sums, j < width)


@triton.jit
def _rescale(
    values: Value,
    scaled: Value,
    mean: Value,
    second: Value,
    variances: Value,
    out: Value,
    count: Value,
    width: Value,
    floor: Value,
    tiny: Value,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    i, j = span(tl.program_id(0), ROWS), tl.arange(0, COLUMNS)
    start = tl.program_id(1).to(tl.int64) * width
    variance = tl.load(variances + start + j, j < width, 0.0)
    padding = tiny + floor * tl.sum(variance) / width
    padded = variance + padding
    left = tiny + tl.sum(variance / padded)
    factor = tl.rsqrt(padded) * tl.rsqrt(left)
    center = tl.load(mean + start + j, j < width, 0.0)
    centered = load_tile(values + start * count, i, count, j, width) - center[None, :]
    rows = centered * factor[None, :]
    if scaled is not None:  # the chain rule through `factor`, as in the CPU loop
        along = tl.load(second + start + j, j < width, 0.0)
        by_left = -tl.sum(along) / (2 * left)
        by_padding = -tl.sum((along / 2 + by_left * variance / padded) / padded)
        by_variance = (by_left * padding / padded - along / 2) / padded
        slope = 2 * (by_variance + by_padding * floor / width) / (count * factor)
        rows += load_tile(scaled + start * count, i, count, j, width) * slope[None, :]
    store_tile(out + start * count, i, count, j, width, rows)

"""Inner loops of `kernels.normalize`. A weight matrix is small, so one program takes it all."""

import triton
import triton.language as tl
from torch import Tensor

from .runtime import Value, dense, load_tile, span, store_tile, tile


def _shape(weight: Tensor) -> dict[str, int]:
    units = tile(weight.shape[1], 1 << 20)
    return {"ROWS": max(4096 // units, 1), "UNITS": units}


def normalize(weight: Tensor, right: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    out, left, image = (weight.new_empty(n) for n in (weight.shape, len(weight), len(right)))
    _normalize[(1,)](dense(weight), right, left, image, out, *weight.shape, **_shape(weight))
    return out, left, image


def normalize_backward(grad: Tensor, out: Tensor, left: Tensor, image: Tensor) -> Tensor:
    result = out.new_empty(out.shape)
    _normalize_backward[(1,)](dense(grad), out, left, image, result, *out.shape, **_shape(out))
    return result


@triton.jit
def _normalize(
    weight: Value,
    right: Value,
    left: Value,
    image: Value,
    out: Value,
    width: Value,
    hidden: Value,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    j = tl.arange(0, UNITS)
    old = tl.load(right + j, j < hidden, 0.0)[None, :]
    new, squares, block = tl.zeros((UNITS,), tl.float32), tl.zeros((ROWS,), tl.float32), 0
    while block * ROWS < width:
        rows = load_tile(weight, span(block, ROWS), width, j, hidden)
        dots = tl.sum(rows * old, 1)
        new += tl.sum(rows * dots[:, None], 0)
        squares += dots * dots
        block += 1
    length = tl.sqrt(tl.sum(squares) + 1e-24)
    new /= length
    sigma = tl.sqrt(tl.sum(new * new))
    while block > 0:
        block -= 1
        i = span(block, ROWS)
        rows = load_tile(weight, i, width, j, hidden)
        tl.store(left + i, tl.sum(rows * old, 1) / length, i < width)
        store_tile(out, i, width, j, hidden, rows / sigma)
    tl.debug_barrier()  # every thread has read `right`
    tl.store(image + j, new, j < hidden)
    tl.store(right + j, new / sigma, j < hidden)


@triton.jit
def _normalize_backward(
    grad: Value,
    out: Value,
    left: Value,
    image: Value,
    result: Value,
    width: Value,
    hidden: Value,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    j, along, block = tl.arange(0, UNITS), tl.zeros((ROWS,), tl.float32), 0
    while block * ROWS < width:
        i = span(block, ROWS)
        along += tl.sum(
            load_tile(grad, i, width, j, hidden) * load_tile(out, i, width, j, hidden), 1
        )
        block += 1
    right = tl.load(image + j, j < hidden, 0.0)
    sigma = tl.sqrt(tl.sum(right * right))
    right *= tl.sum(along) / sigma
    while block > 0:
        block -= 1
        i = span(block, ROWS)
        through = tl.load(left + i, i < width, 0.0)[:, None] * right[None, :]
        store_tile(
            result, i, width, j, hidden, (load_tile(grad, i, width, j, hidden) - through) / sigma
        )

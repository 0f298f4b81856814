"""Inner loops of `kernels.convolve`: gather, product, bias and activation in one kernel."""

import triton
import triton.language as tl
from torch import Tensor

from ..gather import Gather
from .aggregate import ROWS, aggregate_backward, gather_tile, pointers
from .runtime import Value, dense, load_tile, product, span, store_tile, tile

__all__ = ["aggregate_backward", "convolve", "update", "update_backward"]

_DEPTH, _UNITS = 64, 128  # input columns and output units of a tile
_SPLITS = 128  # programs that share the rows of a weight's gradient


def convolve(
    table: Tensor,
    gather: Gather,
    weight: Tensor,
    bias: Tensor,
    relu: bool,
    inputs: Tensor,
    out: Tensor,
    shared: bool,
) -> None:
    (views, count, hidden), (tables, sources, width) = out.shape, table.shape
    scaling = [
        part if part is None else dense(part.expand(views, -1))
        for part in (gather.scale, gather.shift, gather.noise)
    ]
    units = tile(hidden, _UNITS)
    _convolve[triton.cdiv(count, ROWS), triton.cdiv(hidden, units), views](
        dense(table),
        *pointers(gather),
        *scaling,
        gather.salt,
        weight,
        dense(bias),
        inputs if inputs.numel() else None,
        out,
        count,
        len(gather.indices),
        width,
        hidden,
        sources * width * (tables > 1),
        CONCAT=gather.concat,
        RELU=relu,
        ROWS=ROWS,
        DEPTH=tile(width, _DEPTH),
        UNITS=units,
    )


def update(inputs: Tensor, weight: Tensor, bias: Tensor | None, relu: bool, out: Tensor) -> None:
    (count, width), hidden = inputs.shape, out.shape[1]
    units = tile(hidden, _UNITS)
    _update[triton.cdiv(count, ROWS), triton.cdiv(hidden, units)](
        inputs,
        weight,
        dense(bias),
        out,
        count,
        width,
        hidden,
        RELU=relu,
        ROWS=ROWS,
        DEPTH=tile(width, _DEPTH),
        UNITS=units,
    )


def update_backward(
    grad: Tensor,
    inputs: Tensor,
    weight: Tensor,
    active: Tensor | None,
    grad_inputs: Tensor | None,
    shared: Gather | None,
) -> tuple[Tensor, Tensor]:
    count, (width, hidden) = len(grad), weight.shape
    depth, units = tile(width, _DEPTH), tile(hidden, _UNITS)
    splits = min(max(triton.cdiv(count, 4 * ROWS), 1), _SPLITS)
    sums = grad.new_empty(splits, width + 1, hidden)
    passed = None if grad_inputs is None else grad.new_empty(grad.shape)
    _weight_gradient[splits, triton.cdiv(width, depth), triton.cdiv(hidden, units)](
        grad,
        inputs,
        active,
        passed,
        sums,
        count,
        width,
        hidden,
        ROWS=ROWS,
        DEPTH=depth,
        UNITS=units,
    )
    if passed is not None and grad_inputs is not None:
        update(passed, weight.T.contiguous(), None, False, grad_inputs)
    both = sums.sum(0)
    return both[:width], both[width]


@triton.jit
def _activated(sums: Value, bias: Value, units: Value, hidden: Value, RELU: tl.constexpr) -> Value:
    if bias is not None:
        sums += tl.load(bias + units, units < hidden, 0.0)[None, :]
    if RELU:
        sums = tl.where(sums < 0, 0.0, sums)  # a NaN stays
    return sums


@triton.jit
def _convolve(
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
    weight: Value,
    bias: Value,
    inputs: Value,
    out: Value,
    count: Value,
    edges: Value,
    width: Value,
    hidden: Value,
    view_stride: Value,
    CONCAT: tl.constexpr,
    RELU: tl.constexpr,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    i, units = span(tl.program_id(0), ROWS), span(tl.program_id(1), UNITS)
    view, total = tl.program_id(2).to(tl.int64), width * (1 + CONCAT)
    sums, block = tl.zeros((ROWS, UNITS), tl.float32), 0
    while block * DEPTH < width:
        j = span(block, DEPTH)
        own, others = gather_tile(
            table + view * view_stride,
            indptr,
            indices,
            rows,
            self_weight,
            neighbor_weight,
            edge_weight,
            keep,
            scale,
            shift,
            noise,
            salt,
            view,
            i,
            count,
            edges,
            j,
            width,
        )
        if CONCAT:
            sums += product(others, load_tile(weight + width * hidden, j, width, units, hidden))
        else:
            own += others
        sums += product(own, load_tile(weight, j, width, units, hidden))
        if inputs is not None:
            saved = tl.where((j < width) & (tl.program_id(1) == 0), j, total)
            store_tile(inputs + view * count * total, i, count, saved, total, own)
            if CONCAT:
                store_tile(inputs + view * count * total, i, count, saved + width, total, others)
        block += 1
    sums = _activated(sums, bias, units, hidden, RELU)
    store_tile(out + view * count * hidden, i, count, units, hidden, sums)


@triton.jit
def _update(
    inputs: Value,
    weight: Value,
    bias: Value,
    out: Value,
    count: Value,
    width: Value,
    hidden: Value,
    RELU: tl.constexpr,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    i, units = span(tl.program_id(0), ROWS), span(tl.program_id(1), UNITS)
    sums, block = tl.zeros((ROWS, UNITS), tl.float32), 0
    while block * DEPTH < width:
        j = span(block, DEPTH)
        sums += product(
            load_tile(inputs, i, count, j, width), load_tile(weight, j, width, units, hidden)
        )
        block += 1
    store_tile(out, i, count, units, hidden, _activated(sums, bias, units, hidden, RELU))


@triton.jit
def _weight_gradient(
    grad: Value,
    inputs: Value,
    active: Value,
    passed: Value,
    out: Value,
    count: Value,
    width: Value,
    hidden: Value,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    """One program's part of inputsᵀ · passed, with the bias's gradient as its last row."""
    j, units = span(tl.program_id(1), DEPTH), span(tl.program_id(2), UNITS)
    once = tl.where(tl.program_id(1) == 0, units, hidden)
    sums, bias = tl.zeros((DEPTH, UNITS), tl.float32), tl.zeros((UNITS,), tl.float32)
    block = tl.program_id(0).to(tl.int64)
    out += block * (width + 1) * hidden
    while block * ROWS < count:
        i = span(block, ROWS)
        values = load_tile(grad, i, count, units, hidden)
        if active is not None:
            values = tl.where(load_tile(active, i, count, units, hidden) > 0, values, 0.0)
        if passed is not None:
            store_tile(passed, i, count, once, hidden, values)
        sums += product(tl.trans(load_tile(inputs, i, count, j, width)), values)
        bias += tl.sum(values, 0)
        block += tl.num_programs(0)
    store_tile(out, j, width, units, hidden, sums)
    tl.store(out + width * hidden + once, bias, once < hidden)

"""Inner loops of `kernels.convolve`: gather, product, bias and activation in one kernel.

A program gathers its rows into `inputs`, and then multiplies them while they are in cache. Holding
them in registers instead, beside the sums and the weights, takes more than a thread has.
"""

import triton
import triton.language as tl
from torch import Tensor

from ..gather import Gather
from .aggregate import COLUMNS, ROWS, aggregate_backward, gather_tile, pointers
from .runtime import Value, dense, load_tile, product, span, store_tile

__all__ = ["aggregate_backward", "convolve", "update", "update_backward"]

_DEPTH, _UNITS = 16, 128  # a product takes so many terms at a time, for so many output units
_WARPS = 8  # with fewer, a thread's part of a tile would not fit its registers
_TILES = {"ROWS": ROWS, "DEPTH": _DEPTH, "UNITS": _UNITS, "num_warps": _WARPS}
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
    _convolve[triton.cdiv(count, ROWS), views](
        dense(table),
        *pointers(gather),
        *scaling,
        gather.salt,
        weight,
        dense(bias),
        inputs if inputs.numel() else out.new_empty(views, count, len(weight)),
        out,
        count,
        len(gather.indices),
        width,
        hidden,
        sources * width * (tables > 1),
        CONCAT=gather.concat,
        RELU=relu,
        COLUMNS=COLUMNS,
        **_TILES,
    )


def update(inputs: Tensor, weight: Tensor, bias: Tensor | None, relu: bool, out: Tensor) -> None:
    (count, width), hidden = inputs.shape, out.shape[1]
    _update[(triton.cdiv(count, ROWS),)](
        inputs, weight, dense(bias), out, count, width, hidden, RELU=relu, **_TILES
    )


def update_backward(
    grad: Tensor,
    inputs: Tensor,
    weight: Tensor,
    active: Tensor | None,
    grad_inputs: Tensor | None,
    layout: None,
) -> tuple[Tensor, Tensor]:
    count, (width, hidden) = len(grad), weight.shape
    splits = min(max(triton.cdiv(count, 4 * ROWS), 1), _SPLITS)
    sums = grad.new_empty(splits, width + 1, hidden)
    passed = None if grad_inputs is None else grad.new_empty(grad.shape)
    _weight_gradient[splits, triton.cdiv(width, ROWS), triton.cdiv(hidden, _UNITS)](
        grad, inputs, active, passed, sums, count, width, hidden, **_TILES
    )
    if passed is not None and grad_inputs is not None:
        update(passed, weight.T.contiguous(), None, False, grad_inputs)
    both = sums.sum(0)
    return both[:width], both[width]


@triton.jit(do_not_specialize=["count", "edges"])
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
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    i, view = span(tl.program_id(0), ROWS), tl.program_id(1).to(tl.int64)
    total, block = width * (1 + CONCAT), 0
    inputs, out = inputs + view * count * total, out + view * count * hidden
    while block * COLUMNS < width:
        j = span(block, COLUMNS)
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
        inside = (i < count)[:, None] & (j < width)[None, :]
        places = inputs + i[:, None] * total + j[None, :]
        if CONCAT:
            tl.store(places + width, others, inside)
        else:
            own += others
        tl.store(places, own, inside)
        block += 1
    tl.debug_barrier()  # threads now read what others have gathered
    _update(inputs, weight, bias, out, count, total, hidden, RELU, ROWS, DEPTH, UNITS)


@triton.jit(do_not_specialize=["count"])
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
    """out = act(inputs @ weight + bias), for this program's rows."""
    i, across = span(tl.program_id(0), ROWS), 0
    while across * UNITS < hidden:
        units, sums, block = span(across, UNITS), tl.zeros((ROWS, UNITS), tl.float32), 0
        while block * DEPTH < width:
            j = span(block, DEPTH)
            sums += product(
                load_tile(inputs, i, count, j, width), load_tile(weight, j, width, units, hidden)
            )
            block += 1
        if bias is not None:
            sums += tl.load(bias + units, units < hidden, 0.0)[None, :]
        if RELU:
            sums = tl.where(sums < 0, 0.0, sums)  # a NaN stays
        store_tile(out, i, count, units, hidden, sums)
        across += 1


@triton.jit(do_not_specialize=["count"])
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
    j, units = span(tl.program_id(1), ROWS), span(tl.program_id(2), UNITS)
    once = tl.where(tl.program_id(1) == 0, units, hidden)
    sums, bias = tl.zeros((ROWS, UNITS), tl.float32), tl.zeros((DEPTH, UNITS), tl.float32)
    block = tl.program_id(0).to(tl.int64)
    out += block * (width + 1) * hidden
    while block * DEPTH < count:
        i = span(block, DEPTH)
        values = load_tile(grad, i, count, units, hidden)
        if active is not None:
            values = tl.where(load_tile(active, i, count, units, hidden) > 0, values, 0.0)
        if passed is not None:
            store_tile(passed, i, count, once, hidden, values)
        sums += product(tl.trans(load_tile(inputs, i, count, j, width)), values)
        bias += values
        block += tl.num_programs(0)
    store_tile(out, j, width, units, hidden, sums)
    tl.store(out + width * hidden + once, tl.sum(bias, 0), once < hidden)

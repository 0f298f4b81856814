"""Inner loops of `kernels.head`. A program takes some rows for one member, a class at a time."""

import triton
import triton.language as tl
from torch import Tensor

from .runtime import Value, dense, load_tile, span, store_tile, tile

_ELEMENTS = 2048  # of a program's tile


def _tiling(count: int, members: int, hidden: int) -> tuple[tuple[int, int], dict[str, int]]:
    units = tile(triton.cdiv(hidden, members), 1 << 20)
    rows = max(_ELEMENTS // units, 1)
    return (triton.cdiv(count, rows), members), {"ROWS": rows, "UNITS": units}


def head(
    embedding: Tensor, weight: Tensor, bias: Tensor, gain: float, labels: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, the loss, and the loss's slope in each logit."""
    (views, seeds, members), (hidden, classes) = weights.shape, weight.shape
    logits, slopes = (weight.new_empty(views, seeds, members, classes) for _ in range(2))
    grid, sizes = _tiling(views * seeds, members, hidden)
    losses = weight.new_empty(grid)
    given = map(dense, (embedding, weight, bias, labels, weights))
    _head[grid](
        *given, logits, slopes, losses, float(gain), views * seeds, seeds, hidden, classes, **sizes
    )
    return logits, losses.sum(), slopes


def head_backward(
    grad: Tensor, embedding: Tensor, weight: Tensor, gain: float
) -> tuple[Tensor, Tensor, Tensor]:
    """From the logits' gradient to those of the embedding, the weight and the bias."""
    (views, seeds, members, classes), hidden = grad.shape, len(weight)
    grid, sizes = _tiling(views * seeds, members, hidden)
    grad_embedding = weight.new_empty(embedding.shape)
    sums = weight.new_empty(grid[0], hidden, classes)
    given = map(dense, (grad, embedding, weight))
    _head_backward[grid](
        *given, grad_embedding, sums, float(gain), views * seeds, hidden, classes, **sizes
    )
    return grad_embedding, sums.sum(0), grad.sum((0, 1, 2))


@triton.jit
def _units(hidden: Value, UNITS: tl.constexpr) -> Value:
    """This program's member's units, followed by `hidden`, which is no unit."""
    member, members = tl.program_id(1), tl.num_programs(1)
    j = tl.cdiv(member * hidden, members) + tl.arange(0, UNITS)
    return tl.where(j < tl.cdiv((member + 1) * hidden, members), j, hidden)


@triton.jit
def _head(
    embedding: Value,
    weight: Value,
    bias: Value,
    labels: Value,
    weights: Value,
    logits: Value,
    slopes: Value,
    losses: Value,
    gain: Value,
    count: Value,
    seeds: Value,
    hidden: Value,
    classes: Value,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    i, j = span(tl.program_id(0), ROWS), _units(hidden, UNITS)
    own = gain * load_tile(embedding, i, count, j, hidden)
    place = i * tl.num_programs(1) + tl.program_id(1)
    label = tl.load(labels + i % seeds, i < count, -1)
    counts_for = tl.load(weights + place, label >= 0, 0.0)
    peak = tl.full((ROWS,), -float("inf"), tl.float32)
    mass, labelled, c = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS,), tl.float32), 0
    while c < classes:
        column = tl.load(weight + j * classes + c, j < hidden, 0.0)
        logit = tl.sum(own * column[None, :], 1) + tl.load(bias + c)
        tl.store(logits + place * classes + c, logit, i < count)
        higher = tl.maximum(peak, logit)
        mass = mass * tl.exp(peak - higher) + tl.exp(logit - higher)
        peak, labelled = higher, tl.where(label == c, logit, labelled)
        c += 1
    normalizer = peak + tl.log(mass)
    program = tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
    tl.store(losses + program, tl.sum(counts_for * (normalizer - labelled)))
    tl.debug_barrier()  # another thread may have stored a row's logits
    while c > 0:
        c -= 1
        chance = tl.exp(tl.load(logits + place * classes + c, i < count, 0.0) - normalizer)
        slope = counts_for * (chance - tl.where(label == c, 1.0, 0.0))
        tl.store(slopes + place * classes + c, slope, i < count)


@triton.jit
def _head_backward(
    grad: Value,
    embedding: Value,
    weight: Value,
    grad_embedding: Value,
    sums: Value,
    gain: Value,
    count: Value,
    hidden: Value,
    classes: Value,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    i, j = span(tl.program_id(0), ROWS), _units(hidden, UNITS)
    own = load_tile(embedding, i, count, j, hidden)
    place = i * tl.num_programs(1) + tl.program_id(1)
    sums += tl.program_id(0).to(tl.int64) * hidden * classes
    back, c = tl.zeros((ROWS, UNITS), tl.float32), 0
    while c < classes:
        slope = gain * tl.load(grad + place * classes + c, i < count, 0.0)[:, None]
        back += slope * tl.load(weight + j * classes + c, j < hidden, 0.0)[None, :]
        tl.store(sums + j * classes + c, tl.sum(slope * own, 0), j < hidden)
        c += 1
    store_tile(grad_embedding, i, count, j, hidden, back)

"""Inner loops of `kernels.sinkhorn`: every pair of clouds at once, in four launches.

They build the costs, have `potentials` iterate on them, and take the gradient.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from .potentials import cloud, cost_tile, solve
from .runtime import Value, dense, load_tile, product, span, store_tile

_TILE = 64
#: A product takes `DEPTH` terms at a time: more would not fit the registers of every card.
_TILES = {"TILE": _TILE, "DEPTH": 16, "num_warps": 8}
#: The few bytes that a CUDA graph goes on reading, even after `_on_device` has forgotten them.
_CAPTURED: set[Tensor] = set()


def sinkhorn(
    points: Tensor,
    bounds: Sequence[int],
    pairs: Mapping[tuple[int, int], float],
    epsilon: float,
    tolerance: float,
    iterations: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    spans = tuple(
        (bounds[a], bounds[a + 1] - bounds[a], bounds[b], bounds[b + 1] - bounds[b])
        for a, b in pairs
    )
    problems, weights = _on_device(spans, tuple(pairs.values()), points.device)
    if points.is_cuda and torch.cuda.is_current_stream_capturing():
        _CAPTURED.update((problems, weights))
    count, width, most = len(spans), points.shape[1], max(max(span[1::2]) for span in spans)
    means, costs = points.new_empty(count, 2, width), points.new_empty(count, most, most)
    shared = dense(points), problems, means
    tiles, across = triton.cdiv(most, _TILE), triton.cdiv(width, _TILE)
    _means[across, 2, count](*shared, width, TILE=_TILE)
    _costs[tiles, tiles, count](*shared, costs, width, most, **_TILES)
    potentials, values, errors = solve(problems, costs, epsilon, tolerance, iterations)
    _gradient[tiles, across, 2 * count](
        *shared, costs, potentials, weights, grad, width, most, float(epsilon), **_TILES
    )
    apart = (means[:, 0] - means[:, 1]).square().sum(1)
    return (values + apart) @ weights, errors.max()


@lru_cache(256)
def _on_device(spans: tuple, weights: tuple, device: torch.device) -> tuple[Tensor, Tensor]:
    """Balanced batches repeat their bounds, so a step copies nothing to the device for this."""
    problems = torch.tensor(spans, device=device)
    return problems, torch.tensor(weights, dtype=torch.float32, device=device)


@triton.jit
def _centered(
    points: Value,
    problems: Value,
    means: Value,
    problem: Value,
    side: Value,
    i: Value,
    j: Value,
    width: Value,
) -> Value:
    start, size = cloud(problems, problem, side)
    mean = tl.load(means + (2 * problem + side) * width + j, j < width, 0.0)
    rows = load_tile(points + start * width, i, size, j, width)
    return tl.where((i < size)[:, None], rows - mean[None, :], 0.0)


@triton.jit
def _means(points: Value, problems: Value, means: Value, width: Value, TILE: tl.constexpr) -> None:
    j, side, problem = span(tl.program_id(0), TILE), tl.program_id(1), tl.program_id(2)
    start, size = cloud(problems, problem, side)
    sums, block = tl.zeros((TILE,), tl.float32), 0
    while block * TILE < size:
        sums += tl.sum(load_tile(points + start * width, span(block, TILE), size, j, width), 0)
        block += 1
    tl.store(means + (2 * problem + side) * width + j, sums / size, j < width)


@triton.jit
def _costs(
    points: Value,
    problems: Value,
    means: Value,
    costs: Value,
    width: Value,
    most: Value,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    i, k, problem = span(tl.program_id(0), TILE), span(tl.program_id(1), TILE), tl.program_id(2)
    sums, block = tl.zeros((TILE, TILE), tl.float32), 0
    while block * DEPTH < width:
        j = span(block, DEPTH)
        x = _centered(points, problems, means, problem, 0, i, j, width)
        y = _centered(points, problems, means, problem, 1, k, j, width)
        sums += tl.sum(x * x, 1)[:, None] + tl.sum(y * y, 1)[None, :] - 2 * product(x, tl.trans(y))
        block += 1
    store_tile(costs + problem.to(tl.int64) * most * most, i, most, k, most, sums)


@triton.jit
def _gradient(
    points: Value,
    problems: Value,
    means: Value,
    costs: Value,
    potentials: Value,
    weights: Value,
    grad: Value,
    width: Value,
    most: Value,
    epsilon: Value,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """grad += 2 · weight · (mass · own - plan @ other + the means' difference ÷ size)."""
    i, j = span(tl.program_id(0), TILE), span(tl.program_id(1), TILE)
    problem, side = (tl.program_id(2) // 2).to(tl.int64), tl.program_id(2) % 2
    start, size = cloud(problems, problem, side)
    _, others = cloud(problems, problem, 1 - side)
    costs, potentials = costs + problem * most * most, potentials + 3 * problem * most
    own = tl.load(potentials + side * most + i, i < size, 0.0)
    pulled, mass, block = tl.zeros((TILE, TILE), tl.float32), tl.zeros((TILE,), tl.float32), 0
    while block * DEPTH < others:
        k = span(block, DEPTH)
        other = tl.load(potentials + (1 - side) * most + k, k < others, 0.0)
        cost = cost_tile(costs, i, k, most, side == 1)
        logits = (own[:, None] + other[None, :] - cost) / epsilon
        logits = tl.where((i < size)[:, None] & (k < others)[None, :], logits, -1e30)
        plan = tl.exp(logits) / (size * others)
        pulled += product(plan, _centered(points, problems, means, problem, 1 - side, k, j, width))
        mass += tl.sum(plan, 1)
        block += 1
    apart = tl.load(means + (2 * problem + side) * width + j, j < width, 0.0)
    apart -= tl.load(means + (2 * problem + 1 - side) * width + j, j < width, 0.0)
    values = mass[:, None] * _centered(points, problems, means, problem, side, i, j, width) - pulled
    values = 2 * tl.load(weights + problem) * (values + apart[None, :] / size)
    inside = (i < size)[:, None] & (j < width)[None, :]
    tl.atomic_add(grad + (start + i)[:, None] * width + j[None, :], values, inside, "relaxed")

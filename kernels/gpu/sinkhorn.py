"""Inner loops of `kernels.sinkhorn`: every pair of clouds at once, in four launches.

One program iterates each pair to convergence in the log domain, so the host never has to look.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from .runtime import Value, dense, load_tile, product, span, store_tile

_TILE = 64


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
    count, width, most = len(spans), points.shape[1], max(max(span[1::2]) for span in spans)
    means, costs = points.new_empty(count, 2, width), points.new_empty(count, most, most)
    potentials, results = points.new_zeros(count, 3, most), points.new_empty(count, 2)
    shared = dense(points), problems, means
    tiles, across = triton.cdiv(most, _TILE), triton.cdiv(width, _TILE)
    _means[across, 2, count](*shared, width, TILE=_TILE)
    _costs[tiles, tiles, count](*shared, costs, width, most, TILE=_TILE)
    _solve[(count,)](
        problems,
        costs,
        potentials,
        results,
        most,
        float(epsilon),
        float(tolerance),
        iterations,
        TILE=2 * _TILE,
        num_warps=16,
    )
    _gradient[tiles, across, 2 * count](
        *shared, costs, potentials, weights, grad, width, most, float(epsilon), TILE=_TILE
    )
    apart = (means[:, 0] - means[:, 1]).square().sum(1)
    return (results[:, 0] + apart) @ weights, results[:, 1].max()


@lru_cache(256)
def _on_device(spans: tuple, weights: tuple, device: torch.device) -> tuple[Tensor, Tensor]:
    """Balanced batches repeat their bounds, so a step copies nothing to the device for this."""
    problems = torch.tensor(spans, device=device)
    return problems, torch.tensor(weights, dtype=torch.float32, device=device)


@triton.jit
def _cloud(problems: Value, problem: Value, side: Value) -> Value:
    """Where a cloud starts, and its size."""
    entry = problems + 4 * problem + 2 * side
    return tl.load(entry), tl.load(entry + 1)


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
    start, size = _cloud(problems, problem, side)
    mean = tl.load(means + (2 * problem + side) * width + j, j < width, 0.0)
    rows = load_tile(points + start * width, i, size, j, width)
    return tl.where((i < size)[:, None], rows - mean[None, :], 0.0)


@triton.jit
def _means(points: Value, problems: Value, means: Value, width: Value, TILE: tl.constexpr) -> None:
    j, side, problem = span(tl.program_id(0), TILE), tl.program_id(1), tl.program_id(2)
    start, size = _cloud(problems, problem, side)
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
) -> None:
    i, k, problem = span(tl.program_id(0), TILE), span(tl.program_id(1), TILE), tl.program_id(2)
    sums, block = tl.zeros((TILE, TILE), tl.float32), 0
    while block * TILE < width:
        j = span(block, TILE)
        x = _centered(points, problems, means, problem, 0, i, j, width)
        y = _centered(points, problems, means, problem, 1, k, j, width)
        sums += tl.sum(x * x, 1)[:, None] + tl.sum(y * y, 1)[None, :] - 2 * product(x, tl.trans(y))
        block += 1
    store_tile(costs + problem.to(tl.int64) * most * most, i, most, k, most, sums)


@triton.jit
def _cost_tile(costs: Value, i: Value, k: Value, most: Value, transposed: Value) -> Value:
    places = tl.where(transposed, k[None, :] * most + i[:, None], i[:, None] * most + k[None, :])
    return tl.load(costs + places, (i < most)[:, None] & (k < most)[None, :], 0.0)


@triton.jit
def _soft_minimum(
    costs: Value,
    other: Value,
    out: Value,
    size: Value,
    others: Value,
    most: Value,
    blur: Value,
    transposed: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """out[i] = -blur · log of the mean over k of exp((other[k] - cost[i, k]) ÷ blur)."""
    row = 0
    while row * TILE < size:
        i, block = span(row, TILE), 0
        peak, sums = tl.full((TILE,), -1e30, tl.float32), tl.zeros((TILE,), tl.float32)
        while block * TILE < others:
            k = span(block, TILE)
            cost = _cost_tile(costs, i, k, most, transposed)
            logits = tl.load(other + k, k < others, 0.0)[None, :] - cost
            logits = tl.where((k < others)[None, :], logits / blur, -1e30)
            higher = tl.maximum(peak, tl.max(logits, 1))
            sums = sums * tl.exp(peak - higher) + tl.sum(tl.exp(logits - higher[:, None]), 1)
            peak = higher
            block += 1
        tl.store(out + i, -blur * (peak + tl.log(sums / others)), i < size)
        row += 1
    tl.debug_barrier()


@triton.jit
def _mean(values: Value, size: Value, TILE: tl.constexpr) -> Value:
    sums, block = tl.zeros((TILE,), tl.float32), 0
    while block * TILE < size:
        sums += tl.load(values + span(block, TILE), span(block, TILE) < size, 0.0)
        block += 1
    return tl.sum(sums) / size


@triton.jit
def _solve(
    problems: Value,
    costs: Value,
    potentials: Value,
    results: Value,
    most: Value,
    epsilon: Value,
    tolerance: Value,
    iterations: Value,
    TILE: tl.constexpr,
) -> None:
    """The reference's iteration, which leaves the potentials f and g."""
    problem = tl.program_id(0).to(tl.int64)
    first, n = _cloud(problems, problem, 0)
    second, m = _cloud(problems, problem, 1)
    costs, f = costs + problem * most * most, potentials + 3 * problem * most
    symmetric = first == second
    g, wanted = f + most, tl.where(symmetric, f, f + 2 * most)
    blur = tl.where(symmetric, epsilon, tl.maximum(epsilon, 0.05 * _mean(costs, m, TILE)))
    left, error = iterations + tl.zeros((), tl.int32), tl.zeros((), tl.float32)
    while left > 0:
        left -= 1
        blur = tl.where(left > 0, tl.maximum(epsilon, 0.8 * blur), epsilon)
        _soft_minimum(costs, g, f, n, m, most, blur, False, TILE)
        if not symmetric:
            _soft_minimum(costs, f, wanted, m, n, most, blur, True, TILE)
        errors, block = tl.zeros((TILE,), tl.float32), 0
        while block * TILE < m:
            k = span(block, TILE)
            change = tl.load(g + k, k < m, 0.0) - tl.load(wanted + k, k < m, 0.0)
            errors += tl.abs(tl.exp(tl.minimum(change / blur, 30.0)) - 1)
            block += 1
        error = tl.sum(errors) / m
        left = tl.where((blur <= epsilon) & (error < tolerance), 0, left)
        while (block > 0) & (left > 0):
            block -= 1
            k = span(block, TILE)
            old, new = tl.load(g + k, k < m, 0.0), tl.load(wanted + k, k < m, 0.0)
            tl.debug_barrier()  # several threads may hold one element
            tl.store(g + k, tl.where(symmetric, (old + new) / 2, new), k < m)
        tl.debug_barrier()
    tl.store(results + 2 * problem, _mean(f, n, TILE) + _mean(g, m, TILE))
    tl.store(results + 2 * problem + 1, error)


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
) -> None:
    """grad += 2 · weight · (mass · own - plan @ other + the means' difference ÷ size)."""
    i, j = span(tl.program_id(0), TILE), span(tl.program_id(1), TILE)
    problem, side = (tl.program_id(2) // 2).to(tl.int64), tl.program_id(2) % 2
    start, size = _cloud(problems, problem, side)
    _, others = _cloud(problems, problem, 1 - side)
    costs, potentials = costs + problem * most * most, potentials + 3 * problem * most
    own = tl.load(potentials + side * most + i, i < size, 0.0)
    pulled, mass, block = tl.zeros((TILE, TILE), tl.float32), tl.zeros((TILE,), tl.float32), 0
    while block * TILE < others:
        k = span(block, TILE)
        other = tl.load(potentials + (1 - side) * most + k, k < others, 0.0)
        cost = _cost_tile(costs, i, k, most, side == 1)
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

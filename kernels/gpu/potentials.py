"""Sinkhorn's iterations in the log domain, to convergence in one launch: the host never looks.

A sweep updates one potential, and many programs share it, a strip of rows each. They draw numbered
tickets for the strips, sweep after sweep, and a ticket waits until its sweep is open. Whoever
finishes a sweep's last strip tests for convergence, and opens the next.

Only a running program holds a ticket, and it waits only for earlier tickets. So there is no
deadlock, however few of the programs the card runs at a time.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .runtime import Value, span

_ROWS, _COLUMNS = 32, 128  # a strip's rows, and how many of their costs are read at a time
_COUNTERS = tl.constexpr(16)  # for each pair: three are used, and the rest fill their cache line
_ENDED = tl.constexpr(2**62)  # in place of the open sweep's number, which lets every ticket through


def solve(
    problems: Tensor, costs: Tensor, epsilon: float, tolerance: float, iterations: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The reference's iteration, for every pair of clouds.

    Args:
        problems: `(pairs, 4)`: the start and the size of each of the two clouds.
        costs: `(pairs, most, most)`, where `most` is the largest cloud's size.

    Returns:
        The potentials `(pairs, 3, most)`, which are f, g and the next g, and each pair's value
        and marginal error.
    """
    count, most, _ = costs.shape
    potentials, results = costs.new_zeros(count, 3, most), costs.new_empty(count, 2)
    counters = costs.new_zeros(count, _COUNTERS.value, dtype=torch.int64)
    _solve[triton.cdiv(most, _ROWS), count](
        problems,
        costs,
        potentials,
        counters,
        results,
        most,
        float(epsilon),
        float(tolerance),
        iterations,
        ROWS=_ROWS,
        COLUMNS=_COLUMNS,
        num_warps=8,
    )
    return potentials, results[:, 0], results[:, 1]


@triton.jit
def cloud(problems: Value, problem: Value, side: Value) -> Value:
    """Where a cloud starts, and its size."""
    entry = problems + 4 * problem + 2 * side
    return tl.load(entry), tl.load(entry + 1)


@triton.jit
def cost_tile(costs: Value, i: Value, k: Value, most: Value, transposed: Value) -> Value:
    """`costs[i, k]`, or `costs[k, i]` if `transposed`."""
    places = tl.where(transposed, k[None, :] * most + i[:, None], i[:, None] * most + k[None, :])
    return tl.load(costs + places, (i < most)[:, None] & (k < most)[None, :], 0.0)


@triton.jit
def _latest(values: Value, k: Value, size: Value) -> Value:
    """Values that other programs write, read past this multiprocessor's own cache."""
    return tl.load(values + k, k < size, 0.0, volatile=True)


@triton.jit
def _mean(values: Value, size: Value, COLUMNS: tl.constexpr) -> Value:
    sums, block = tl.zeros((COLUMNS,), tl.float32), 0
    while block * COLUMNS < size:
        sums += _latest(values, span(block, COLUMNS), size)
        block += 1
    return tl.sum(sums) / size


@triton.jit
def _soft_minimum(
    costs: Value,
    other: Value,
    i: Value,
    others: Value,
    most: Value,
    blur: Value,
    transposed: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> Value:
    """-blur · log of the mean over k of exp((other[k] - cost[i, k]) ÷ blur)."""
    peak, sums, block = tl.full(i.shape, -1e30, tl.float32), tl.zeros(i.shape, tl.float32), 0
    while block * COLUMNS < others:
        k = span(block, COLUMNS)
        logits = _latest(other, k, others)[None, :] - cost_tile(costs, i, k, most, transposed)
        logits = tl.where((k < others)[None, :], logits / blur, -1e30)
        higher = tl.maximum(peak, tl.max(logits, 1))
        sums = sums * tl.exp(peak - higher) + tl.sum(tl.exp(logits - higher[:, None]), 1)
        peak = higher
        block += 1
    return -blur * (peak + tl.log(sums / others))


@triton.jit
def _marginal_error(g: Value, wanted: Value, m: Value, blur: Value, COLUMNS: tl.constexpr) -> Value:
    errors, block = tl.zeros((COLUMNS,), tl.float32), 0
    while block * COLUMNS < m:
        k = span(block, COLUMNS)
        change = _latest(g, k, m) - _latest(wanted, k, m)
        errors += tl.abs(tl.exp(tl.minimum(change / blur, 30.0)) - 1)
        block += 1
    return tl.sum(errors) / m


@triton.jit
def _advance(g: Value, wanted: Value, m: Value, symmetric: Value, COLUMNS: tl.constexpr) -> None:
    block = 0
    while block * COLUMNS < m:
        k = span(block, COLUMNS)
        old, new = _latest(g, k, m), _latest(wanted, k, m)
        tl.debug_barrier()  # several threads may hold one element
        tl.store(g + k, tl.where(symmetric, (old + new) / 2, new), k < m)
        block += 1


@triton.jit
def _next_ticket(tickets: Value, opened: Value, strips: Value) -> Value:
    """The next strip's number, once its sweep is open, or -1 if the iterations have ended."""
    ticket = tl.atomic_add(tickets, 1, sem="relaxed")
    sweep = tl.atomic_add(opened, 0, sem="acquire")
    while sweep < ticket // strips:
        sweep = tl.atomic_add(opened, 0, sem="acquire")
    return tl.where(sweep == _ENDED, -1, ticket)


@triton.jit
def _add_after_writes(counter: Value, amount: Value) -> Value:
    """Add to a counter. Who sees the sum also sees all that this program's threads have written."""
    tl.debug_barrier()
    return tl.atomic_add(counter, amount, sem="acq_rel") + amount


@triton.jit(do_not_specialize=["iterations"])
def _solve(
    problems: Value,
    costs: Value,
    potentials: Value,
    counters: Value,
    results: Value,
    most: Value,
    epsilon: Value,
    tolerance: Value,
    iterations: Value,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    problem = tl.program_id(1).to(tl.int64)
    first, n = cloud(problems, problem, 0)
    second, m = cloud(problems, problem, 1)
    tickets = counters + problem * _COUNTERS
    finished, opened = tickets + 1, tickets + 2
    costs, f = costs + problem * most * most, potentials + 3 * problem * most
    symmetric = first == second  # then f is also the next g, and an iteration is one sweep
    g, wanted = f + most, f + tl.where(symmetric, 0, 2 * most)
    sweeps, strips = tl.where(symmetric, 1, 2), tl.cdiv(tl.maximum(n, m), ROWS)
    widest = tl.where(symmetric, epsilon, 0.05 * _mean(costs, m, COLUMNS))
    ticket = _next_ticket(tickets, opened, strips)
    while ticket >= 0:
        sweep, i = ticket // strips, span(ticket % strips, ROWS)
        iteration = sweep // sweeps + 1
        shrunk = widest * tl.exp(iteration.to(tl.float32) * tl.log(0.8))
        blur = tl.where(iteration < iterations, tl.maximum(epsilon, shrunk), epsilon)
        if sweep % sweeps == 0:
            tl.store(f + i, _soft_minimum(costs, g, i, m, most, blur, False, COLUMNS), i < n)
        else:
            tl.store(wanted + i, _soft_minimum(costs, f, i, n, most, blur, True, COLUMNS), i < m)
        if _add_after_writes(finished, 1) % strips == 0:
            following = sweep + 1
            if following % sweeps == 0:
                error = _marginal_error(g, wanted, m, blur, COLUMNS)
                if (iteration == iterations) | ((blur <= epsilon) & (error < tolerance)):
                    tl.store(results + 2 * problem, _mean(f, n, COLUMNS) + _mean(g, m, COLUMNS))
                    tl.store(results + 2 * problem + 1, error)
                    following = tl.full((), _ENDED, tl.int64)
                else:
                    _advance(g, wanted, m, symmetric, COLUMNS)
            _add_after_writes(opened, following - sweep)
        ticket = _next_ticket(tickets, opened, strips)

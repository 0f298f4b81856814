"""Inner loops of `kernels.sinkhorn`.

The plan is diag(u) · K · diag(v), with log2 K = 2·x·y ÷ (ε·ln 2) + column - the row's peak. An
iteration is one pass over K, with no exponential. When v drifts far enough to risk underflow it
is absorbed into `column`, and K is built again.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..memory import empty_array
from .matmul import NO_FLOOR, clear, multiply
from .runtime import Array, array, inner, parallel, rows_of, serial, threads
from .simd import LANES, exp2, largest, load, maximum, minimum, splat, store, total

_TILE = 48
_FLOOR = -80.0  # log2 of K's smallest entry: far below what counts, and far above denormals
_DRIFT = 2.0**24  # how far v may move from one before it is absorbed
_ANNEAL_FROM = 0.05  # a smaller ε than this fraction of the mean cost is reached by halving
_LN2 = float(np.log(2))


class _Cloud(NamedTuple):
    """Centred points. Moving a cloud adds a known cost and leaves the plan alone."""

    points: Array
    transposed: Array
    mean: Array
    norms: Array


class _Stopping(NamedTuple):
    epsilon: float
    tolerance: float
    iterations: int


class _Room(NamedTuple):
    """Scratch memory that serves each pair in turn."""

    kernel: Array
    scaled: Array  #: a cloud's points, each times its scaling
    tiles: Array  #: one for each thread


def sinkhorn(
    points: Tensor,
    bounds: Sequence[int],
    pairs: Mapping[tuple[int, int], float],
    epsilon: float,
    tolerance: float,
    iterations: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return the weighted sum and the largest marginal error, and add the gradient to `grad`."""
    (count, width), most = points.shape, max(stop - start for start, stop in pairwise(bounds))
    clouds = _Cloud(
        points=empty_array(count, width),
        transposed=empty_array(len(bounds) - 1, width, _odd_lines(most)),
        mean=np.empty((len(bounds) - 1, width), np.float32),
        norms=np.empty(count),
    )
    value, worst = _solve(
        array(points),
        np.array(bounds),
        np.array([*pairs], np.int64).reshape(-1, 2),
        np.array([*pairs.values()], np.float64),
        _Stopping(float(epsilon), float(tolerance), iterations),
        array(grad),
        clouds,
        _Room(
            kernel=empty_array(most, _odd_lines(most)),
            scaled=empty_array(most, width),
            tiles=empty_array(threads(), _TILE, width),
        ),
    )
    return torch.tensor(value), torch.tensor(worst)


def _odd_lines(columns: int) -> int:
    """A width at which rows are an odd number of cache lines apart, so that all sets fill."""
    return (-(-columns // 16) | 1) * 16


@serial
def _solve(
    points: Array,
    bounds: Array,
    pairs: Array,
    weights: Array,
    stopping: _Stopping,
    grad: Array,
    clouds: _Cloud,
    room: _Room,
) -> tuple[float, float]:
    """`clouds` has room for all of them: see `_one_of`."""
    _center_all(points, bounds, clouds.points, clouds.transposed, clouds.mean, clouds.norms)
    value = worst = 0.0
    for number, weight in enumerate(weights):
        a, b = pairs[number]
        x, y = _one_of(clouds, bounds, a), _one_of(clouds, bounds, b)
        grad_x, grad_y = grad[bounds[a] : bounds[a + 1]], grad[bounds[b] : bounds[b + 1]]
        cost, error = _transport(x, y, a == b, stopping, weight, grad_x, grad_y, room)
        value, worst = value + weight * cost, worst if error <= worst else error
    return value, worst


@serial
def _one_of(clouds: _Cloud, bounds: Array, k: int) -> _Cloud:
    rows = slice(bounds[k], bounds[k + 1])
    return _Cloud(
        clouds.points[rows], clouds.transposed[k], clouds.mean[k : k + 1], clouds.norms[rows]
    )


@parallel
def _center_all(
    points: Array, bounds: Array, out: Array, transposed: Array, means: Array, norms: Array
) -> None:
    for k in prange(len(means)):
        start, stop = bounds[k], bounds[k + 1]
        if start < stop:
            _center(
                points[start:stop], out[start:stop], transposed[k], means[k:], norms[start:stop]
            )


@inner
def _center(points: Array, out: Array, transposed: Array, mean: Array, norms: Array) -> None:
    count, width = points.shape
    for j in range(0, width, LANES):
        origin, sums = load(points, 0, j), splat(0)
        for i in range(count):
            sums = sums + (load(points, i, j) - origin)
        store(mean, 0, j, origin + sums * splat(1 / count))
    for i in range(count):
        squares = splat(0)
        for j in range(0, width, LANES):
            centered = load(points, i, j) - load(mean, 0, j)
            squares = squares + centered * centered
            store(out, i, j, centered)
        norms[i] = total(squares)
    for first in range(0, count, 16):
        for j in range(width):
            for i in range(first, min(first + 16, count)):
                transposed[j, i] = out[i, j]


@inner
def _exponentiate(kernel: Array, gain: float, column: Array, peaks: Array) -> None:
    for i in range(len(kernel)):
        peak = splat(-np.inf)
        for j in range(0, kernel.shape[1], LANES):
            logits = load(kernel, i, j) * splat(gain) + load(column, 0, j)
            peak = maximum(peak, logits)
            store(kernel, i, j, logits)
        peaks[i] = largest(peak)
        peak = splat(peaks[i])
        for j in range(0, kernel.shape[1], LANES):
            store(kernel, i, j, exp2(maximum(load(kernel, i, j) - peak, splat(_FLOOR))))


@parallel
def _build(
    x: Array, y: Array, gain: float, column: Array, peaks: Array, kernel: Array, parts: int
) -> None:
    for part in prange(parts):
        start, stop = rows_of(part, parts, len(x))
        for first in range(start, stop, _TILE):
            last = min(first + _TILE, stop)
            multiply(kernel[first:last], x[first:last], y, y[:0], NO_FLOOR)
            _exponentiate(kernel[first:last], gain, column, peaks[first:last])


@parallel
def _build_symmetric(
    x: Array, y: Array, gain: float, column: Array, kernel: Array, parts: int
) -> None:
    """From a cloud to itself every row peaks on the diagonal, so half of K mirrors the other."""
    for part in prange(parts):
        for first in range(0, len(x), _TILE):
            turn = first // _TILE % (2 * parts)  # tiles get shorter, so deal them there and back
            if min(turn, 2 * parts - 1 - turn) != np.int64(part):
                continue
            last, start = min(first + _TILE, len(x)), first // LANES * LANES
            tile, shifts = kernel[first:last, start:], column[:, start:]
            multiply(tile, x[first:last], y[:, start:], y[:0], NO_FLOOR)
            for i in range(len(tile)):
                for j in range(0, tile.shape[1], LANES):
                    logits = load(tile, i, j) * splat(gain) + load(shifts, 0, j)
                    logits = maximum(logits + splat(column[0, first + i]), splat(_FLOOR))
                    store(tile, i, j, exp2(minimum(logits, splat(0))))
                kernel[first + i, first + i] = 1
            # Later tiles write from their own `start` on, and leave what lies before it to us.
            for j in range(last, len(x)):
                for i in range(max(first, 0), min(last, j // _TILE * _TILE // LANES * LANES)):
                    kernel[j, i] = kernel[i, j]


@inner
def _iterate_tile(kernel: Array, u: Array, v: Array, sums: Array, mass: np.float32) -> None:
    """Four rows at a time, which share their loads of v and of `sums`, unless that is empty."""
    last = len(kernel) - 1
    for i0 in range(0, len(kernel), 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        a = b = c = d = splat(0)
        for j in range(0, kernel.shape[1], LANES):
            scaling = load(v, 0, j)
            a, b = a + load(kernel, i0, j) * scaling, b + load(kernel, i1, j) * scaling
            c, d = c + load(kernel, i2, j) * scaling, d + load(kernel, i3, j) * scaling
        u[i0], u[i1], u[i2], u[i3] = (
            mass / total(a),
            mass / total(b),
            mass / total(c),
            mass / total(d),
        )
        # Rows past the end repeat the last, and count for nothing.
        a, b = splat(u[i0]), splat(u[i1] if i1 > i0 else 0)
        c, d = splat(u[i2] if i2 > i1 else 0), splat(u[i3] if i3 > i2 else 0)
        for j in range(0, kernel.shape[1] * len(sums), LANES):
            value = load(sums, 0, j) + a * load(kernel, i0, j) + b * load(kernel, i1, j)
            store(sums, 0, j, value + c * load(kernel, i2, j) + d * load(kernel, i3, j))


@parallel
def _iterate(kernel: Array, u: Array, v: Array, sums: Array, symmetric: bool) -> None:
    """u = 1 ÷ (n · K·v) and, while each row is at hand, each thread's part of Kᵀ·u."""
    mass = np.float32(1 / len(kernel))
    for part in prange(len(sums)):
        clear(sums[part : part + 1])
        own = sums[part:][: 0 if symmetric else 1]
        start, stop = rows_of(part, len(sums), len(kernel))
        _iterate_tile(kernel[start:stop], u[start:stop], v, own, mass)


@inner
def _next_scaling(u: Array, v: Array, sums: Array, symmetric: bool, new: Array) -> float:
    """Fill `new` with the next v, and return the marginal error of the present one."""
    count, error = len(new), np.float32(0)
    for part in range(1, len(sums)):
        for j in range(count):
            sums[0, j] += sums[part, j]
    for j in range(count):
        wanted = u[j] if symmetric else np.float32(1) / (np.float32(count) * sums[0, j])
        error += abs(v[j] / wanted - np.float32(1))
        # The geometric mean is the fast fixed point of the symmetric problem.
        new[j] = np.sqrt(v[j] * wanted) if symmetric else wanted
    return float(error / count)


@inner
def _add_momentum(new: Array, previous: Array, on: bool) -> None:
    """Nesterov's momentum of 3/4 on log v, which saves most iterations where many are needed."""
    for j in range(len(new)):
        ratio, previous[j] = (
            min(max(new[j] / previous[j], np.float32(0.01)), np.float32(100)),
            new[j],
        )
        if on:
            new[j] *= np.sqrt(ratio * np.sqrt(ratio))


@parallel
def _add_gradient(
    kernel: Array,
    own: Array,
    other: Array,
    scaling: Array,
    other_scaling: Array,
    mass: Array,
    shift: Array,
    weight: float,
    grad: Array,
    scaled: Array,
    scratch: Array,
) -> None:
    """grad += weight · (mass · own - plan @ other + shift ÷ count)."""
    count, width = own.shape
    for part in prange(len(scratch)):
        start, stop = rows_of(part, len(scratch), len(other))
        for row in range(start, stop):
            for j in range(0, width, LANES):
                store(scaled, row, j, splat(other_scaling[row]) * load(other, row, j))
    for part in prange(len(scratch)):
        start, stop = rows_of(part, len(scratch), count)
        for first in range(start, stop, _TILE):
            tile = scratch[part][: min(_TILE, stop - first)]
            multiply(tile, kernel[first : first + _TILE], scaled[: len(other)], tile[:0], NO_FLOOR)
            for i in range(first, first + len(tile)):
                for j in range(0, width, LANES):
                    value = splat(mass[i]) * load(own, i, j) + splat(1 / count) * load(shift, 0, j)
                    value = value - splat(scaling[i]) * load(tile, i - first, j)
                    store(grad, i, j, load(grad, i, j) + splat(weight) * value)


@serial
def _transport(
    x: _Cloud,
    y: _Cloud,
    symmetric: bool,
    stopping: _Stopping,
    weight: float,
    grad_x: Array,
    grad_y: Array,
    room: _Room,
) -> tuple[float, float]:
    """OT(x, y) and the marginal error; `weight` times the gradients is added in place."""
    (epsilon, tolerance, iterations), (kernel_buffer, scaled, scratch) = stopping, room
    n, m, parts = len(x.points), len(y.points), len(scratch)
    kernel, spread = kernel_buffer[:n, :m], x.norms.mean() + y.norms.mean()
    u, peaks, mass = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    v, new = np.empty((1, m), np.float32), np.empty(m, np.float32)
    sums = np.empty((parts, m + 2 * LANES), np.float32)
    column = np.empty((1, m + LANES), np.float32)  # lanes past the end never hold a row's peak
    blur = epsilon if symmetric else max(epsilon, _ANNEAL_FROM * spread)
    for j in range(m + LANES):
        column[0, j] = -1e30 if j >= m else -y.norms[j] / (blur * _LN2) * symmetric
    stale, error, last_error = True, np.inf, np.inf  # stale: K must be built again
    steady_steps, previous = 0, np.ones(m, np.float32)
    for steps_left in range(iterations - 1, -1, -1):
        if stale:
            across, gain = y.transposed[:, :m], 2 / (blur * _LN2)
            if symmetric:
                _build_symmetric(x.points, across, gain, column, kernel, parts)
                for i in range(n):
                    peaks[i] = -column[0, i]
            else:
                _build(x.points, across, gain, column, peaks, kernel, parts)
            v[:] = 1 / np.sqrt(m)
        _iterate(kernel, u, v, sums, symmetric)
        error = _next_scaling(u, v[0], sums, symmetric, new)
        if blur == epsilon and (steps_left == 0 or not error >= tolerance):
            break
        sharper = epsilon if steps_left <= 1 else max(epsilon, blur / 2) if error < 0.02 else blur
        stale = sharper < blur
        steady_steps = steady_steps + 1 if error < 1.2 * last_error and not symmetric else 0
        last_error = error
        _add_momentum(new, previous, steady_steps > 2)
        for j in range(m):
            v[0, j] = new[j]
            stale |= not (symmetric or 1 / _DRIFT < new[j] < _DRIFT)
        if stale:
            for j in range(m):
                column[0, j] = (column[0, j] + np.log2(new[j] * np.sqrt(m))) * blur / sharper
            blur, last_error = sharper, 0.0

    shift, logs, cost = np.empty_like(x.mean), 0.0, spread
    for j in range(shift.size):
        shift[0, j] = x.mean[0, j] - y.mean[0, j]
        cost += shift[0, j] ** 2
    for i in range(n):
        logs += (np.log2(np.float64(u[i]) * n) - np.float64(peaks[i])) / n
        mass[i] = 1 / n
    for j in range(m):
        logs += (np.log2(np.float64(v[0, j]) * m) + np.float64(column[0, j])) / m
        new[j] = v[0, j] * sums[0, j]
    # A plan from a cloud to itself is symmetric, so one side gives both gradients.
    weight *= 4 if symmetric else 2
    _add_gradient(kernel, x.points, y.points, u, v[0], mass, shift, weight, grad_x, scaled, scratch)
    if not symmetric:
        for j in range(shift.size):
            shift[0, j] = -shift[0, j]
        _add_gradient(
            kernel.T, y.points, x.points, v[0], u, new, shift, weight, grad_y, scaled, scratch
        )
    return cost + blur * _LN2 * logs, error

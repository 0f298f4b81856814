"""Sinkhorn's iterations and the gradient for one pair of clouds.

The plan is diag(u) · K · diag(v), with log2 K = 2·x·y ÷ (ε·ln 2) + column - the row's peak. An
iteration is one pass over K, with no exponential. When v drifts far enough to risk underflow it
is absorbed into `column`, and K is built again, from the products x·y where those are kept.

Each pass is shared among `parts` threads. With one, it starts no parallel loop, since it may be
inside one already.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from .matmul import NO_FLOOR, clear, multiply
from .runtime import Array, inner, parallel, rows_of, serial
from .simd import LANES, exp2, largest, load, maximum, minimum, splat, store, total

TILE = 48
_FLOOR = -80.0  # log2 of K's smallest entry: far below what counts, and far above denormals
_DRIFT = 2.0**24  # how far v may move from one before it is absorbed
_ANNEAL_FROM = 0.05  # a smaller ε than this fraction of the mean cost is reached by halving
_LN2 = float(np.log(2))


class Cloud(NamedTuple):
    """Centred points. Moving a cloud adds a known cost and leaves the plan alone."""

    points: Array
    transposed: Array
    mean: Array
    norms: Array


class Stopping(NamedTuple):
    epsilon: float
    tolerance: float
    iterations: int


class Room(NamedTuple):
    """Scratch memory that serves each pair in turn."""

    kernel: Array
    products: Array  #: x·y, for a pair of different clouds
    keeps: bool  #: whether `products` has memory of its own, or is `kernel`
    scaled: Array  #: a cloud's points, each times its scaling
    moved: Array  #: K times those
    parts: int  #: how many threads share the work


@inner
def _exponentiate(products: Array, gain: float, column: Array, peaks: Array, kernel: Array) -> None:
    for i in range(len(kernel)):
        peak = splat(-np.inf)
        for j in range(0, kernel.shape[1], LANES):
            logits = load(products, i, j) * splat(gain) + load(column, 0, j)
            peak = maximum(peak, logits)
            store(kernel, i, j, logits)
        peaks[i] = largest(peak)
        peak = splat(peaks[i])
        for j in range(0, kernel.shape[1], LANES):
            store(kernel, i, j, exp2(maximum(load(kernel, i, j) - peak, splat(_FLOOR))))


@parallel
def _build(
    x: Array,
    y: Array,
    symmetric: bool,
    gain: float,
    column: Array,
    peaks: Array,
    kernel: Array,
    products: Array,
    parts: int,
) -> None:
    """Fill K and each row's peak, from points and transposed points or, with no `x`, `products`."""
    if parts == 1:
        part = np.int64(0)
        return _build_part(x, y, symmetric, gain, column, peaks, kernel, products, part, parts)
    for k in prange(parts):
        _build_part(x, y, symmetric, gain, column, peaks, kernel, products, np.int64(k), parts)


@inner
def _build_part(
    x: Array,
    y: Array,
    symmetric: bool,
    gain: float,
    column: Array,
    peaks: Array,
    kernel: Array,
    products: Array,
    part: int,
    parts: int,
) -> None:
    if symmetric:
        for first in range(0, len(x), TILE):
            turn = first // TILE % (2 * parts)  # tiles get shorter, so deal them there and back
            if min(turn, 2 * parts - 1 - turn) == part:
                _build_symmetric_tile(x, y, gain, column, peaks, kernel, first)
        return
    start, stop = rows_of(part, parts, len(kernel))
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        if len(x):
            multiply(products[first:last], x[first:last], y, y[:0], NO_FLOOR)
        _exponentiate(products[first:last], gain, column, peaks[first:last], kernel[first:last])


@inner
def _build_symmetric_tile(
    x: Array, y: Array, gain: float, column: Array, peaks: Array, kernel: Array, first: int
) -> None:
    """From a cloud to itself every row peaks on the diagonal, so half of K mirrors the other."""
    last, start = min(first + TILE, len(x)), first // LANES * LANES
    tile, shifts = kernel[first:last, start:], column[:, start:]
    multiply(tile, x[first:last], y[:, start:], y[:0], NO_FLOOR)
    for i in range(len(tile)):
        for j in range(0, tile.shape[1], LANES):
            logits = load(tile, i, j) * splat(gain) + load(shifts, 0, j)
            logits = maximum(logits + splat(column[0, first + i]), splat(_FLOOR))
            store(tile, i, j, exp2(minimum(logits, splat(0))))
        kernel[first + i, first + i], peaks[first + i] = 1, -column[0, first + i]
    # Later tiles write from their own `start` on, and leave what lies before it to us.
    for j in range(max(last, 0), len(x)):
        for i in range(max(first, 0), min(last, j // TILE * TILE // LANES * LANES)):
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
    if len(sums) == 1:
        return _iterate_part(kernel, u, v, sums, symmetric, np.int64(0))
    for part in prange(len(sums)):
        _iterate_part(kernel, u, v, sums, symmetric, np.int64(part))


@inner
def _iterate_part(
    kernel: Array, u: Array, v: Array, sums: Array, symmetric: bool, part: int
) -> None:
    clear(sums[part : part + 1])
    start, stop = rows_of(part, len(sums), len(kernel))
    own = sums[part:][: 0 if symmetric else 1]
    _iterate_tile(kernel[start:stop], u[start:stop], v, own, np.float32(1 / len(kernel)))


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


@serial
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
    room: Room,
) -> None:
    """grad += weight · (mass · own - plan @ other + shift ÷ count)."""
    (count, width), scaled = own.shape, room.scaled[: len(other)]
    for i in range(len(other)):
        for j in range(0, width, LANES):
            store(scaled, i, j, splat(other_scaling[i]) * load(other, i, j))
    _product(kernel, scaled, room.moved[:count], room.parts)
    for i in range(count):
        for j in range(0, width, LANES):
            value = splat(mass[i]) * load(own, i, j) + splat(1 / count) * load(shift, 0, j)
            value = value - splat(scaling[i]) * load(room.moved, i, j)
            store(grad, i, j, load(grad, i, j) + splat(weight) * value)


@parallel
def _product(a: Array, b: Array, out: Array, parts: int) -> None:
    if parts == 1:
        return _product_part(a, b, out, np.int64(0), parts)
    for part in prange(parts):
        _product_part(a, b, out, np.int64(part), parts)


@inner
def _product_part(a: Array, b: Array, out: Array, part: int, parts: int) -> None:
    start, stop = rows_of(part, parts, len(out))
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        multiply(out[first:last], a[first:last], b, b[:0], NO_FLOOR)


@serial
def transport(
    x: Cloud,
    y: Cloud,
    symmetric: bool,
    stopping: Stopping,
    weight: float,
    grad_x: Array,
    grad_y: Array,
    room: Room,
) -> tuple[float, float]:
    """OT(x, y) and the marginal error; `weight` times the gradients is added in place."""
    epsilon, tolerance, iterations = stopping
    n, m, parts = len(x.points), len(y.points), room.parts
    kernel, products = room.kernel[:n, :m], room.products[:n, :m]
    spread = x.norms.mean() + y.norms.mean()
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
            points = x.points[: 0 if room.keeps and steps_left < iterations - 1 else n]
            across, gain = y.transposed[:, :m], 2 / (blur * _LN2)
            _build(points, across, symmetric, gain, column, peaks, kernel, products, parts)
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
    _add_gradient(kernel, x.points, y.points, u, v[0], mass, shift, weight, grad_x, room)
    if not symmetric:
        for j in range(shift.size):
            shift[0, j] = -shift[0, j]
        _add_gradient(kernel.T, y.points, x.points, v[0], u, new, shift, weight, grad_y, room)
    return cost + blur * _LN2 * logs, error

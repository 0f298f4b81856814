"""Inner loops of `kernels.sinkhorn`: centre the clouds, and share their pairs among threads."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..memory import empty_array
from .runtime import Array, array, inner, parallel, serial, threads
from .simd import LANES, load, splat, store, total
from .transport import Cloud, Room, Stopping, transport

_SMALL_CLOUD = 2048  # points, up to which each thread may have a plan and its products in memory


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
    parts, num_clouds = threads(), len(bounds) - 1
    # Where the clouds fall into one run a thread, as layers do, no thread need wait for another.
    apart = all(a * parts // num_clouds == b * parts // num_clouds for a, b in pairs)
    small = most <= _SMALL_CLOUD
    teams = parts if apart and small and parts <= num_clouds else 1
    clouds = Cloud(
        points=empty_array(count, width),
        transposed=empty_array(num_clouds, width, _odd_lines(most)),
        mean=np.empty((num_clouds, width), np.float32),
        norms=np.empty(count),
    )
    kernel = empty_array(teams, most, _odd_lines(most))
    rooms = Room(
        kernel=kernel,
        products=empty_array(*kernel.shape) if small else kernel,
        keeps=small,
        scaled=empty_array(teams, most, width),
        moved=empty_array(teams, most, width),
        parts=parts // teams,
    )
    ends, weights = np.array([*pairs], np.int64), np.array([*pairs.values()], np.float64)
    stopping, results = (
        Stopping(float(epsilon), float(tolerance), iterations),
        np.empty((2, len(pairs))),
    )
    _center_all(array(points), np.array(bounds), *clouds)
    _solve(clouds, np.array(bounds), ends, weights, stopping, rooms, array(grad), results)
    value, worst = (np.array(r, np.float32) for r in (weights @ results[0], results[1].max()))
    return torch.from_numpy(value), torch.from_numpy(worst)


def _odd_lines(columns: int) -> int:
    """A width at which rows are an odd number of cache lines apart, so that all sets fill."""
    return (-(-columns // 16) | 1) * 16


@parallel
def _solve(
    clouds: Cloud,
    bounds: Array,
    pairs: Array,
    weights: Array,
    stopping: Stopping,
    rooms: Room,
    grad: Array,
    results: Array,
) -> None:
    """Fill `results` with each pair's cost and error. `rooms` has one for each team of threads."""
    if len(rooms.kernel) == 1:
        return _solve_for(
            np.int64(0), clouds, bounds, pairs, weights, stopping, rooms, grad, results
        )
    for team in prange(len(rooms.kernel)):
        _solve_for(np.int64(team), clouds, bounds, pairs, weights, stopping, rooms, grad, results)


@serial
def _solve_for(
    team: int,
    clouds: Cloud,
    bounds: Array,
    pairs: Array,
    weights: Array,
    stopping: Stopping,
    rooms: Room,
    grad: Array,
    results: Array,
) -> None:
    kernel, products, keeps, scaled, moved, parts = rooms
    room = Room(kernel[team], products[team], keeps, scaled[team], moved[team], parts)
    for k, weight in enumerate(weights):
        a, b = pairs[k]
        if a * len(rooms.kernel) // len(clouds.mean) == team:
            x, y = _one_of(clouds, bounds, a), _one_of(clouds, bounds, b)
            grad_x, grad_y = grad[bounds[a] : bounds[a + 1]], grad[bounds[b] : bounds[b + 1]]
            results[:, k] = transport(x, y, a == b, stopping, weight, grad_x, grad_y, room)


@serial
def _one_of(clouds: Cloud, bounds: Array, k: int) -> Cloud:
    rows = slice(bounds[k], bounds[k + 1])
    return Cloud(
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
            for i in range(max(first, 0), min(first + 16, count)):
                transposed[j, i] = out[i, j]

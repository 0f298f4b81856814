"""Inner loops of `kernels.standardize`: out = (points - mean) · factor(variance)."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..memory import empty_array
from ..reference import TINY
from .runtime import Array, array, inner, parallel, serial, threads
from .simd import LANES, load, splat, store


def standardize(points: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    """The standardised points and their columns' variances before."""
    sets, count, width = points.shape
    out, variance = empty_array(sets, count, width), empty_array(sets, 1, width)
    threads()
    _standardize_each(array(points), out, variance, floor)
    return torch.from_numpy(out), torch.from_numpy(variance)


def standardize_backward(grad: Tensor, out: Tensor, variance: Tensor, floor: float) -> Tensor:
    result = empty_array(*out.shape)
    threads()
    _standardize_each_backward(array(grad), array(out), array(variance), result, floor)
    return torch.from_numpy(result)


@parallel
def _standardize_each(points: Array, out: Array, variance: Array, floor: float) -> None:
    for k in prange(len(points)):
        _standardize(points[k], out[k], variance[k], floor)


@parallel
def _standardize_each_backward(
    grad: Array, out: Array, variance: Array, result: Array, floor: float
) -> None:
    for k in prange(len(grad)):
        _standardize_backward(grad[k], out[k], variance[k], result[k], floor)


@inner
def _factors(variance: Array, floor: float, factor: Array) -> tuple[float, float]:
    """Fill `factor`; return the padding, and the variance left by dividing column by column."""
    padding, left = TINY, TINY
    for value in variance[0]:
        padding += floor * value / variance.size
    for value in variance[0]:
        left += value / (value + padding)
    for j in range(variance.size):
        factor[0, j] = 1 / np.sqrt((variance[0, j] + padding) * left)
    return padding, left


@serial
def _standardize(points: Array, out: Array, variance: Array, floor: float) -> None:
    count, width = points.shape
    for j in range(0, width, LANES):
        # Measured from the first point, a constant column has exactly no variance.
        origin, mean, squares = load(points, 0, j), splat(0), splat(0)
        for i in range(count):
            mean = mean + (load(points, i, j) - origin)
        mean = origin + mean * splat(1 / count)
        for i in range(count):
            centered = load(points, i, j) - mean
            squares = squares + centered * centered
            store(out, i, j, centered)
        store(variance, 0, j, squares * splat(1 / count))
    factor = np.empty_like(variance)
    _factors(variance, floor, factor)
    for i in range(count):
        for j in range(0, width, LANES):
            store(out, i, j, load(out, i, j) * load(factor, 0, j))


@serial
def _standardize_backward(
    grad: Array, out: Array, variance: Array, result: Array, floor: float
) -> None:
    count, width = grad.shape
    mean, along, factor = np.empty_like(variance), np.empty_like(variance), np.empty_like(variance)
    padding, left = _factors(variance, floor, factor)
    for j in range(0, width, LANES):
        sums, products = splat(0), splat(0)
        for i in range(count):
            sums = sums + load(grad, i, j)
            products = products + load(grad, i, j) * load(out, i, j)
        store(mean, 0, j, sums * splat(1 / count))
        store(along, 0, j, products)
    # The chain rule through `_factors`: the loss has slope `along` in each log(factor).
    by_left, by_padding = 0.0, 0.0
    for j in range(width):
        by_left -= along[0, j] / (2 * left)
    for j in range(width):
        padded = variance[0, j] + padding
        by_padding -= along[0, j] / (2 * padded) + by_left * variance[0, j] / padded**2
    for j in range(width):
        padded = variance[0, j] + padding
        by_variance = by_left * padding / padded**2 - along[0, j] / (2 * padded)
        along[0, j] = 2 * (by_variance + by_padding * floor / width) / (count * factor[0, j])
    for i in range(count):
        for j in range(0, width, LANES):
            direct = (load(grad, i, j) - load(mean, 0, j)) * load(factor, 0, j)
            store(result, i, j, direct + load(out, i, j) * load(along, 0, j))

"""Inner loops of `kernels.normalize`."""

import numpy as np
import torch
from torch import Tensor

from ..memory import empty_array
from .runtime import Array, array, serial
from .simd import LANES, dot, load, splat, store


def normalize(weight: Tensor, right: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """W ÷ σ, the left singular vector, and σ times the right one."""
    width, hidden = weight.shape
    out, left, image = empty_array(width, hidden), empty_array(width), np.zeros(hidden, np.float32)
    _normalize(array(weight), array(right)[None], left, image[None], out)
    return torch.from_numpy(out), torch.from_numpy(left), torch.from_numpy(image)


def normalize_backward(grad: Tensor, out: Tensor, left: Tensor, image: Tensor) -> Tensor:
    result = empty_array(*out.shape)
    _normalize_backward(array(grad), array(out), array(left), array(image)[None], result)
    return torch.from_numpy(result)


@serial
def _normalize(weight: Array, right: Array, left: Array, image: Array, out: Array) -> None:
    length = 1e-24
    for i in range(len(weight)):
        left[i] = dot(weight, i, right, 0)
        length += left[i] ** 2
    for i in range(len(weight)):
        left[i] /= np.sqrt(length)
        for j in range(0, weight.shape[1], LANES):
            store(image, 0, j, load(image, 0, j) + splat(left[i]) * load(weight, i, j))
    inverse = splat(1 / np.sqrt(dot(image, 0, image, 0)))
    for j in range(0, weight.shape[1], LANES):
        store(right, 0, j, load(image, 0, j) * inverse)
        for i in range(len(weight)):
            store(out, i, j, load(weight, i, j) * inverse)


@serial
def _normalize_backward(grad: Array, out: Array, left: Array, image: Array, result: Array) -> None:
    """(G - <G, W/σ> · left · rightᵀ) ÷ σ."""
    along = 0.0
    for i in range(len(grad)):
        along += dot(grad, i, out, i)
    inverse = 1 / np.sqrt(dot(image, 0, image, 0))
    for i in range(len(grad)):
        for j in range(0, grad.shape[1], LANES):
            through = splat(along * left[i] * inverse) * load(image, 0, j)
            store(result, i, j, (load(grad, i, j) - through) * splat(inverse))

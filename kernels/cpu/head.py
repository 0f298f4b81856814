"""Inner loops of `kernels.head`. They take the weight transposed, so that a class is a row."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..memory import empty
from .runtime import Array, array, inner, parallel, rows_of, threads
from .simd import LANES, dot, load, splat, store


def head(
    embedding: Tensor, weight: Tensor, bias: Tensor, gain: float, labels: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, the loss, and the loss's slope in each logit."""
    (views, seeds, members), (hidden, classes) = weights.shape, weight.shape
    logits, slopes = np.empty((2, views, seeds, members, classes), np.float32)
    loss = _head(
        array(embedding).reshape(-1, hidden),
        _by_class(weight, gain),
        array(bias),
        array(labels, np.int64),
        array(weights).reshape(-1, members),
        logits.reshape(-1, members, classes),
        slopes.reshape(-1, members, classes),
        threads(),
    )
    loss = np.array(loss, np.float32)
    return torch.from_numpy(logits), torch.from_numpy(loss), torch.from_numpy(slopes)


def head_backward(
    grad: Tensor, embedding: Tensor, weight: Tensor, gain: float
) -> tuple[Tensor, Tensor, Tensor]:
    """From the logits' gradient to those of the embedding, the weight and the bias."""
    (members, classes), hidden = grad.shape[2:], len(weight)
    grad_embedding = empty(*embedding.shape)
    sums = np.zeros((threads(), classes, hidden + 1), np.float32)
    _head_backward(
        array(grad).reshape(-1, members, classes),
        array(embedding).reshape(-1, hidden),
        _by_class(weight, gain),
        array(grad_embedding).reshape(-1, hidden),
        sums,
    )
    both = sums.sum(0).T
    return grad_embedding, torch.from_numpy(gain * both[:hidden]), torch.from_numpy(both[hidden])


def _by_class(weight: Tensor, gain: float) -> Array:
    return np.multiply(array(weight).T, np.float32(gain), order="C")


@inner
def _units(member: int, members: int, hidden: int) -> tuple[int, int]:
    """Where a member's units start and stop."""
    return -(-member * hidden // members), -(-(member + 1) * hidden // members)


@inner
def _cross_entropy(logits: Array, label: int, weight: np.float32, slopes: Array) -> float:
    """One row's weighted loss. Its slope in each logit goes to `slopes`."""
    peak, mass = logits[0], np.float32(0)
    for logit in logits:
        peak = max(peak, logit)
    for c, logit in enumerate(logits):
        slopes[c] = np.exp(logit - peak)
        mass += slopes[c]
    for c in range(len(logits)):
        slopes[c] = weight * (slopes[c] / mass - np.float32(c == label))
    return weight * (np.log(mass) + peak - logits[label])


@parallel
def _head(
    embedding: Array,
    by_class: Array,
    bias: Array,
    labels: Array,
    weights: Array,
    logits: Array,
    slopes: Array,
    parts: int,
) -> float:
    (count, members, classes), losses = logits.shape, np.empty(parts)
    for part in prange(parts):
        (first, last), loss = rows_of(part, parts, count), 0.0
        for member in range(members):
            start, stop = _units(member, members, embedding.shape[1])
            own, rows = embedding[:, start:stop], by_class[:, start:stop]
            for i in range(first, last):
                for c in range(classes):
                    logits[i, member, c] = bias[c] + dot(own, i, rows, c)
                label = labels[i % len(labels)]
                weight = weights[i, member] if label >= 0 else np.float32(0)
                loss += _cross_entropy(logits[i, member], max(label, 0), weight, slopes[i, member])
        losses[part] = loss
    loss_sum = 0.0
    for each in losses:
        loss_sum += each
    return loss_sum


@parallel
def _head_backward(
    grad: Array, embedding: Array, by_class: Array, grad_embedding: Array, sums: Array
) -> None:
    """`sums` gets each thread's part of the weight's gradient, with the bias's as a last column."""
    (count, members, classes), hidden, parts = grad.shape, embedding.shape[1], len(sums)
    for part in prange(parts):
        first, last = rows_of(part, parts, count)
        for member in range(members):
            start, stop = _units(member, members, hidden)
            own, rows = embedding[:, start:stop], by_class[:, start:stop]
            out, own_sums = grad_embedding[:, start:stop], sums[part][:, start:stop]
            for i in range(first, last):
                for j in range(0, stop - start, LANES):
                    units, back = load(own, i, j), splat(0)
                    for c in range(classes):
                        slope = splat(grad[i, member, c])
                        back = back + slope * load(rows, c, j)
                        store(own_sums, c, j, load(own_sums, c, j) + slope * units)
                    store(out, i, j, back)
                for c in range(classes):
                    sums[part, c, hidden] += grad[i, member, c]

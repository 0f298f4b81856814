"""Platt scaling, for any number of classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PRIOR_NODES = 2.0  # how strongly a handful of labels is held to the network's own scale
#: The weight of -log(slope). By chance a few held-out labels may disagree with a useful network,
#: and the best fit would then give everyone one score.
_BARRIER = 1.0


def log_softmax(logits: NDArray[Any]) -> NDArray[Any]:
    """Over `(classes, nodes)`: NumPy is slow along a short last axis."""
    shifted = logits - logits.max(0)
    return shifted - np.log(np.exp(shifted).sum(0))


def calibrate(
    logits: NDArray[Any], labels: NDArray[Any], priors: NDArray[Any]
) -> tuple[float, NDArray[Any]]:
    """A positive slope and intercepts that make `(classes, nodes)` logits fit, by Newton's method.

    The starting point, and the answer where labels are few, undoes the loss's class weighting.
    """
    logits = logits - logits.mean(0)
    truth = labels == np.arange(len(priors))[:, None]
    start = np.concatenate([[1.0], np.log(priors)])
    # Normalised networks have small logits, whose slope must be free to grow.
    pull = np.full(len(start), _PRIOR_NODES)
    pull[0] *= min(logits.var(1).sum() + 1e-9, 1)

    def loss(point: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        logs = log_softmax(point[0] * logits + point[1:, None])
        prior = pull @ (point - start) ** 2 / 2 - _BARRIER * np.log(point[0])
        return prior - np.vdot(logs, truth), np.exp(logs)

    point, (value, p) = start, loss(start)
    for _ in range(30):
        apart = logits - (p * logits).sum(0)
        gradient = np.concatenate([[np.vdot(p - truth, logits)], (p - truth).sum(1)])
        hessian = np.diag(pull + np.concatenate([[np.vdot(p * apart, apart)], p.sum(1)]))
        hessian[0, 1:] = hessian[1:, 0] = (p * apart).sum(1)
        hessian[1:, 1:] -= np.einsum("in,jn->ij", p, p)
        hessian[0, 0] += _BARRIER / point[0] ** 2
        gradient += pull * (point - start)
        gradient[0] -= _BARRIER / point[0]
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-6 * len(labels):
            break
        while step[0] > 0.9 * point[0] or (trial := loss(point - step))[0] > value + 1e-9:
            step /= 2
        point, (value, p) = point - step, trial
    return float(point[0]), point[1:]

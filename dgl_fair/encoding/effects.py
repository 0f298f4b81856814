"""A column's own effect on the label, as an input: for spikes, steps and very many categories.

Each effect is fitted to what a linear model of all the inputs gets wrong, by Newton steps on its
log-odds. So a column whose effect is linear has none, and adds no input.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from ..graph.schema import FEWEST_PEOPLE
from ..kernels.cpu.runtime import cached

Array = NDArray[Any]
#: From each bin's summed residuals, curvatures and nodes to each bin's effect.
Smoother = Callable[[Array, Array, Array], Array]

_MOST_BINS = 255
#: An interval of bins is fitted while its χ² passes this, which chance does once in fifty scans.
_SIGNIFICANT = 16.0
_MOST_INTERVALS, _LEARNING_RATE = 100, 0.5
_RIDGE = 1.0  # keeps the effect of a few sure nodes finite
#: An effect earns an input if, on held-out nodes, it has this χ² and saves this many nats a node.
_HELD_OUT_SIGNIFICANT, _LEAST_GAIN = 9.0, 1e-3


class Residuals(NamedTuple):
    """What a linear model leaves of one class, for each labelled node."""

    errors: Array  #: whether the node has the class, less its predicted probability p
    curvatures: Array  #: p · (1 - p)
    folds: Array


class Effect(NamedTuple):
    by_bin: Array
    held_out: Array  #: for each node, its bin's effect as fitted without the node's fold
    gain: float  #: nats a node, on held-out nodes


def linear_residuals(inputs: Array, members: Array, folds: Array) -> Residuals:
    """Fit a ridge logistic regression of boolean `members` on `(nodes, width)` scaled inputs."""
    count, width = inputs.shape
    # With few nodes for each input, an unshrunk fit would leave no residuals.
    ridge = max(width, 10) / 10

    def logits(point: Array) -> Array:
        return inputs @ point[1:].astype(np.float32) + point[0]

    def loss(point: Array) -> tuple[float, Array]:
        z = logits(point)
        errors = _sigmoid(z) - members
        value = (np.logaddexp(0, z) - z * members).sum() + ridge * point[1:] @ point[1:] / 2
        gradient = np.append(errors.sum(), errors.astype(np.float32) @ inputs + ridge * point[1:])
        return value / count, gradient / count

    stopping = {"maxiter": 40, "ftol": 1e-5}
    best = minimize(loss, np.zeros(width + 1), jac=True, method="L-BFGS-B", options=stopping)
    p = _sigmoid(logits(best.x))
    return Residuals(members - p, p * (1 - p), folds)


def _sigmoid(z: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(z / 2)


def fit_effect(bins: Array, num_bins: int, residuals: Residuals, smooth: Smoother) -> Effect | None:
    """Each bin's effect, or `None` where it would not earn its place among the inputs."""
    num_folds = int(residuals.folds.max()) + 1
    cells = residuals.folds.astype(np.int64) * num_bins + bins
    sums = np.stack(
        [
            np.bincount(cells, weights, num_folds * num_bins).reshape(num_folds, num_bins)
            for weights in (residuals.errors, residuals.curvatures, None)
        ]
    )
    totals = sums.sum(1)
    by_bin = smooth(*totals)
    if not by_bin.any():
        return None
    without_fold = np.stack([smooth(*(totals - sums[:, fold])) for fold in range(num_folds)])
    held_out = without_fold.ravel()[cells]
    agreement = max((residuals.errors * held_out).sum(), 0)
    chi_square = agreement**2 / ((residuals.curvatures * held_out**2).sum() + 1e-12)
    gain = chi_square / 2 / len(bins)
    earned = chi_square > _HELD_OUT_SIGNIFICANT and gain > _LEAST_GAIN
    return Effect(by_bin, held_out, gain) if earned else None


def bin_edges(values: Array) -> Array:
    """Edges between up to about 255 bins. A value that many nodes share has a bin of its own.

    An edge lies halfway between two bins' means, so it rests on ten people or more.
    """
    distinct, counts = np.unique(values, return_counts=True)
    size = max(np.minimum(counts, len(values) / _MOST_BINS).sum() / _MOST_BINS, FEWEST_PEOPLE)
    starts = _bin_starts(counts, size, FEWEST_PEOPLE)
    means = np.add.reduceat(distinct * counts, starts) / np.add.reduceat(counts, starts)
    return ((means[1:] + means[:-1]) / 2).astype(np.float32)


@partial(cached, nogil=True)
def _bin_starts(counts: Array, size: float, fewest: int) -> Array:
    starts, num_bins, filled, left = np.zeros(len(counts), np.int64), 1, 0, counts.sum()
    for place, count in enumerate(counts):
        if (filled >= size or (count >= size and filled >= fewest)) and left >= fewest:
            starts[num_bins], num_bins, filled = place, num_bins + 1, 0
        filled, left = filled + count, left - count
    return starts[:num_bins]


@partial(cached, nogil=True)
def boost_intervals(errors: Array, curvatures: Array, counts: Array) -> Array:
    """For ordered bins: boosted trees of one column, each of which shifts one interval of bins."""
    effect = np.zeros(len(errors))
    for _ in range(_MOST_INTERVALS):
        best, step, first, last = _SIGNIFICANT, 0.0, 0, 0
        left = errors - curvatures * effect
        for start in range(len(errors)):
            error, curvature, count = 0.0, _RIDGE, 0.0
            for stop in range(start, len(errors)):
                error, curvature = error + left[stop], curvature + curvatures[stop]
                count += counts[stop]
                if error * error > best * curvature and count >= FEWEST_PEOPLE:
                    best, step, first, last = error**2 / curvature, error / curvature, start, stop
        if step == 0:
            break
        effect[first : last + 1] += _LEARNING_RATE * step
    return effect


def shrink_categories(errors: Array, curvatures: Array, counts: Array) -> Array:
    """For unordered bins, of which the last is "any other": each one's empirical-Bayes effect."""
    errors, curvatures = errors[:-1], curvatures[:-1]
    # An error's square is about curvature + variance · curvature². Capping the weight of the large
    # categories, which have inputs of their own, lets the many small ones decide.
    weights = 1 / (1 + curvatures) ** 2
    variance = (weights * (errors**2 - curvatures)).sum() / ((weights * curvatures**2).sum() + 1e-9)
    variance = max(variance, 0)
    return np.append(variance * errors / (1 + variance * curvatures), 0)

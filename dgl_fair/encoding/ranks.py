"""Numbers that no outlier, missing-value code or heavy tail can erase.

A column that is roughly bell-shaped or flat stays linear, and is only clipped. Any other is
replaced by the normal score of its rank in training, through a piecewise-linear curve.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from ..graph.schema import FEWEST_PEOPLE

Array = NDArray[Any]

#: A linear input is clipped at this many standard deviations from its mean.
CLIP = 4.0
#: A column stays linear if it correlates this well with its normal scores. A flat one has 0.977.
_LINEAR_ENOUGH = 0.95
#: Nor may any value lie further out than this many standard deviations.
_OUTLIER = 8.0
_KNOT_QUANTILES = ndtr(np.linspace(-3.5, 3.5, 57))


def needs_curve(ordered: Array) -> NDArray[np.bool_]:
    """Which rows of `(inputs, nodes)` sorted values would lose information by plain scaling."""
    count = ordered.shape[1]
    if count < 4 * FEWEST_PEOPLE:
        return np.zeros(len(ordered), np.bool_)
    scores = ndtri((np.arange(count) + 0.5) / count)
    scores /= np.linalg.norm(scores)
    needed = np.zeros(len(ordered), np.bool_)
    for place, row in enumerate(ordered):
        centered = row - row.mean(dtype=np.float64)
        length = np.sqrt(np.einsum("n,n", centered, centered))
        skewed = np.einsum("n,n", centered, scores) < _LINEAR_ENOUGH * length
        needed[place] = skewed or max(-centered[0], centered[-1]) > _OUTLIER * length / count**0.5
    return needed


def fit_curve(ordered: Array) -> dict[str, list[float]]:
    """The `knots` of one sorted column, and the normal `scores` of their ranks.

    Each knot is a mean of five neighbouring values, and the most extreme values are in none, so the
    curve tells nothing about one person.
    """
    count, window = len(ordered), np.arange(FEWEST_PEOPLE)
    starts = np.round(_KNOT_QUANTILES * count - FEWEST_PEOPLE / 2).astype(int)
    starts = starts.clip(FEWEST_PEOPLE - 1, count - 2 * FEWEST_PEOPLE + 1)
    means = ordered[starts[:, None] + window].mean(1, dtype=np.float64)
    knots = np.unique(means.astype(np.float32))
    middle_ranks = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")) / 2
    return {"knots": knots.tolist(), "scores": ndtri(middle_ranks / count).round(4).tolist()}


def apply_curve(curve: dict[str, Any], values: Array) -> Array:
    """Normal scores. Beyond its ends the curve is flat."""
    return np.interp(values, curve["knots"], curve["scores"])

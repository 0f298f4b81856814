"""Accuracy and fairness, overall and by group, with bootstrap intervals.

Every figure but AUROC is a function of one table of counts, by group, label and prediction.
Resampling nodes is the same as drawing that table from a multinomial, so the cost of the
intervals does not grow with the graph. What is undefined is NaN.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..objectives.criteria import conditions

Array = NDArray[Any]
DRAWS = 1000
_BINS = 512  # of the scores, for resampling AUROC


def tally(
    *, labels: Array, predictions: Array, groups: Array, num_classes: int, num_groups: int
) -> Array:
    """`(groups + 1, classes + 1, classes)` counts. Unknown groups and labels come last."""
    shape = (num_groups + 1, num_classes + 1, num_classes)
    cells = np.ravel_multi_index((groups, labels, predictions), shape, mode="wrap")
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)


def resample(counts: Array, random: np.random.Generator) -> Array:
    """`(draws, *counts.shape)` bootstrap tables; fewer draws where the table is very large."""
    draws = min(DRAWS, max(20_000_000 // counts.size, 30))
    drawn = random.multinomial(counts.sum(), counts.ravel() / counts.sum(), draws)
    return drawn.reshape(draws, *counts.shape)


def interval(draws: Array) -> list[float]:
    """The middle 95% of the draws that are defined."""
    defined = draws[~np.isnan(draws)]
    return np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else [np.nan, np.nan]


def share(part: Array, whole: Array) -> Array:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.true_divide(part, whole)


def _classes(values: Array) -> Array:
    """Of two classes only the positive one is reported."""
    return values[..., 1:] if values.shape[-1] == 2 else values


def _mean(values: Array) -> Array:
    return share(np.nansum(values, -1), (~np.isnan(values)).sum(-1))


def accuracy_figures(counts: Array) -> dict[str, Array]:
    """From `(..., classes + 1, classes)` counts. With more than two classes, F1 is their mean."""
    known = counts[..., :-1, :]
    right, have, given = np.diagonal(known, axis1=-2, axis2=-1), known.sum(-1), known.sum(-2)
    recalls = share(right, have)
    rates = share(counts.sum(-2), counts.sum((-2, -1))[..., None])
    binary = counts.shape[-1] == 2
    undefined = np.full(right.shape[:-1], np.nan)
    return {
        "accuracy": share(right.sum(-1), have.sum(-1)),
        "balanced_accuracy": np.where((have > 0).sum(-1) > 1, _mean(recalls), np.nan),
        "f1": _mean(_classes(share(2 * right, have + given))),
        "positive_rate": rates[..., 1] if binary else undefined,
        "true_positive_rate": recalls[..., 1] if binary else undefined,
        "false_positive_rate": 1 - recalls[..., 0] if binary else undefined,
    }


def compared(counts: Array, criterion: str) -> tuple[Array, Array]:
    """The numerators and denominators of a criterion's rates: `(..., groups, conditions)`."""
    known_groups = counts[..., :-1, :, :]
    classes, counted = (part.numpy() for part in conditions(criterion, counts.shape[-1]))
    hits = (known_groups[..., classes] * counted).sum(-2)
    return hits, known_groups.sum(-1) @ counted


def gap_and_ratio(counts: Array, criterion: str) -> tuple[Array, Array]:
    """The widest difference between two groups' rates, and the lowest ratio."""
    rates = share(*compared(counts, criterion))
    if rates.shape[-2] < 2:
        return np.full(counts.shape[:-3], np.nan), np.full(counts.shape[:-3], np.nan)
    low, high = rates.min(-2), rates.max(-2)
    return (high - low).max(-1), share(low, high).min(-1)


def figures(counts: Array) -> dict[str, Array]:
    """The overall figures of `(..., groups + 1, classes + 1, classes)` counts."""
    parity, ratio = gap_and_ratio(counts, "parity")
    return accuracy_figures(counts.sum(-3)) | {
        "parity_gap": parity,
        "selection_ratio": ratio,
        "opportunity_gap": gap_and_ratio(counts, "opportunity")[0],
        "odds_gap": gap_and_ratio(counts, "odds")[0],
    }


def auroc(*, labels: Array, scores: Array) -> float:
    """For `(nodes, classes)` scores; of over two classes, the mean of each against the rest."""
    from sklearn.metrics import roc_auc_score

    values = [roc_auc_score(has, own) for has, own in _one_against_rest(labels, scores)]
    return float(np.mean(values)) if values else np.nan


def auroc_interval(*, labels: Array, scores: Array, random: np.random.Generator) -> list[float]:
    """By resampling a table of counts by score rank, in which close scores count as ties."""
    draws = []
    for has, own in _one_against_rest(labels, scores):
        edges = np.quantile(
            own[:: max(len(own) // 50_000, 1)], np.linspace(0, 1, min(len(own), _BINS))
        )
        bins = np.searchsorted(edges, own)
        table = np.stack(
            [np.bincount(bins[side], minlength=len(edges) + 1) for side in (~has, has)]
        )
        negative, positive = resample(table, random).transpose(1, 0, 2)
        wins = (positive * (negative.cumsum(1) - negative / 2)).sum(1)
        draws.append(share(wins, positive.sum(1) * negative.sum(1)))
    # The classes share their nodes, so their errors are taken to move together.
    return np.mean([interval(one) for one in draws], 0).tolist() if draws else [np.nan, np.nan]


def _one_against_rest(labels: Array, scores: Array) -> list[tuple[Array, Array]]:
    known = labels >= 0
    pairs = [(labels[known] == c, scores[known, c]) for c in _classes(np.arange(scores.shape[1]))]
    return [(has, own) for has, own in pairs if has.any() and not has.all()]


def calibration(*, labels: Array, scores: Array) -> dict[str, Any]:
    """Scores against outcomes in tenths of the nodes, and their mean absolute difference."""
    labels, scores = labels[labels >= 0], scores[labels >= 0]
    if not len(labels):
        return {"error": np.nan, "scores": [], "outcomes": []}
    binary = scores.shape[1] == 2
    score, outcome = (
        (scores[:, 1], labels == 1) if binary else (scores.max(1), labels == scores.argmax(1))
    )
    bins = np.array_split(np.argsort(score), min(10, len(score)))
    said, seen = (np.array([values[rows].mean() for rows in bins]) for values in (score, outcome))
    return {"error": np.abs(said - seen).mean(), "scores": said.tolist(), "outcomes": seen.tolist()}

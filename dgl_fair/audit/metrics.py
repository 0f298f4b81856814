"""Accuracy and fairness by group, with 95% intervals that allow for linked nodes.

Each figure is written as the mean of one term for each node: the figure plus the node's influence
on it. `decision.uncertainty` then gives its interval as it does a rate's. What is undefined is NaN.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..decision import uncertainty
from ..decision.uncertainty import GroupRates, effective_size, over
from ..graph.schema import FEWEST_PEOPLE

Array = NDArray[Any]
_PEOPLE_PER_BIN = 50  # with fewer, chance alone puts a calibration curve several points off


class Outcomes(NamedTuple):
    """What was said of some people, and what is known of them."""

    scores: Array  #: `(nodes, classes)`
    predictions: Array
    labels: Array  #: negative where unknown
    groups: Array  #: negative for a node that counts in no group
    num_groups: int
    #: As `graph.communities.clusters` gives them. `None` takes the nodes as independent.
    clusters: Array | None = None
    sample_weights: Array | None = None  #: above zero; `None` counts everyone alike

    @property
    def weights(self) -> Array:
        """How much each node counts."""
        return np.ones(len(self.labels)) if self.sample_weights is None else self.sample_weights

    @property
    def num_classes(self) -> int:
        return self.scores.shape[1]

    def take(self, rows: Array) -> "Outcomes":
        """The outcomes of some rows, given as a mask or as places."""
        return Outcomes._make(part[rows] if isinstance(part, np.ndarray) else part for part in self)

    def rates(self, criterion: str) -> GroupRates:
        """The rates that a criterion compares."""
        return uncertainty.criterion_rates(
            criterion,
            labels=self.labels,
            predictions=self.predictions,
            groups=self.groups,
            clusters=self.clusters,
            num_classes=self.num_classes,
            num_groups=self.num_groups,
            weights=self.sample_weights,
        )


class Figure(NamedTuple):
    """A value with its 95% interval."""

    value: float
    interval: tuple[float, float]


def accuracy_figures(outcomes: Outcomes) -> list[dict[str, Figure]]:
    """Each group's figures, by name. Of more than two classes, AUROC and F1 are their means."""
    labels, predictions = outcomes.labels, outcomes.predictions
    terms = {name: np.full(len(labels), np.nan) for name in _LABEL_TERMS}
    for group in range(outcomes.num_groups):
        rows = np.flatnonzero((outcomes.groups == group) & (labels >= 0))
        if len(rows):
            members = outcomes.take(rows)
            for name, find in _LABEL_TERMS.items():
                terms[name][rows] = find(members)
    positive = predictions == 1 if outcomes.num_classes == 2 else np.full(len(labels), np.nan)
    terms |= {
        "positive_rate": positive,
        "true_positive_rate": np.where(labels == 1, positive, np.nan),
        "false_positive_rate": np.where(labels == 0, positive, np.nan),
    }
    names = list(terms)
    table = np.stack([terms.pop(name) for name in names]).T
    table[undefined := np.isnan(table)] = 0
    found = uncertainty.group_rates(
        outcomes=table,
        counted=~undefined,
        groups=outcomes.groups,
        clusters=outcomes.clusters,
        num_groups=outcomes.num_groups,
        weights=outcomes.sample_weights,
    )
    return [
        dict(zip(names, map(Figure, rates.clip(0, 1), map(tuple, intervals)), strict=True))
        for rates, intervals in zip(found.rates, uncertainty.rate_intervals(*found), strict=True)
    ]


def gap(rates: GroupRates) -> Figure:
    """The widest difference between two groups' rates."""
    return Figure(uncertainty.widest_gap(rates.rates), uncertainty.gap_interval(*rates))


def ratio(rates: GroupRates) -> Figure:
    """The lowest ratio of two groups' rates."""
    return Figure(uncertainty.lowest_ratio(rates.rates), uncertainty.ratio_interval(*rates))


def auroc(*, labels: Array, scores: Array, weights: Array | None = None) -> float:
    """For `(nodes, classes)` scores; of over two classes, the mean of each against the rest."""
    weights = np.ones(len(labels)) if weights is None else weights
    known = (labels >= 0) & (weights > 0)
    if not known.any():
        return np.nan
    terms = _auroc_terms(labels[known], scores[known], weights[known])
    return float(np.average(terms, weights=weights[known]))


def quantile(values: Array, fractions: Any, weights: Array | None) -> Any:
    """NumPy's quantiles, as if each value were repeated by its weight over the lowest above 0."""
    if weights is None:
        return np.quantile(values, fractions)
    order = np.argsort(values)
    ends = (weights[order] / weights[weights > 0].min()).cumsum()
    below, between = np.divmod(np.multiply(fractions, ends[-1] - 1), 1)
    low, high = (
        values[order[ends.searchsorted(place.clip(max=ends[-1] - 1), "right")]]
        for place in (below, below + 1)
    )
    return low + between * (high - low)


def calibration(outcomes: Outcomes) -> dict[str, Any]:
    """Mean `scores` against `outcomes` in up to ten bins of equal size.

    `error` is their mean absolute difference, and `bias` how much too high the scores are on the
    whole. Of more than two classes, a score is that of the likeliest.
    """
    known = outcomes.take(outcomes.labels >= 0)
    scores, labels = known.scores, known.labels
    if len(labels) < FEWEST_PEOPLE or scores.min() < 0 or scores.max() > 1:
        return {"error": np.nan, "bias": np.nan, "scores": [], "outcomes": []}
    binary = outcomes.num_classes == 2
    score = scores[:, 1] if binary else scores.max(1)
    came_true = labels == (1 if binary else scores.argmax(1))
    # A table that is sorted by label would otherwise sort tied scores by label too.
    shuffled = np.random.default_rng(0).permutation(len(score))
    order = shuffled[np.argsort(score[shuffled])]
    weights = known.weights[order] / known.weights.min()
    count = int(np.clip(effective_size(weights.sum(), weights @ weights) // _PEOPLE_PER_BIN, 1, 10))
    said, seen = (_bin_means(part[order], weights, count) for part in (score, came_true))
    return {
        "error": np.abs(said - seen).mean(),
        "bias": np.average(score - came_true, weights=known.weights),
        "scores": said,
        "outcomes": seen,
    }


def _bin_means(values: Array, weights: Array, count: int) -> Array:
    """The means of `count` runs of equal weight, to within 1. A node may be shared by two runs."""
    size, left_over = divmod(weights.sum(), count)
    edges = np.arange(count + 1) * size + np.minimum(np.arange(count + 1), left_over)
    so_far, sums = (np.append(0, part.cumsum()) for part in (weights, weights * values))
    return np.diff(np.interp(edges, so_far, sums)) / np.diff(edges)


def _reported_classes(num_classes: int) -> Array:
    """Of two classes only the positive one is reported."""
    return np.arange(1 if num_classes == 2 else 0, num_classes)


def _auroc_terms(labels: Array, scores: Array, weights: Array) -> Array:
    """By DeLong's placements: how much of the other side each node is rightly ranked against."""
    sizes = np.bincount(labels, minlength=scores.shape[1])
    enough = np.minimum(sizes, len(labels) - sizes) >= FEWEST_PEOPLE
    classes = [c for c in _reported_classes(scores.shape[1]) if enough[c]]
    terms = np.full(len(labels), 0.0 if classes else np.nan)
    for own in classes:
        member, rank = labels == own, np.unique(scores[:, own], return_inverse=True)[1]
        sides = weights * member, weights * ~member
        members, others = (np.bincount(rank, side) / side.sum() for side in sides)
        beaten, beating = (side.cumsum() - side / 2 for side in (others, members))
        placement = np.where(member, beaten[rank], 1 - beating[rank])
        area = members @ beaten
        rarity = weights.sum() / np.where(member, sides[0].sum(), sides[1].sum())
        terms += (area + rarity * (placement - area)) / len(classes)
    return terms


def _balanced_accuracy_terms(people: Outcomes) -> Array:
    labels, right, weights = people.labels, people.labels == people.predictions, people.weights
    sizes = np.bincount(labels, weights)
    recalls, classes = over(np.bincount(labels, right * weights), sizes), np.count_nonzero(sizes)
    influence = (right - recalls[labels]) * weights.sum() / sizes[labels]
    return (recalls.sum() + influence) / classes if classes > 1 else np.full(len(labels), np.nan)


def _f1_terms(people: Outcomes) -> Array:
    labels, predictions, count = people.labels, people.predictions, people.num_classes
    right, weights = labels == predictions, people.weights
    sizes = np.bincount(labels, weights, count) + np.bincount(predictions, weights, count)
    reported = np.isin(np.arange(count), _reported_classes(count)) & (sizes > 0)
    if not reported.any():
        return np.full(len(labels), np.nan)
    factors = over(reported, sizes)
    f1 = 2 * np.bincount(labels, right * weights, count) * factors
    influence = (2 * right - f1[labels]) * factors[labels] - (f1 * factors)[predictions]
    return (f1.sum() + influence * weights.sum()) / reported.sum()


_LABEL_TERMS = {
    "auroc": lambda people: _auroc_terms(people.labels, people.scores, people.weights),
    "accuracy": lambda people: people.labels == people.predictions,
    "balanced_accuracy": _balanced_accuracy_terms,
    "f1": _f1_terms,
}

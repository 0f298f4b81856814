"""How sure the groups' rates are, where linked nodes tend to get the same answer.

Nodes that share a cluster may depend on each other in any way, and others are taken as independent.
A rate without nodes is NaN, and takes no part in a gap or a ratio.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from ..objectives.criteria import conditions

Array = NDArray[Any]

#: Every partition cuts links, and misses the dependence that they carry, so this fraction of what
#: the clusters add to the variance is added again. Where half of all links leave their community,
#: the standard error is a fifth too small without it.
CUT_LINKS = 0.5


class GroupRates(NamedTuple):
    """Each group's rate under each condition, with the uncertainty of those rates."""

    rates: Array  #: `(groups, conditions)`
    #: `(groups, conditions)`: the nodes behind each rate, or with weights their `effective_size`.
    counts: Array
    covariance: Array  #: `(conditions, groups, groups)`


def group_rates(
    *,
    outcomes: Array,
    counted: Array,
    groups: Array,
    clusters: Array | None,
    num_groups: int,
    weights: Array | None = None,
) -> GroupRates:
    """The mean outcome of each group's counted nodes, with a cluster-robust covariance.

    The covariance is the jackknife's that leaves out one cluster at a time, which stays honest
    where a few clusters hold most of a group. Two partitions are combined as in Cameron, Gelbach
    and Miller (2011), and `CUT_LINKS` allows for links between clusters.

    Args:
        outcomes: `(nodes, conditions)`, between 0 and 1.
        counted: `(nodes, conditions)`: whether the node counts under the condition.
        groups: `(nodes,)`. A negative group is unknown, and never counts.
        clusters: `(nodes,)` for one partition, or `(nodes, 2)` as `graph.communities.clusters`
            gives them. `None` gives a covariance of zeros, for the rates alone.
        num_groups: How many groups there are, those without nodes included.
        weights: `(nodes,)`: how much each node counts, in any unit. By default all alike.
    """
    cells = _Cells(groups, clusters, num_groups, weights)
    return _joined([cells.rates(*pair) for pair in zip(outcomes.T, counted.T, strict=True)])


def criterion_rates(
    criterion: str,
    *,
    labels: Array,
    predictions: Array,
    groups: Array,
    clusters: Array | None,
    num_classes: int,
    num_groups: int,
    weights: Array | None = None,
) -> GroupRates:
    """`group_rates` for the conditions of a criterion, from `(nodes,)` labels and predictions.

    A negative label is unknown.
    """
    classes, counted = (part.numpy() for part in conditions(criterion, num_classes))
    cells = _Cells(groups, clusters, num_groups, weights)
    return _joined(
        [
            cells.rates(predictions == chosen, counts[labels])
            for chosen, counts in zip(classes, counted.T, strict=True)
        ]
    )


def effective_size(total: Any, of_squares: Any) -> Array:
    """Kish's number of equal nodes, from the sums of some nodes' weights and of their squares."""
    return over(total**2, of_squares)


def over(top: Any, bottom: Any) -> Array:
    """top ÷ bottom for a bottom of 0 or more, and the top itself where that is 0."""
    return top / np.where(bottom > 0, bottom, 1)


def pair_errors(covariance: Array) -> Array:
    """`(conditions, groups, groups)`: the standard error of group a's rate less group b's."""
    variances = np.diagonal(covariance, axis1=1, axis2=2)
    return np.sqrt((variances[:, :, None] + variances[:, None] - 2 * covariance).clip(min=0))


def widest_gap(rates: Array) -> float:
    """The widest difference between two groups in `(groups, conditions)` rates."""
    low, high = _extremes(rates)
    return float((high - low).max()) if len(low) else math.nan


def lowest_ratio(rates: Array) -> float:
    """The lowest ratio of one group's rate to another's in `(groups, conditions)` rates."""
    low, high = _extremes(rates)
    return float((low[high > 0] / high[high > 0]).min()) if high.any() else math.nan


def rate_intervals(rates: Array, counts: Array, covariance: Array) -> Array:
    """`(groups, conditions, 2)`: each rate's 95% interval, from the fields of a `GroupRates`."""
    below, above, _ = _wilson(rates, counts, covariance, -ndtri(0.025))
    return np.stack([rates - below, rates + above], axis=-1)


def gap_interval(rates: Array, counts: Array, covariance: Array) -> tuple[float, float]:
    """A 95% interval for `widest_gap`, from the fields of a `GroupRates`.

    It covers every pair of groups and every condition at once, by Bonferroni's rule, and unlike a
    bootstrap of an absolute value it can hold zero. For independent nodes it is Newcombe's.
    """
    pairs = _pairs(rates, counts, covariance)
    if pairs is None:
        return math.nan, math.nan
    difference = pairs.first - pairs.second
    low = difference - _combined(pairs.first_below, pairs.second_above, pairs.correlation)
    high = difference + _combined(pairs.first_above, pairs.second_below, pairs.correlation)
    return float(low.max().clip(0, 1)), float(high.max().clip(0, 1))


def ratio_interval(rates: Array, counts: Array, covariance: Array) -> tuple[float, float]:
    """A 95% interval for `lowest_ratio`, from the fields of a `GroupRates`.

    It holds each ratio r for which the interval of rate(a) - r · rate(b) holds zero, as Fieller's.
    """
    pairs = _pairs(rates, counts, covariance)
    if pairs is None or not pairs.first.any():
        return math.nan, math.nan
    low = _lowest_factor(
        pairs.first, pairs.first_below, pairs.second, pairs.second_above, pairs.correlation
    )
    # The highest ratio of a to b is one over the lowest of b to a, and both orders are here.
    return float(min(low.min(), 1)), float(1 / max(low.max(), 1))


class _Partition(NamedTuple):
    nodes: Array | slice  #: those that it divides
    cells: Array  #: each is cluster · groups + group
    cell_of_node: Array


class _Cells:
    """The nodes of known group, gathered by group and by their cluster in both partitions."""

    def __init__(
        self, groups: Array, clusters: Array | None, num_groups: int, weights: Array | None
    ) -> None:
        self.known, self.num_groups = np.flatnonzero(groups >= 0), num_groups
        self.groups = groups[self.known]
        self.weights = 1.0 if weights is None else weights[self.known]
        self.partitions: list[_Partition] = []
        if clusters is None:
            return
        first, *others = np.atleast_2d(clusters[self.known].T)
        self.partitions.append(self._partition(first, slice(None)))
        for second in others:
            # Only its difference from the intersection counts, to which a lone node adds nothing.
            nodes = np.flatnonzero(np.bincount(second)[second] > 1)
            both = first[nodes].astype(np.int64) * (second.max(initial=0) + 1) + second[nodes]
            for own in (second[nodes], np.unique(both, return_inverse=True)[1]):
                self.partitions.append(self._partition(own, nodes))

    def _partition(self, clusters: Array, nodes: Array | slice) -> _Partition:
        cells = clusters.astype(np.int64) * self.num_groups + self.groups[nodes]
        return _Partition(nodes, *np.unique(cells, return_inverse=True))

    def rates(self, outcomes: Array, counted: Array) -> tuple[Array, Array, Array]:
        """The groups' rates, counts and covariance under one condition."""
        outcomes, counted = outcomes[self.known], counted[self.known] * self.weights
        totals = np.bincount(self.groups, counted, self.num_groups)
        counts = effective_size(totals, np.bincount(self.groups, counted**2, self.num_groups))
        rates = over(np.bincount(self.groups, counted * outcomes, self.num_groups), totals)
        rates_or_nan = np.where(counts > 0, rates, np.nan)
        if not self.partitions:
            return rates_or_nan, counts, np.zeros((self.num_groups, self.num_groups))
        residuals = counted * (outcomes - rates[self.groups])
        covariances, one_node = [], over(totals, counts)
        for nodes, cells, cell_of_node in self.partitions:
            cluster, group = np.divmod(cells, self.num_groups)
            others = totals[group] - np.bincount(cell_of_node, counted[nodes])
            # How far a group's rate moves when a cluster is left out.
            sums = np.bincount(cell_of_node, residuals[nodes])
            moves = over(sums, others.clip(min=one_node[group]))
            shape = (cluster.max(initial=0) + 1, self.num_groups)
            table = sparse.csr_array((moves, (cluster, group)), shape)
            covariances.append((table.T @ table).toarray())
        covariance = covariances[0]
        if len(covariances) > 1:
            covariance += _positive_part(covariances[1] - covariances[2])
        independent = np.bincount(self.groups, residuals**2, self.num_groups)
        independent = np.diag(over(independent, (totals - one_node).clip(min=one_node) ** 2))
        covariance += CUT_LINKS * _positive_part(covariance - independent)
        return rates_or_nan, counts, covariance


def _positive_part(difference: Array) -> Array:
    """A difference of covariances, without the directions in which chance made it negative."""
    values, vectors = np.linalg.eigh(difference)
    return vectors * values.clip(min=0) @ vectors.T


def _joined(each: list[tuple[Array, Array, Array]]) -> GroupRates:
    rates, counts, covariance = (np.stack(part) for part in zip(*each, strict=True))
    return GroupRates(rates.T, counts.T, covariance)


def _extremes(rates: Array) -> tuple[Array, Array]:
    """The lowest and highest rate of each condition under which two groups can be compared."""
    rates = rates[:, (~np.isnan(rates)).sum(0) > 1]
    return np.nanmin(rates, 0, initial=np.inf), np.nanmax(rates, 0, initial=-np.inf)


class _Pairs(NamedTuple):
    """Every ordered pair of groups under every condition: two rates, and how far each may err."""

    first: Array
    first_below: Array
    first_above: Array
    second: Array
    second_below: Array
    second_above: Array
    correlation: Array


def _pairs(rates: Array, counts: Array, covariance: Array) -> _Pairs | None:
    defined = (counts > 0) & ~np.isnan(rates)
    compared = defined.T[:, :, None] & defined.T[:, None] & ~np.eye(len(rates), dtype=bool)
    condition, a, b = np.nonzero(compared)
    if not len(condition):
        return None
    below, above, variances = _wilson(rates, counts, covariance, -ndtri(0.05 / len(condition)))
    correlation = covariance[compared] / np.sqrt(variances[a, condition] * variances[b, condition])
    first, second = ([part[group, condition] for part in (rates, below, above)] for group in (a, b))
    return _Pairs._make([*first, *second, correlation.clip(-1, 1)])


def _wilson(rates: Array, counts: Array, covariance: Array, z: float) -> tuple[Array, Array, Array]:
    """How far each rate may err downward and upward, and the variance that is taken for it.

    This is Wilson's interval, at the number of independent nodes that the rate is worth.
    """
    rates, counts = rates.clip(0, 1), counts.clip(min=1)
    inside = rates.clip(0.5 / counts, 1 - 0.5 / counts)  # a rate of 0 or 1 is not certain
    spread = inside * (1 - inside)
    # Links never make a rate surer than independent nodes would.
    variances = np.maximum(np.diagonal(covariance, axis1=1, axis2=2).T, spread / counts)
    worth = spread / variances
    middle = (rates * worth + z**2 / 2) / (worth + z**2)
    reach = z * np.sqrt(worth * rates * (1 - rates) + z**2 / 4) / (worth + z**2)
    return (
        rates - (middle - reach).clip(0, rates),
        (middle + reach).clip(rates, 1) - rates,
        variances,
    )


def _combined(one: Array, other: Array, correlation: Array) -> Array:
    """How far a difference may err, from how far its two terms may."""
    return np.sqrt((one**2 + other**2 - 2 * correlation * one * other).clip(min=0))


def _lowest_factor(
    top: Array, top_below: Array, bottom: Array, bottom_above: Array, correlation: Array
) -> Array:
    """The lower limit of top / bottom.

    It is the root r of (top - r · bottom)² = `_combined`(top_below, r · bottom_above)², written
    so that it holds where the square's coefficient is zero or negative.
    """
    square = bottom**2 - bottom_above**2
    linear = top * bottom - correlation * top_below * bottom_above
    constant = top**2 - top_below**2
    divisor = linear + np.sqrt((linear**2 - square * constant).clip(min=0))
    return np.divide(constant, divisor, out=np.zeros_like(constant), where=divisor > 0)

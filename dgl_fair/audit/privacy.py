"""Keep every figure from resting on fewer than `FEWEST_PEOPLE` people, by subtraction too.

Blanking a small group's row is not enough, since the total less the other rows gives it back. So
the people or labels that no figure may show are taken out before any figure is computed.
"""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..graph.graph import Graph
from ..graph.schema import FEWEST_PEOPLE
from .metrics import Array, Outcomes


class Privacy:
    """Who and what may count in the figures of each group, and of unions of groups.

    In what the methods return, a negative group means that the person counts nowhere.

    Args:
        outcomes: With a group for everyone: people of unknown group have one of their own.
    """

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes = outcomes
        labels, groups = outcomes.labels, outcomes.groups
        self.in_small_group = _rare(groups)
        self.label_hidden = (labels >= 0) & _rare(self._strata(groups))
        # A group's figures less those of its labels give the figures of its people without one.
        unlabelled = np.bincount(groups, (labels < 0) | self.label_hidden).astype(int)
        for group in np.flatnonzero((unlabelled > 0) & (unlabelled < FEWEST_PEOPLE)):
            self._hide_more(groups == group, FEWEST_PEOPLE - unlabelled[group])

    def by_group(self) -> Outcomes:
        """The outcomes from which each group's figures may be computed."""
        return self._without(self.outcomes, self.in_small_group, self.label_hidden)

    def pooled(self, unions: Array) -> Outcomes:
        """The outcomes for unions of the groups; `unions` numbers each group's, from zero.

        What the groups hide counts here again wherever enough of it comes together.
        """
        groups = unions[self.outcomes.groups]
        people, labels = self.in_small_group.copy(), self.label_hidden.copy()
        people[self.in_small_group] = _rare(groups[people])
        labels[self.label_hidden] = _rare(self._strata(groups)[labels])
        pooled = self.outcomes._replace(groups=groups, num_groups=int(unions.max()) + 1)
        return self._without(pooled, people, labels)

    def overall(self) -> Outcomes:
        """The outcomes with everyone in one group."""
        return self.pooled(np.zeros(self.outcomes.num_groups, int))

    def _strata(self, groups: Array) -> Array:
        return groups * (self.outcomes.num_classes + 1) + self.outcomes.labels + 1

    def _hide_more(self, members: Array, count: int) -> None:
        """Hide `count` of the members' commonest label, or all of it if too few would be left."""
        labels = self.outcomes.labels
        rows = np.flatnonzero(members & (labels >= 0) & ~self.label_hidden)
        if len(rows):
            rows = rows[labels[rows] == np.bincount(labels[rows]).argmax()]
            if len(rows) - count >= FEWEST_PEOPLE:
                rows = np.random.default_rng(0).choice(rows, count, replace=False)
            self.label_hidden[rows] = True

    @staticmethod
    def _without(outcomes: Outcomes, people: Array, labels: Array) -> Outcomes:
        return outcomes._replace(
            groups=np.where(people, -1, outcomes.groups),
            labels=np.where(people | labels, -1, outcomes.labels),
        )


def each_once(graph: Graph) -> Graph:
    """The graph without repeats among its targets, by which one person would pass for several."""
    if graph.targets is None:
        return graph
    first = np.unique(graph.targets, return_index=True)[1]
    return (
        graph
        if len(first) == len(graph.targets)
        else replace(graph, targets=graph.targets[np.sort(first)])
    )


def with_weight(graph: Graph) -> Graph:
    """The graph without the targets of weight zero, who would hide how few the others are."""
    if (weights := graph.target_weights) is None or weights.all():
        return graph
    if not weights.any():
        raise InputError(f"Every node to audit has the weight 0 in {graph.schema.sample_weight!r}.")
    return replace(graph, targets=graph.target_rows[weights > 0])


def _rare(keys: Array) -> Array:
    """Whether each person's key is shared by too few."""
    return np.bincount(keys)[keys] < FEWEST_PEOPLE

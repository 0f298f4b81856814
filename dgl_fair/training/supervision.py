"""All that training may know about labels and groups."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..decision.uncertainty import over
from ..errors import InputError
from ..graph.schema import Schema
from ..graph.splits import FOLDS, VALIDATION_SIZE, People, hold_out
from ..options import Options

_FEWEST_UNITS = 16  # of a member
_ENOUGH_TO_HALVE = 5000  # training nodes


@dataclass(frozen=True)
class Supervision:
    """Training reads labels from here alone, and a label that a split withholds never gets in."""

    schema: Schema
    rows: NDArray[np.int64]  #: the graph's targets, labelled or not
    train: NDArray[np.int64]  #: the rows whose labels the loss sees
    validation: NDArray[np.int64]  #: the rows whose labels only choose and calibrate the model
    labels: NDArray[np.int32]  #: of every node, but -1 outside `train` and `validation`
    groups: NDArray[np.int32]  #: of every node
    sample_weights: NDArray[np.float64] | None  #: of every node; none of `rows` has 0
    num_members: int  #: of the network, each of which leaves out a fold; 1 without cross-fitting

    @classmethod
    def of(cls, graph: People, options: Options) -> "Supervision":
        num_members, fraction = 1, options.validation_size
        if fraction is None:
            num_members = _num_members(graph, options)
            fraction = VALIDATION_SIZE if num_members == 1 else 0
        train, validation = hold_out(graph, fraction, options.seed)
        rows, weights = graph.target_rows, graph.sample_weights
        rows = rows if weights is None else rows[weights[rows] > 0]
        labels = np.full_like(graph.labels, -1)
        for part in (train, validation):
            labels[part] = graph.labels[part]
        return cls(
            graph.schema, rows, train, validation, labels, graph.groups, weights, num_members
        )

    @property
    def digest(self) -> str:
        """A SHA-256 of which nodes play which part."""
        parts: list[Any] = [self.rows, [-1], self.train, [-1], self.validation]
        return hashlib.sha256(np.concatenate(parts).data).hexdigest()

    @property
    def holds_out(self) -> bool:
        """Whether any label can be predicted by something that has not fitted it."""
        return self.num_members > 1 or len(self.validation) > 0

    @property
    def num_groups(self) -> int:
        return len(self.schema.groups)

    @cached_property
    def group_sizes(self) -> NDArray[np.int64]:
        """How many of `rows` each group has."""
        return np.bincount(self.groups[self.rows] + 1, minlength=self.num_groups + 1)[1:]

    @cached_property
    def group_units(self) -> NDArray[np.float64]:
        """Each group's total weight over its effective size."""
        if self.sample_weights is None:
            return np.ones(self.num_groups)
        squares = self.sample_weights[self.rows] ** 2
        squares = np.bincount(self.groups[self.rows] + 1, squares, self.num_groups + 1)[1:]
        return over(squares, self.group_weights)

    @cached_property
    def group_weights(self) -> NDArray[Any]:
        """The total weight that each group has among `rows`."""
        weights = self.weights_of(self.rows)
        return np.bincount(self.groups[self.rows] + 1, weights, self.num_groups + 1)[1:]

    def weights_of(self, rows: NDArray[Any]) -> NDArray[np.float64] | None:
        """These nodes' sample weights, if there are any."""
        return None if self.sample_weights is None else self.sample_weights[rows]

    @property
    def priors(self) -> NDArray[np.float64]:
        """Each class's fraction of `train`."""
        return self._class_counts(self.train) / len(self.train)

    @property
    def base_rates(self) -> NDArray[np.float64]:
        """Each class's fraction of the labels that calibrate: a split may balance `train`."""
        return (self._class_counts(self.validation) + self.priors) / (len(self.validation) + 1)

    def _class_counts(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """How many of `rows` each class has, if their weights are scaled to a mean of 1."""
        counts = np.bincount(self.labels[rows], self.weights_of(rows), len(self.schema.classes))
        return over(counts * len(rows), counts.sum())

    def check(self, options: Options) -> None:
        """Refuse labels or groups that these options cannot train on."""
        self._check_labels(options)
        self._check_groups(options)

    def _check_labels(self, options: Options) -> None:
        schema, counts = self.schema, self._class_counts(self.train)
        if schema.label is None:
            raise InputError("Training needs a label: name its column with --label.")
        if len(counts) < 2:
            raise InputError(
                f"The label {schema.label!r} needs two classes, but has {schema.classes}."
            )
        if not counts.all():
            raise InputError(
                f"No training node has {schema.classes[counts.argmin()]!r} as its label "
                f"{schema.label!r}. Label more nodes, or pass that value as --unlabeled."
            )
        if len(counts) > 2 and (options.threshold or options.positive_rate):
            raise InputError(
                f"threshold and positive_rate need two classes, and {schema.label!r} has "
                f"{len(counts)}."
            )

    def _check_groups(self, options: Options) -> None:
        schema = self.schema
        if not schema.sensitive:
            if (
                options.has_penalty
                or options.has_budget
                or options.sensitive_input
                or options.adversary
            ):
                raise InputError(
                    f"The method {options.method} needs a column named by --sensitive."
                )
            return
        present = [schema.groups[g] for g in np.flatnonzero(self.group_sizes)]
        if len(present) < 2:
            raise InputError(
                f"The sensitive column {' & '.join(schema.sensitive)!r} needs at least two groups "
                f"among the training nodes, but has {present}."
            )


def _num_members(graph: People, options: Options) -> int:
    """A member of the user's own backbone is a whole copy of it, so two must do where they can."""
    if options.has_own_backbone:
        return 2 if len(hold_out(graph, 0, options.seed)[0]) >= _ENOUGH_TO_HALVE else FOLDS
    units = max(_FEWEST_UNITS, 2 * len(graph.schema.classes))
    counts = (FOLDS, 2) if options.backbone_traits.divisible else ()
    return next((count for count in counts if options.hidden >= count * units), 1)

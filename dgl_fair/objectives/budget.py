"""The fairness budget: which groups it compares, and how far apart they may be in training."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..kernels.reference import allowed
from ..kernels.steering import STANDARD_ERRORS

#: A rate is not compared on fewer training nodes than this: it would be noise.
FEWEST = 10
_FALSE_ALARMS = 0.05  # the chance of steering any set that in truth does not differ


class Contrast(NamedTuple):
    """Two linear maps from the groups' rates to the sets', each `(conditions, sets, groups)`."""

    deviation: Tensor  #: a steered set's rate less the reference, and zero for any other set
    reference: Tensor  #: the mean rate of the sets that it is compared with


def apply(matrices: Tensor, rates: Tensor) -> Tensor:
    """From `(groups, conditions)` to `(sets, conditions)`, by one of a `Contrast`'s maps."""
    return (matrices * rates.T[:, None]).sum(2).T


@dataclass(frozen=True)
class Budget:
    """A limit on the gap between sets of groups.

    A set is one group or, where each sensitive column has a budget of its own, all groups with one
    value of one column. Sets of the same column are a family, and only those are compared.
    """

    criterion: str
    max_gap: float | None
    min_ratio: float | None
    pooling: Tensor  #: `(sets, groups)`: 1 where the set holds the group
    families: Tensor  #: `(sets,)`
    #: `(groups,)`: with sample weights, how much one counted node of each group weighs in a set.
    units: Tensor | float = 1.0

    @classmethod
    def over(
        cls,
        attributes: list[list[str]],
        criterion: str,
        max_gap: float | None,
        min_ratio: float | None,
    ) -> "Budget":
        """A budget for each of the `attributes`, which list the value that each group has."""
        sets = [
            (f, value) for f, values in enumerate(attributes) for value in dict.fromkeys(values)
        ]
        pooling = torch.tensor([[own == value for own in attributes[f]] for f, value in sets])
        return cls(
            criterion, max_gap, min_ratio, pooling.float(), torch.tensor([f for f, _ in sets])
        )

    @property
    def reaches(self) -> tuple[float, float]:
        """The `reach` and `relative_reach` of a `Steering`: half the gap lies on either side."""
        ratio = self.min_ratio
        reach = 1.0 if self.max_gap is None else self.max_gap / 2
        return reach, -1.0 if ratio is None else (1 - ratio) / (1 + ratio)

    def allowed(self, reference: Tensor) -> Tensor:
        """How far each set may be from the reference rate, on either side, within the budget."""
        return allowed(reference, *self.reaches)

    def margin(self, reference: Tensor, errors: Tensor) -> Tensor:
        """The deviation to aim within: what is allowed less some standard errors, or zero."""
        return (self.allowed(reference) - STANDARD_ERRORS * errors).clamp(min=0)

    def contrast(self, counts: Tensor, steered: Tensor) -> Contrast:
        """The maps for `(groups, conditions)` counts of nodes and `(sets, conditions)` steered.

        In the reference, the steered sets count equally. The others count by their nodes, and
        together for no more than one steered set, so that their noise moves nothing.
        """
        sizes, same = self._sizes(counts), self._same_family
        smallest = torch.where(same[:, :, None] * steered > 0, sizes, math.inf).amin(1)
        rest = sizes * ~steered
        weights = torch.where(steered, 1, rest / torch.maximum(same @ rest, smallest))
        pooled, reference = self._pooled(counts), self._mean(counts, weights)
        return Contrast((pooled - reference) * steered.T[:, :, None], reference)

    def worth_steering(self, rates: Tensor, counts: Tensor) -> Tensor:
        """`(sets, conditions)`: where a gap is real or can be measured, and not mere noise.

        That is so for a set that clearly differs from its family, for one whose rate is known to
        within the budget, and for the two largest where they are most of their family.
        """
        sizes, same = self._sizes(counts), self._same_family
        overall, totals = apply(self._mean(counts, sizes), rates), same @ sizes
        variances = overall * (1 - overall) * (1 / sizes.clamp(min=1) - 1 / totals.clamp(min=1))
        errors, valid = variances.clamp(min=0).sqrt(), sizes > 0
        threshold = -torch.special.ndtri(_FALSE_ALARMS / 2 / valid.sum().clamp(min=1))
        differs = (apply(self._pooled(counts), rates) - overall).abs() > threshold * errors
        measurable = (errors > 0) & (errors <= self.allowed(overall))
        ties_broken = sizes.double() - torch.arange(len(sizes))[:, None] / len(sizes)
        largest = (same[:, :, None] * (ties_broken > ties_broken[:, None])).sum(1) < 2
        dominant = largest & (2 * (same @ (sizes * largest)) > totals)
        return valid & (same @ valid.float() > 1) & (differs | measurable | dominant)

    @property
    def _same_family(self) -> Tensor:
        return (self.families[:, None] == self.families).float()

    def _sizes(self, counts: Tensor) -> Tensor:
        """`(sets, conditions)` nodes, or zero where they are too few to compare."""
        sizes = self.pooling @ counts
        return sizes * (sizes >= FEWEST)

    def _pooled(self, counts: Tensor) -> Tensor:
        """The map from the groups' rates to the sets' own."""
        members = self.pooling * self.units * counts.T[:, None]
        return members / members.sum(2, keepdim=True).clamp(min=1e-30)

    def _mean(self, counts: Tensor, weights: Tensor) -> Tensor:
        """The map to each family's mean over its sets, by `(sets, conditions)` weights."""
        mixing = self._same_family * weights.T[:, None]
        return mixing / mixing.sum(2, keepdim=True).clamp(min=1e-12) @ self._pooled(counts)

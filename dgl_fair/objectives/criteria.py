"""The rates that a fairness criterion compares between groups."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from ..choices import CRITERIA


class Conditions(NamedTuple):
    """What a criterion compares. A condition is a class, and the nodes that count for it."""

    classes: Tensor  #: `(conditions,)`
    counted: Tensor  #: `(classes + 1, conditions)`: whether each label counts; unknown comes last


@cache
def conditions(criterion: str, num_classes: int, device: torch.device | str = "cpu") -> Conditions:
    """A criterion's conditions. Of two classes, only the positive one is looked at."""
    classes = torch.arange(1 if num_classes == 2 else 0, num_classes)
    labels = torch.arange(num_classes + 1)[:, None]
    members = labels == classes
    counted = {
        "everyone": torch.ones_like(members),
        "members": members,
        "others": ~members & (labels < num_classes),
    }
    among = CRITERIA[criterion].among
    table = torch.cat([counted[name] for name in among], dim=1)
    return Conditions(classes.repeat(len(among)).to(device), table.to(device))


class Rates:
    """How often each group gets a class, under each of a criterion's conditions.

    Nodes of unknown group never count. The others count by their `weights`, or else as one each.
    """

    def __init__(
        self,
        criterion: str,
        labels: Tensor,
        groups: Tensor,
        num_classes: int,
        num_groups: int,
        weights: Tensor | None = None,
    ) -> None:
        self.classes, counted = conditions(criterion, num_classes, labels.device)
        self.members = (counted[labels] & (groups >= 0)[:, None]).float()  #: `(nodes, conditions)`
        if weights is not None:
            self.members *= weights[:, None]
        self.groups, self.num_groups = groups.clamp(min=0), num_groups
        self.counts = self._by_group(self.members)  #: `(groups, conditions)`
        self._sizes = self.counts.where(self.counts > 0, 1)

    def __call__(self, chosen: Tensor) -> Tensor:
        """`(nodes, classes)` choices, hard or soft, to `(groups, conditions)`; 0 without nodes."""
        return self._by_group(chosen.index_select(1, self.classes) * self.members) / self._sizes

    def _by_group(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.num_groups, values.shape[1]).index_add(0, self.groups, values)

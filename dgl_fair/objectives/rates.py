"""The rates that a fairness criterion compares between groups."""

import torch
from torch import Tensor


class Rates:
    """How often each group gets a class, under each condition of a criterion.

    A condition is a class and the nodes that count: all of them for `parity`, those that have the
    class for `opportunity`, and for `odds` also those that do not. With two classes only the
    positive one is looked at. Nodes of unknown group never count.
    """

    def __init__(
        self, criterion: str, labels: Tensor, groups: Tensor, num_classes: int, num_groups: int
    ) -> None:
        classes = torch.arange(1 if num_classes == 2 else 0, num_classes, device=labels.device)
        has = labels[:, None] == classes
        counted = torch.ones_like(has) if criterion == "parity" else has
        if criterion == "odds":
            classes, counted = classes.repeat(2), torch.cat([has, ~has & (labels >= 0)[:, None]], 1)
        self.classes = classes  #: `(conditions,)`
        self.members = (counted & (groups >= 0)[:, None]).float()
        self.groups, self.num_groups = groups.clamp(min=0), num_groups
        self.counts = self._by_group(self.members)  #: `(groups, conditions)`
        self._sizes = self.counts.clamp(min=1)

    def __call__(self, chosen: Tensor) -> Tensor:
        """`(nodes, classes)` choices, hard or soft, to `(groups, conditions)`; 0 without nodes."""
        return self._by_group(chosen.index_select(1, self.classes) * self.members) / self._sizes

    def _by_group(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.num_groups, values.shape[1]).index_add(0, self.groups, values)


def centered(rates: Tensor, valid: Tensor) -> Tensor:
    """Each valid group's rate less the mean of the valid groups', and 0 for the others."""
    return (rates - (rates * valid).sum(0) / valid.sum(0).clamp(min=1)) * valid

"""The estimator's penalty and budget as one module, for a training loop of one's own."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..kernels.steering import Seeds
from ..options import Options
from ..sampling.seeds import equal_shares
from .budget import FEWEST, Budget
from .criteria import Rates
from .multiplier import Multiplier
from .penalty import PENALTIES, GroupPenalty

_MOST_POINTS = 512  # of a batch that the penalty compares: its cost grows with their square
_MOST_CODES = 100
#: The estimator averages its weights and lands them on the budget, but a user keeps the last ones.
#: So the gap must swing less: the term pushes harder, and its integral follows more slowly.
_FIRMNESS, _INTEGRAL_PACE = 3.0, 0.5


class FairLoss(nn.Module):
    """What to add to a task loss so that a model treats groups alike. It needs no graph.

        fair = FairLoss(groups[train], labels[train], max_gap=0.02)
        loss = cross_entropy(logits, labels[batch]) + fair(logits, states, groups[batch])

    The penalty pulls the groups' states together. It standardises them, so shrinking them gains
    nothing. The budget's term pushes on the decisions until their gap is within the budget. It has
    multipliers, which each call in training mode advances, and which `state_dict` holds.

    Args:
        groups: Each training node's group, from 0, or -1 where it is unknown.
        labels: Their classes, in the same form.
        max_gap: The widest gap between the groups' rates, or `None` for no limit.
        min_ratio: The lowest ratio of the groups' rates, if there is one.
        criterion: Which rates: `parity`, `opportunity` or `odds`.
        threshold: With two classes, the probability above which you will predict the second.
            By default you predict the likeliest class.
        positive_rate: Or the fraction of the nodes for which you will.
        penalty: `sinkhorn`, `mean`, `wasserstein` or `none`.
        penalty_weight: λ, from 0 to below 1. The penalty counts λ ÷ (1 - λ) times the task loss.
        epsilon: Sinkhorn's blur, as a fraction of the mean cost.
    """

    steps: Tensor

    def __init__(
        self,
        groups: Any,
        labels: Any,
        *,
        max_gap: float | None = 0.02,
        min_ratio: float | None = None,
        criterion: str = "parity",
        threshold: float | None = None,
        positive_rate: float | None = None,
        penalty: str = "sinkhorn",
        penalty_weight: float = 0.5,
        epsilon: float = 0.5,
    ) -> None:
        super().__init__()
        self.options = options = Options(
            max_gap=max_gap,
            min_ratio=min_ratio,
            criterion=criterion,
            threshold=threshold,
            positive_rate=positive_rate,
            penalty=penalty,
            penalty_weight=penalty_weight,
            epsilon=epsilon,
        )
        groups = _codes(groups, "groups", len(groups), _MOST_CODES).cpu()
        labels = _codes(labels, "labels", len(groups), _MOST_CODES).cpu()
        if (groups[groups >= 0].bincount() >= FEWEST).sum() < 2:
            raise InputError(f"FairLoss needs two groups with at least {FEWEST} nodes each.")
        self.num_groups, self.num_classes = int(groups.max()) + 1, max(int(labels.max()) + 1, 2)
        if self.num_classes > 2 and (threshold or positive_rate):
            raise InputError("threshold and positive_rate need two classes.")
        self.register_buffer("steps", torch.tensor(0))
        self.penalty = self.multiplier = None
        if options.has_penalty:
            self.penalty = GroupPenalty(PENALTIES[penalty](epsilon), all_layers=True)
        if options.has_budget:
            self.multiplier = self._multiplier(groups, labels)

    def _multiplier(self, groups: Tensor, labels: Tensor) -> Multiplier:
        options, names = self.options, [str(group) for group in range(self.num_groups)]
        budget = Budget.over([names], options.criterion, options.max_gap, options.min_ratio)
        counts = Rates(options.criterion, labels, groups, self.num_classes, self.num_groups).counts
        offset = torch.zeros(self.num_classes)
        offset[0] = torch.tensor(options.threshold or 0.5).logit()
        multiplier = Multiplier(budget, counts, offset, options.positive_rate)
        multiplier.steer(counts >= FEWEST)
        return multiplier

    def forward(
        self, logits: Tensor, states: Tensor | Sequence[Tensor], groups: Any, labels: Any = None
    ) -> Tensor:
        """The term for one batch, which may be all the training nodes.

        Args:
            logits: `(nodes, classes)`, or the second class's `(nodes,)` log-odds.
            states: The same nodes' `(nodes, width)` states: one layer's, or a list of layers'.
            groups: Their groups.
            labels: Their classes, which only `opportunity` and `odds` need.

        Returns:
            A scalar. The budget's part steers by its gradient, and may be negative.
        """
        layers, count = [states] if isinstance(states, Tensor) else list(states), len(logits)
        if any(layer.ndim < 2 or len(layer) != count for layer in layers):
            raise InputError(
                f"Each of the states needs a row for each of the {count:,} logits. Of a sampled "
                "layer's, pass the seeds' rows."
            )
        groups = _codes(groups, "groups", count, self.num_groups).to(logits.device)
        total, weight = logits[:0].sum().float(), self.options.penalty_weight
        if self.penalty is not None and layers:
            rows, bounds = self._by_group(groups)
            points = [layer.index_select(0, rows).flatten(1).float() for layer in layers]
            total = total + weight / (1 - weight) * self.penalty.between(
                points, bounds, int(self.steps)
            )
        if self.multiplier is not None and count:
            total = total + self._push(self.multiplier.to(logits.device), logits, groups, labels)
        self.steps += self.training
        return total

    def _by_group(self, groups: Tensor) -> tuple[Tensor, list[int]]:
        """A sample with as many of each group as can be, and where each group begins in it."""
        order = torch.randperm(
            len(groups), generator=torch.Generator().manual_seed(int(self.steps))
        )
        shuffled = groups.cpu()[order]
        pools = [order[shuffled == group] for group in range(self.num_groups)]
        quotas = equal_shares([len(pool) for pool in pools], _MOST_POINTS)
        rows = torch.cat([pool[:quota] for pool, quota in zip(pools, quotas, strict=True)])
        return rows.to(groups.device), list(accumulate(map(int, quotas), initial=0))

    def _push(self, multiplier: Multiplier, logits: Tensor, groups: Tensor, labels: Any) -> Tensor:
        if labels is None and self.options.criterion != "parity":
            raise InputError(f"The criterion {self.options.criterion} needs the batch's labels.")
        labels = torch.full_like(groups, -1) if labels is None else labels
        labels = _codes(labels, "labels", len(groups), self.num_classes).to(groups.device)
        logits = logits.reshape(len(groups), 1, -1).float()
        if logits.shape[2] == 1:
            logits = torch.cat([torch.zeros_like(logits), logits], dim=2)
        if logits.shape[2] != self.num_classes:
            raise InputError(
                f"The logits are for {logits.shape[2]} classes, but the labels have "
                f"{self.num_classes}."
            )
        belonging = groups[:, None, None] == torch.arange(self.num_groups, device=groups.device)
        seeds = Seeds(labels, groups, logits.new_ones(len(groups), 1), belonging.float())
        multiplier = multiplier if self.training else deepcopy(multiplier)
        before = multiplier.integral.clone()
        term = multiplier.push(logits, seeds, agility=logits.new_ones(1))
        multiplier.integral.lerp_(before, 1 - _INTEGRAL_PACE)
        # The term's gradient grows as the logits' spread shrinks, and a new network's is tiny.
        spread = logits.detach().diff().std(0, correction=0).mean()
        return _FIRMNESS * spread.clamp(max=1) * term


def _codes(given: Any, name: str, count: int, limit: int) -> Tensor:
    """`count` whole numbers from -1 to below `limit`. The kernels index by them unchecked."""
    codes = torch.as_tensor(given).flatten()
    if len(codes) != count or not ((codes == codes.long()) & (codes >= -1) & (codes < limit)).all():
        raise InputError(
            f"{name} must hold a whole number for each of the {count:,} nodes: from 0 to "
            f"{limit - 1}, or -1 for unknown."
        )
    return codes.long().contiguous()

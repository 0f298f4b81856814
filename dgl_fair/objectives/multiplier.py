"""The budget's term in the loss: Lagrange multipliers that steer training towards it."""

import torch
from torch import Tensor

from ..kernels.steer import steer
from ..kernels.steering import Seeds, Steering
from ..nn.network import Network, Output
from .budget import Budget, apply
from .criteria import conditions
from .term import Batch, Term, unperturbed


class Multiplier(Term):
    """A multiplier on each set's smoothed deviation from its reference rate.

    The multipliers follow each batch's real, held-out deviation, by the rule in `kernels/steer.py`.

    Args:
        budget: What is compared, and how far apart it may be.
        counts: `(groups, conditions)`: nodes in the whole training graph.
        offset: The operating point, in the network's class-balanced logits.
        positive_rate: If given, the operating point is each batch's own quantile instead.
        members: Of the network. Each has multipliers of its own.
        measured: Like `counts`: the nodes that the budget will be judged on, if not all of them.
    """

    # `Steering` describes these.
    integral: Tensor
    recent: Tensor
    offset: Tensor
    deviation: Tensor
    reference: Tensor
    unit_errors: Tensor
    steered: Tensor  #: `(sets, conditions)`: the constraints that are in force

    def __init__(
        self,
        budget: Budget,
        counts: Tensor,
        offset: Tensor,
        positive_rate: float | None,
        members: int = 1,
        measured: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.budget, self.counts, self.positive_rate = budget, counts, positive_rate
        self.measured = counts if measured is None else measured
        sets, (groups, num_conditions) = len(budget.pooling), counts.shape
        self.register_buffer("offset", offset)
        self.register_buffer("steered", torch.zeros(sets, num_conditions, dtype=torch.bool))
        self.register_buffer("unit_errors", torch.zeros(sets, num_conditions))
        for name in ("integral", "recent"):
            self.register_buffer(name, torch.zeros(members, sets, num_conditions))
        for name in ("deviation", "reference"):
            self.register_buffer(name, torch.zeros(num_conditions, sets, groups))

    def steer(self, sets: Tensor) -> None:
        """Steer these `(sets, conditions)` too, from now on."""
        steered = self.steered.cpu() | sets
        deviation, reference = self.budget.contrast(self.counts, steered)
        self.steered.copy_(steered)
        self.deviation.copy_(deviation)
        self.reference.copy_(reference)
        self.unit_errors.copy_(apply(deviation.square(), 1 / self.measured.clamp(min=1)).sqrt())

    def shared_state(self) -> list[Tensor]:
        return [self.integral, self.recent]

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        seeds = Seeds(batch.labels, batch.groups, batch.judging, batch.belonging)
        return self.push(unperturbed(output.logits), seeds, batch.agility)

    def push(self, logits: Tensor, seeds: Seeds, agility: Tensor) -> Tensor:
        """Advance the multipliers, and give the term for `(seeds, members, classes)` logits."""
        if self.positive_rate is not None:
            logits = logits + quantile_offset(logits + self.offset, self.positive_rate)
        steering = Steering(
            self.offset,
            *conditions(self.budget.criterion, logits.shape[2], logits.device),
            self.deviation,
            self.reference,
            self.unit_errors,
            self.integral,
            self.recent,
            agility,
            *self.budget.reaches,
        )
        return steer(logits, seeds, steering)


def quantile_offset(logits: Tensor, positive_rate: float) -> Tensor:
    """The offset of `(nodes, ..., 2)` logits that makes `positive_rate` of the nodes positive."""
    cut = (logits[..., 1] - logits[..., 0]).quantile(1 - positive_rate, dim=0)
    return torch.stack([torch.zeros_like(cut), -cut], dim=-1)

"""The budget's term in the loss: Lagrange multipliers that steer training towards it."""

import torch
from torch import Tensor

from ..nn.network import Network, Output
from .budget import Budget, apply, beyond
from .criteria import Rates
from .term import Batch, Term, unperturbed

#: The soft decisions' temperature, as a fraction of the logits' spread. It is low, so that only
#: scores near the threshold are moved, and the others keep their order.
_SMOOTHING = 0.06
_BASE_GAIN = 0.05  # small, so that one batch's noise hardly moves the integral
_GAIN_GROWTH = 1.5  # where the group is hard to read, a fixed gain would take too long
_MOST_GAIN = 3.0  # more makes the gap swing
#: Pressure makes a network learn its nodes' groups by heart, and the fewer they are the more so.
#: Each unit of it therefore widens the margin by about this many nodes' worth.
_SLACK = 20.0
_PROPORTIONAL = 1.0  # damps the integral's overshoot
_MEMORY = 0.8  # the recent deviation is a mean over about five batches


class Multiplier(Term):
    """A multiplier on each set's smoothed deviation from its reference rate.

    The multipliers follow each batch's real, held-out deviation d by a proportional-integral rule,
    and relax while it is within the margin m:

        gain     = min(base gain + growth · |integral|, most gain)
        integral = beyond(integral + gain · d, gain · (m + slack · |integral| ÷ nodes))
        recent   = memory · recent + (1 - memory) · d
        pressure = integral + proportional · beyond(recent, m)

    Args:
        budget: What is compared, and how far apart it may be.
        counts: `(groups, conditions)`: nodes in the whole training graph.
        offset: The operating point, in the network's class-balanced logits.
        positive_rate: If given, the operating point is each batch's own quantile instead.
    """

    integral: Tensor
    recent: Tensor
    offset: Tensor
    steered: Tensor
    deviation: Tensor
    reference: Tensor
    unit_errors: Tensor  #: each deviation's standard error, if one node's decision had variance 1

    def __init__(
        self, budget: Budget, counts: Tensor, offset: Tensor, positive_rate: float | None
    ) -> None:
        super().__init__()
        self.budget, self.counts, self.positive_rate = budget, counts, positive_rate
        sets, (groups, conditions) = len(budget.pooling), counts.shape
        self.register_buffer("offset", offset)
        self.register_buffer("steered", torch.zeros(sets, conditions, dtype=torch.bool))
        for name in ("integral", "recent", "unit_errors"):
            self.register_buffer(name, torch.zeros(sets, conditions))
        for name in ("deviation", "reference"):
            self.register_buffer(name, torch.zeros(conditions, sets, groups))

    def steer(self, sets: Tensor) -> None:
        """Steer these `(sets, conditions)` too, from now on."""
        steered = self.steered.cpu() | sets
        deviation, reference = self.budget.contrast(self.counts, steered)
        self.steered.copy_(steered)
        self.deviation.copy_(deviation)
        self.reference.copy_(reference)
        self.unit_errors.copy_(apply(deviation.square(), 1 / self.counts.clamp(min=1)).sqrt())

    def shared_state(self) -> list[Tensor]:
        return [self.integral, self.recent]

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        logits = unperturbed(output.logits) + self.offset
        classes, groups = logits.shape[2], len(self.counts)
        if self.positive_rate is not None:
            logits = logits + quantile_offset(logits, self.positive_rate)
        rates = Rates(self.budget.criterion, batch.labels, batch.groups, classes, groups)
        with torch.no_grad():
            chosen = (logits * batch.judging[:, :, None]).sum(1).argmax(1, keepdim=True)
            pressure = self._update(rates, chosen == torch.arange(classes, device=logits.device))
            sizes = (batch.belonging.sum(1).T @ rates.members).clamp(min=1e-6)
            forces = batch.belonging @ (pressure / sizes) * rates.members[:, None]
        return (forces * smoothed(logits)[0].index_select(2, rates.classes)).sum()

    def _update(self, rates: Rates, chosen: Tensor) -> Tensor:
        """Advance the multipliers, and return their pressure on each group's rates."""
        present, hard = rates.counts > 0, rates(chosen)
        hard = hard.where(present, _mean(hard, present))  # a group that is absent is like the rest
        deviation, reference = apply(self.deviation, hard), apply(self.reference, hard)
        spread = (reference * (1 - reference)).clamp(min=0).sqrt()
        margin = self.budget.margin(reference, spread * self.unit_errors)
        self.recent.lerp_(deviation, 1 - _MEMORY)
        gain = (_BASE_GAIN + _GAIN_GROWTH * self.integral.abs().amax(0)).clamp(max=_MOST_GAIN)
        slack = _SLACK * self.unit_errors.square() * self.integral.abs()
        self.integral.copy_(beyond(self.integral + gain * deviation, gain * (margin + slack)))
        on_sets = self.integral + _PROPORTIONAL * beyond(self.recent, margin)
        on_groups = apply(self.deviation.mT, on_sets) * present
        return (on_groups - _mean(on_groups, present)) * present


def _mean(values: Tensor, present: Tensor) -> Tensor:
    """The mean over the groups that are present, of values that are zero for the others."""
    return values.sum(0) / present.sum(0).clamp(min=1)


def smoothed(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Soft choices for `(nodes, ..., classes)` logits, and their temperature.

    It follows the logits' spread, so shrinking them changes no choice.
    """
    centered = logits - logits.mean(-1, keepdim=True)
    spread = centered.var(0, correction=0).sum(-1, keepdim=True) * 2
    temperature = _SMOOTHING * (spread + 1e-12).sqrt()
    return (logits / temperature).softmax(-1), temperature


def quantile_offset(logits: Tensor, positive_rate: float) -> Tensor:
    """The offset of `(nodes, ..., 2)` logits that makes `positive_rate` of the nodes positive."""
    cut = (logits[..., 1] - logits[..., 0]).quantile(1 - positive_rate, dim=0)
    return torch.stack([torch.zeros_like(cut), -cut], dim=-1)

"""The fairness budget, and the multiplier that steers training towards it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..nn.network import Network, Output
from .criteria import Rates, centered
from .term import Batch, Term, unperturbed

#: A group's rate is not steered on fewer training nodes than this: it would be noise.
FEWEST = 10
_SMOOTHING = 0.25  # of the logits' spread
_INTEGRAL, _PROPORTIONAL, _MEMORY = 0.05, 1.0, 0.8
_GROWTH, _MOST_GAIN = 4.0, 1.0


@dataclass(frozen=True)
class Budget:
    criterion: str
    max_gap: float | None
    min_ratio: float | None

    def allowed(self, highest: Tensor) -> Tensor:
        """The widest gap below the highest rate that the budget accepts."""
        gap = torch.full_like(highest, 1 if self.max_gap is None else self.max_gap)
        return gap if self.min_ratio is None else gap.minimum((1 - self.min_ratio) * highest)

    def aim(self, rates: Tensor, counts: Tensor) -> Tensor:
        """The gap to reach in training: the budget less two standard errors, or zero."""
        valid = counts >= FEWEST
        mean = (rates * valid).sum(0) / valid.sum(0).clamp(min=1)
        two_smallest = (valid / counts.clamp(min=1)).topk(2, dim=0).values.sum(0)
        error = (mean * (1 - mean) * two_smallest).clamp(min=0).sqrt()
        return (self.allowed((rates * valid).amax(0)) - 2 * error).clamp(min=0)


def smoothed(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Soft choices, and their temperature. Shrinking the logits changes no choice."""
    spread = (logits - logits.mean(1, keepdim=True)).var(0, correction=0).sum() * 2
    temperature = _SMOOTHING * (spread + 1e-12).sqrt()
    return (logits / temperature).softmax(1), temperature


def beyond(values: Tensor, margin: Tensor) -> Tensor:
    """The part of each value that lies outside ±margin."""
    return values - values.clamp(-margin, margin)


class Multiplier(Term):
    """Lagrange multipliers on each group's signed, smoothed distance from the mean rate.

    They follow the batches' real decisions, by a proportional-integral rule, and relax while the
    gap is within the aim. The integral's gain grows with its size: where the group is hard to read,
    closing the gap takes far more pressure, and a fixed gain would not get there.

    Args:
        counts: `(groups, conditions)`: nodes in the whole training graph.
        offset: The operating point, in the network's class-balanced logits.
        positive_rate: If given, the operating point is each batch's own quantile instead.
    """

    integral: Tensor
    recent: Tensor
    counts: Tensor
    offset: Tensor

    def __init__(
        self, budget: Budget, counts: Tensor, offset: Tensor, positive_rate: float | None
    ) -> None:
        super().__init__()
        self.budget, self.positive_rate = budget, positive_rate
        self.register_buffer("counts", counts)
        self.register_buffer("offset", offset)
        self.register_buffer("integral", torch.zeros_like(counts))
        self.register_buffer("recent", torch.zeros_like(counts))

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        logits = unperturbed(output.logits) + self.offset
        classes, groups = logits.shape[1], len(self.counts)
        if self.positive_rate is not None:
            logits = logits + quantile_offset(logits, self.positive_rate)
        rates = Rates(self.budget.criterion, batch.labels, batch.groups, classes, groups)
        valid = (rates.counts > 0) & (self.counts >= FEWEST)
        with torch.no_grad():
            hard = rates(
                logits.argmax(1, keepdim=True) == torch.arange(classes, device=logits.device)
            )
            distance, margin = centered(hard, valid), self.budget.aim(hard, self.counts) / 2
            self.recent.lerp_(distance, 1 - _MEMORY)
            gain = (_INTEGRAL + _GROWTH * self.integral.abs().amax(0)).clamp(max=_MOST_GAIN)
            self.integral.copy_(beyond(self.integral + gain * distance, gain * margin))
            pressure = self.integral + _PROPORTIONAL * beyond(self.recent, margin)
            pressure = centered(pressure, valid)  # the same as centring the smoothed rates
        return (pressure * rates(smoothed(logits)[0])).sum()


def quantile_offset(logits: Tensor, positive_rate: float) -> Tensor:
    """The offset of two-class logits that makes `positive_rate` of them positive."""
    cut = (logits[:, 1] - logits[:, 0]).quantile(1 - positive_rate)
    return torch.stack([torch.zeros_like(cut), -cut])

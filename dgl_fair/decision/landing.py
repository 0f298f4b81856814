"""The last step to the budget: move the head as little as it takes to land on the aim.

Training alone leaves the gap wandering with the batches' noise, and this takes that out. The
directions come from the nodes that the network has fitted, and only the few step lengths from the
held-out ones, whose gap therefore stays an honest estimate. No node's group is needed to predict.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..kernels.reference import beyond, smoothed
from ..objectives.budget import Contrast, apply
from ..objectives.criteria import Rates
from .decision import Decision
from .operating_point import at_rate

_RIDGE = 0.03  # of the mean variance: directions in which nodes hardly differ are not trusted
#: Changing the logits by this fraction of their spread costs as much as missing the aim by one
#: standard error. A gap that only a far larger change would close is therefore left.
_FAIR_PRICE = 0.06
_INSIDE = 0.1  # the weight of a miss on the safe side
_CLOSE_ENOUGH = 0.05  # standard errors
_NEGLIGIBLE = 0.004  # a step of this price changes the logits by a thousandth of their spread


class Sample(NamedTuple):
    """Nodes to measure a gap on, sorted by group."""

    centered: Tensor  #: `(nodes, hidden)`: their embeddings less the mean embedding
    rates: Rates


class Aim(NamedTuple):
    contrast: Contrast
    margin: Tensor  #: `(sets, conditions)`, like `errors`
    errors: Tensor  #: each deviation's standard error
    #: From a head to the `(groups, conditions)` rates that it is expected to have on new people.
    measure: Callable[[Decision], Tensor]
    positive_rate: float | None
    uniform: Tensor  #: for `positive_rate`: held-out embeddings of a fair sample of the graph


def land(
    decision: Decision, fitted: Sample, held_out: Sample, aim: Aim, tries: int = 12
) -> tuple[Decision, float]:
    """Damped Gauss-Newton steps on the real decisions' rates, with the slopes of smoothed ones.

    Args:
        decision: A head for centred embeddings.
        fitted: The nodes that give the directions.
        held_out: The nodes that tell how the gap answers to a step.
        aim: What to compare, and how close it must be.
        tries: The most heads to measure.

    Returns:
        The best head, and by how much its widest gap still exceeds the aim and a standard error.
    """
    start = at_rate(decision, aim.uniform, aim.positive_rate)
    deviation = _deviation(start, aim)
    if (beyond(deviation, aim.margin).abs() > _CLOSE_ENOUGH * aim.errors).any():
        start, deviation = _Search(start, deviation, fitted, held_out, aim).run(tries)
    return start, float(2 * beyond(deviation, aim.margin + aim.errors).abs().max())


def _deviation(head: Decision, aim: Aim) -> Tensor:
    return apply(aim.contrast.deviation, aim.measure(head))


class _Search:
    """For the step lengths that minimise the squared misses plus the price of the change.

    Each class's weights move along one direction for each constraint on that class. Tensors are
    `(classes, constraints, ...)`, and misses are in standard errors.
    """

    def __init__(
        self, start: Decision, deviation: Tensor, fitted: Sample, held_out: Sample, aim: Aim
    ) -> None:
        self.start, self.deviation, self.held_out, self.aim = start, deviation, held_out, aim
        self.classes, self.errors = held_out.rates.classes.unique(), aim.errors.clamp(min=1e-4)
        covariance = (held_out.centered.T @ held_out.centered).double() / len(held_out.centered)
        ridge = (_RIDGE * covariance.diagonal().mean() + 1e-12) * torch.eye(len(covariance))
        self.directions = self._slopes(start, fitted) @ torch.linalg.inv(covariance + ridge)
        logits = start.weight.double() - start.weight.mean(1, keepdim=True)
        variance = 2 * (logits * (covariance @ logits)).sum() + 1e-12
        self.prices = (
            self.directions @ covariance @ self.directions.mT / (variance * _FAIR_PRICE**2)
        )

    def run(self, tries: int) -> tuple[Decision, Tensor]:
        """The best head that was found, and its deviations."""
        best, deviation = self.start, self.deviation
        lengths = torch.zeros_like(self.directions[:, :, :1])
        least, stride, step = self._cost(deviation, lengths), 1.0, None
        for _ in range(tries):
            step = self._newton_step(best, deviation, lengths) if step is None else step
            if stride * (step.mT @ self.prices @ step).sum().sqrt() < _NEGLIGIBLE:
                break
            tried = lengths + stride * step
            change = (tried.mT @ self.directions)[:, 0].T.float()
            head = self.start._replace(weight=self.start.weight.index_add(1, self.classes, change))
            head = at_rate(head, self.aim.uniform, self.aim.positive_rate)
            found = _deviation(head, self.aim)
            if (cost := self._cost(found, tried)) < least:
                best, deviation, lengths, least, step = head, found, tried, cost, None
                stride = min(2 * stride, 1)
            else:
                stride /= 2
        return best, deviation

    def _misses(self, deviation: Tensor) -> tuple[Tensor, Tensor]:
        """How far each constraint is from its margin, and the weight with which that counts.

        One that began outside should end on its margin, since going further in is a needless
        change. But another constraint may need that, so it counts for little.
        """
        margin, began_outside = self.aim.margin, self.deviation.abs() > self.aim.margin
        target = self.deviation.where(began_outside, deviation).clamp(-margin, margin)
        weights = torch.where(deviation.abs() >= margin, 1.0, _INSIDE * began_outside)
        misses = weights * (deviation - target) / self.errors
        return self._by_class(misses.T[:, :, None]), self._by_class(weights.T[:, :, None])

    def _cost(self, deviation: Tensor, lengths: Tensor) -> float:
        price = (lengths.mT @ self.prices @ lengths).sum()
        return float(self._misses(deviation)[0].square().sum() + price)

    def _newton_step(self, head: Decision, deviation: Tensor, lengths: Tensor) -> Tensor:
        misses, weights = self._misses(deviation)
        response = weights * self._slopes(head, self.held_out) @ self.directions.mT
        curvature = response.mT @ response + self.prices
        diagonal = curvature.diagonal(dim1=1, dim2=2)
        diagonal += 1e-6 * diagonal + 1e-12  # a family's deviations add up to zero: it is singular
        return -torch.linalg.solve(curvature, response.mT @ misses + self.prices @ lengths)

    def _slopes(self, head: Decision, sample: Sample) -> Tensor:
        slopes = self.aim.contrast.deviation @ _rate_slopes(head, sample)
        return self._by_class(slopes / self.errors.T[:, :, None])

    def _by_class(self, values: Tensor) -> Tensor:
        """From `(conditions, sets, ...)` to `(classes, constraints, ...)`."""
        return values.unflatten(0, (-1, len(self.classes))).transpose(0, 1).flatten(1, 2).double()


def _rate_slopes(head: Decision, sample: Sample) -> Tensor:
    """`(conditions, groups, hidden)`: each smoothed rate's gradient in its own class's weights."""
    rates = sample.rates
    soft, temperature = smoothed(head.logits(sample.centered) + head.offset.float())
    pull = (soft * (1 - soft) / temperature)[:, rates.classes] * rates.members
    sizes = torch.bincount(rates.groups, minlength=rates.num_groups).tolist()
    by_group = zip(pull.split(sizes), sample.centered.split(sizes), strict=True)
    sums = torch.stack([own.T @ centered for own, centered in by_group], dim=1)
    return sums / rates.counts.T.clamp(min=1)[:, :, None]

"""Move the head as little as it takes to put the training graph's gap on its aim."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ..objectives.budget import FEWEST, Budget, beyond, quantile_offset, smoothed
from ..objectives.criteria import Rates, centered
from .decision import Decision

_STEPS = 12
_RIDGE = 0.03  # of the mean variance: directions in which nodes hardly differ are not trusted


def at_rate(decision: Decision, embedding: Tensor, positive_rate: float | None) -> Decision:
    if positive_rate is None:
        return decision
    offset = quantile_offset(decision.logits(embedding).double(), positive_rate)
    return decision._replace(offset=offset)


def pin(
    decision: Decision,
    embedding: Tensor,
    rates: Rates,
    budget: Budget,
    counts: Tensor,
    uniform: Tensor,
    positive_rate: float | None,
) -> tuple[Decision, float]:
    """Gauss-Newton steps on the real decisions' rates, with the slopes of smoothed ones.

    Each step is the one that changes the logits least in mean square. Training alone leaves the
    gap wandering with the batches' noise, and this takes that out. It uses no node's group to
    predict.

    Args:
        counts: `(groups, conditions)`: the nodes that the aim allows for.
        uniform: The rows of `embedding` that are a fair sample of the graph.

    Returns:
        The decision that came closest, and by how much its gap still exceeds the aim.
    """
    mean, valid = embedding.mean(0), rates.counts >= FEWEST
    centred, classes = embedding - mean, len(decision.bias)
    covariance = (centred.T @ centred).double() / len(centred)
    covariance.diagonal().add_(_RIDGE * covariance.diagonal().mean() + 1e-12)
    inverse = torch.linalg.inv(covariance)
    tolerance = (0.5 / rates.counts.clamp(min=1)).clamp(min=2e-4)  # half a node
    best, least, stride = decision, torch.inf, 1.0
    for _ in range(_STEPS):
        decision = at_rate(
            decision, embedding[uniform] if positive_rate else embedding, positive_rate
        )
        logits = decision.logits(embedding)
        hard = rates(one_hot(decision.choose(logits), classes))
        excess = beyond(centered(hard, valid), budget.aim(hard, counts) / 2)
        size = float(2 * excess.abs().max())
        if size < least:
            best, least = decision, size
            if (excess.abs() <= tolerance).all():
                break
            slopes = _slopes(logits + decision.offset.float(), centred, rates, valid)
            step = _least_change(slopes, inverse, excess.flatten().double())
        else:
            stride /= 2
        change = stride * step.float()
        decision = best._replace(weight=best.weight - change, bias=best.bias + mean @ change)
    return best, least


def _slopes(logits: Tensor, centred: Tensor, rates: Rates, valid: Tensor) -> Tensor:
    """The centred rates' gradients in the head: `(groups · conditions, hidden, classes)`."""
    soft, temperature = smoothed(logits)
    own = one_hot(rates.classes, soft.shape[1])
    by_group = []
    for group, counts in enumerate(rates.counts):
        rows = (rates.groups == group).nonzero()[:, 0]
        share = soft[rows][:, rates.classes] * rates.members[rows] / counts.clamp(min=1)
        by_logit = share[:, :, None] * (own - soft[rows, None]) / temperature
        by_group.append(torch.einsum("nh,nck->chk", centred.index_select(0, rows), by_logit))
    return centered(torch.stack(by_group), valid[..., None, None]).flatten(0, 1).double()


def _least_change(slopes: Tensor, inverse: Tensor, excess: Tensor) -> Tensor:
    directions = inverse @ slopes
    gram = slopes.flatten(1) @ directions.flatten(1).T
    gram.diagonal().add_(1e-3 * gram.diagonal().mean() + 1e-12)
    return torch.einsum("c,chk->hk", torch.linalg.solve(gram, excess), directions)

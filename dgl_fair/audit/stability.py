"""Unfairness and instability, as the NIFTY paper defines them."""

import numpy as np
import torch

from ..kernels.memory import empty
from ..model.inputs import Surroundings
from ..model.model import Model
from .metrics import Array

_MOST_FLIPS = 3


def unfairness(model: Model, given: Surroundings, chosen: Array, weights: Array | None) -> float:
    """The share of predictions that change when every node's sensitive value is flipped.

    With more than two groups it is the mean over moving everyone on by one, two and three groups.
    It is undefined where the model does not see the value.
    """
    encoding, shares = model.encoding, []
    for shift in range(1, min(encoding.groups, _MOST_FLIPS + 1)):
        moved = np.where(given.groups < 0, -1, (given.groups + shift) % encoding.groups)
        values = empty(*given.table.values.shape).copy_(given.table.values)
        values[0, :, -encoding.sensitive_width :] = torch.from_numpy(encoding.indicators(moved))
        shares.append(np.average(_choices(model, given, values) != chosen, weights=weights))
    return float(np.mean(shares)) if shares else np.nan


def instability(model: Model, given: Surroundings, chosen: Array, weights: Array | None) -> float:
    """The share of predictions that change when N(0, 1) noise is added to every input."""
    values, scale = given.table[:2]
    assert scale is not None
    noise = empty(*values.shape).normal_(
        generator=torch.Generator().manual_seed(model.options.seed)
    )
    changed = _choices(model, given, noise.div_(scale[:, None]).add_(values)) != chosen
    return float(np.average(changed, weights=weights))


def _choices(model: Model, given: Surroundings, values: torch.Tensor) -> Array:
    logits = model.logits(given._replace(table=given.table._replace(values=values)))
    return model.decision.choose(logits).numpy()

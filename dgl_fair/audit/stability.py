"""Unfairness and instability, as the NIFTY paper defines them."""

import numpy as np
import torch

from ..kernels.memory import empty
from ..model.inputs import Surroundings
from ..model.model import Model
from .metrics import Array

_MOST_FLIPS = 3


def unfairness(model: Model, given: Surroundings, chosen: Array) -> float:
    """The share of predictions that change when every node's sensitive value is flipped.

    With more than two groups it is the mean over moving everyone on by one, two and three groups.
    It is undefined where the model does not see the value.
    """
    encoding, shares = model.encoding, []
    for shift in range(1, min(encoding.groups, _MOST_FLIPS + 1)):
        moved = np.where(given.groups < 0, -1, (given.groups + shift) % encoding.groups)
        values = empty(*given.table.values.shape).copy_(given.table.values)
        values[0, :, -encoding.sensitive_width :] = torch.from_numpy(encoding.indicators(moved))
        shares.append(_changed(model, given, values, chosen))
    return float(np.mean(shares)) if shares else np.nan


def instability(model: Model, given: Surroundings, chosen: Array, seed: int) -> float:
    """The share of predictions that change when N(0, 1) noise is added to every input."""
    values, scale = given.table[:2]
    assert scale is not None
    noise = empty(*values.shape).normal_(generator=torch.Generator().manual_seed(seed))
    return _changed(model, given, noise.div_(scale[:, None]).add_(values), chosen)


def _changed(model: Model, given: Surroundings, values: torch.Tensor, chosen: Array) -> float:
    logits = model.logits(given._replace(table=given.table._replace(values=values)))
    return float((model.decision.choose(logits).numpy() != chosen).mean())

"""Unfairness and instability, as the NIFTY paper defines them."""

import numpy as np
import torch

from ..data.graph import Graph
from ..kernels.memory import empty
from ..model import Model
from ..nn.layer import Table
from .metrics import Array

_MOST_FLIPS = 3


def unfairness(model: Model, graph: Graph, table: Table, chosen: Array) -> float:
    """The share of predictions that change when every node's sensitive value is flipped.

    With more than two groups it is the mean over moving everyone on by one, two and three groups.
    It is undefined where the model does not see the value.
    """
    encoding, shares = model.encoding, []
    for shift in range(1, min(encoding.groups, _MOST_FLIPS + 1)):
        moved = np.where(graph.groups < 0, -1, (graph.groups + shift) % encoding.groups)
        values = table.values.clone()
        values[0, :, -encoding.sensitive_width :] = torch.from_numpy(encoding.indicators(moved))
        shares.append(_changed(model, graph, table._replace(values=values), chosen))
    return float(np.mean(shares)) if shares else np.nan


def instability(model: Model, graph: Graph, table: Table, chosen: Array, seed: int) -> float:
    """The share of predictions that change when N(0, 1) noise is added to every input."""
    assert table.scale is not None
    noise = empty(*table.values.shape).normal_(generator=torch.Generator().manual_seed(seed))
    values = noise.div_(table.scale[:, None]).add_(table.values)
    return _changed(model, graph, table._replace(values=values), chosen)


def _changed(model: Model, graph: Graph, table: Table, chosen: Array) -> float:
    return float((model.decision.choose(model.logits(graph, table)).numpy() != chosen).mean())

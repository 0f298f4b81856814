"""Whom a person is compared with in the reasons for their score: someone at the threshold.

The baseline belongs to the model, so everyone is held to the same one, whoever else is scored.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..decision.decision import Decision
from ..encoding.encoding import Encoding
from ..encoding.profile import shared_mean
from ..nn.layer import Table
from ..sampling.block import Block
from ..sampling.neighbors import sample_blocks

_NEAREST = 0.1  # the fraction of the training nodes that count as being at the threshold
_FEWEST, _MOST = 50, 1000  # of those nodes
_NEWTON_STEPS = 30
_CLOSE_ENOUGH = 1e-4  # log-odds


def borderline(
    graph: Block, table: Table, nodes: Tensor, logits: Tensor, decision: Decision
) -> dict[str, list[float]]:
    """The mean inputs, before scaling, of the `nodes` that score nearest to the threshold.

    Returns:
        Their `own`, and those of the people `around` them. Either is left out where it would rest
        on too few people, and both where there are more than two classes.
    """
    if logits.shape[1] != 2:
        return {}
    distances = (logits + decision.offset).diff().flatten().abs()
    count = min(max(int(_NEAREST * len(nodes)), _FEWEST), _MOST)
    own = nodes[distances.argsort(stable=True)[:count]]
    # Each neighbour counts once, or the mean could be one hub's.
    around = sample_blocks(graph, own, [1], key=0)[0].indices.unique()
    means: dict[str, Any] = {
        name: [shared_mean(column) for column in table.rows(rows).values[0].T.numpy()]
        for name, rows in (("own", own), ("around", around))
    }
    return {name: values for name, values in means.items() if None not in values}


def at_threshold(
    margin: Callable[[Tensor], Tensor], encoding: Encoding, typical: dict[str, list[float]]
) -> tuple[Tensor, float]:
    """The `(2, width)` inputs of a person and of those around them, and their `margin`.

    They start at what `borderline` gave, or else at the average. Newton's method then brings the
    margin to zero by the least change in standard deviations, or as near as the network can come.
    """
    own, around = (
        encoding.scaled(np.array(typical[name], np.float32))
        if name in typical
        else encoding.average
        for name in ("own", "around")
    )
    inputs, variances = torch.from_numpy(np.stack([own, around])), _variances(encoding)
    tried = []
    for _ in range(_NEWTON_STEPS):
        value = margin(inputs.requires_grad_())
        (slope,), inputs = torch.autograd.grad(value, inputs), inputs.detach()
        tried.append((inputs.clone(), value.item()))
        steepness = (variances * slope.square()).sum().sqrt()
        if abs(value.item()) < _CLOSE_ENOUGH or not steepness:
            break
        distance = (value.item() / steepness).clamp(-1, 1)
        inputs = inputs - distance * variances * slope / steepness
    return min(tried, key=lambda pair: abs(pair[1]))


def typical_links(mean_degree: float, layers: int) -> list[Block]:
    """Blocks of two rows: the seed, and all others. Everyone has the usual number of links."""
    degree = max(round(mean_degree), 1) if mean_degree else 0
    indices = torch.ones(2 * degree, dtype=torch.int32)
    indices[degree : degree + (degree > 1)] = 0  # one of a neighbour's links leads back
    graph = Block.whole(degree * torch.arange(3), indices)
    return [graph] * (layers - 1) + [graph.slice(0, 1)]


def _variances(encoding: Encoding) -> Tensor:
    """Of the scaled inputs. Indicators are not scaled, and the group is not to be moved."""
    mean, deviation = np.array(encoding.mean), np.array(encoding.deviation)
    variances = np.where(deviation == 1, (mean * (1 - mean)).clip(min=0), deviation**2)
    variances[[curve["input"] for curve in encoding.curves]] = 1
    variances = np.pad(variances, (0, encoding.sensitive_width)) * encoding.scaling[0] ** 2
    return torch.from_numpy(variances).float()

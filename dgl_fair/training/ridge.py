"""Ridge regressions on each node's inputs and its neighbours' means, which guide training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..graph.neighbors import neighbor_means
from ..nn.layer import Table
from ..sampling.block import Block

MOST_NODES, _MOST_WIDTH = 50_000, 768
_RIDGES = torch.logspace(-3, 3, 25, dtype=torch.float64)  # times the number of nodes


def ridge_inputs(
    rows: NDArray[Any], graph: Block | None, table: Table, own_only: Sequence[int] = ()
) -> Tensor:
    """These nodes' inputs and their neighbours' means, standardised and of bounded width.

    No means are taken of the inputs that are `own_only`.
    """
    values = table.values[0].numpy()
    parts = [values[rows]]
    if graph is not None:
        parts.append(neighbor_means(graph.indptr.numpy(), graph.indices.numpy(), values, rows))
        parts[1][:, list(own_only)] = 0
    inputs = torch.from_numpy(np.hstack(parts))
    inputs -= inputs.mean(0)
    inputs /= inputs.square().mean(0).sqrt().clamp(min=1e-6)
    if inputs.shape[1] <= _MOST_WIDTH:
        return inputs
    projection = torch.randn(
        inputs.shape[1], _MOST_WIDTH, generator=torch.Generator().manual_seed(0)
    )
    return inputs @ projection / inputs.shape[1] ** 0.5


def member_weights(inputs: Tensor, answers: Tensor, fits: Tensor, ridge: float = 0.0) -> Tensor:
    """`(members, inputs, answers)`: each member's regression, on the nodes that it fits.

    Args:
        inputs: Centred.
        answers: Centred too.
        fits: `(nodes, members)` booleans.
        ridge: Or 0, to have it chosen.
    """
    gram, moments = (inputs.T @ inputs).double(), (inputs.T @ answers).double()
    ridge = ridge or _best_ridge(gram, moments, float(answers.square().sum()), len(inputs))
    weights = []
    for fitted in fits.T:
        left_out = inputs[~fitted]
        own_gram = gram - left_out.T @ left_out + ridge * torch.eye(len(gram))
        weights.append(torch.linalg.solve(own_gram, moments - left_out.T @ answers[~fitted]))
    return torch.stack(weights).float()


def _best_ridge(gram: Tensor, moments: Tensor, total: float, count: int) -> float:
    """By generalised cross-validation (Golub, Heath and Wahba, 1979)."""
    values, vectors = torch.linalg.eigh(gram)
    explained, ridges = (vectors.T @ moments).square().sum(1), count * _RIDGES[:, None]
    errors = total - (explained * (values + 2 * ridges) / (values + ridges) ** 2).sum(1)
    freedom = (values / (values + ridges)).sum(1)
    return float(ridges[(errors / (count - freedom) ** 2).argmin()])

"""How likely each node's inputs make each group, for the budget's term to push on.

The best decisions within a budget shift each score by the chance of the group given the inputs. The
gap's own gradient finds that shift from the few nodes near the threshold, and where those are few
the network learns their groups by heart instead: it loses accuracy, and new people's gap stays. So
on small graphs the term mostly pushes on a ridge regression of the group, fitted to every node. It
only guides training, and is not saved.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..graph.neighbors import neighbor_means
from ..nn.layer import Table
from ..sampling.block import Block
from .members import Members
from .supervision import Supervision

Array = NDArray[Any]

#: With this many nodes of a group for each input, the true group and the estimate count equally.
_NODES_AN_INPUT = 25
_MOST_NODES, _MOST_WIDTH = 50_000, 768
_RIDGES = torch.logspace(-3, 3, 25, dtype=torch.float64)  # times the number of nodes


class Propensity(NamedTuple):
    places: Array  #: each node's row of `chances`, or -1
    chances: NDArray[
        np.float32
    ]  #: `(rows, members, groups)`, each fitted without the member's fold


def fit_propensity(
    known: Supervision,
    folds: Array,
    members: Members,
    graph: Block | None,
    table: Table,
) -> Propensity | None:
    """For the targets of known group, or `None` where they are so many that it would not help.

    Args:
        known: The groups.
        folds: Each node's fold, by which `members` fit it or not.
        members: Of the network.
        graph: The edges, unless the network reads none.
        table: The network's inputs.
    """
    rows = known.rows[known.groups[known.rows] >= 0]
    sizes = known.group_sizes
    plenty = (sizes[sizes > 0].min() / (_NODES_AN_INPUT * table.values.shape[2])) ** 2
    trust = plenty / (1 + plenty)  # in the true groups, which also show what is not linear
    if trust > 0.8 or len(rows) > _MOST_NODES:
        return None
    inputs = _inputs(rows, graph, table)
    truth = torch.eye(known.num_groups)[known.groups[rows]]
    rates = truth.mean(0)
    fits = members.fitting[folds[rows].astype(np.int64)] > 0
    gram, moments = (inputs.T @ inputs).double(), (inputs.T @ (truth - rates)).double()
    ridge = _best_ridge(gram, moments, float((truth - rates).square().sum()), len(rows))
    chances = []
    for fitted in fits.T:
        left_out, answers = inputs[~fitted], (truth - rates)[~fitted]
        own_gram = gram - left_out.T @ left_out + ridge * torch.eye(len(gram))
        weights = torch.linalg.solve(own_gram, moments - left_out.T @ answers).float()
        chances.append(torch.lerp((rates + inputs @ weights).clamp(0, 1), truth, trust))
    places = np.full(len(known.groups), -1, np.int32)
    places[rows] = np.arange(len(rows))
    return Propensity(places, torch.stack(chances, dim=1).numpy())


def _inputs(rows: Array, graph: Block | None, table: Table) -> Tensor:
    """These nodes' inputs and their neighbours' means, standardised and of bounded width."""
    values = table.values[0].numpy()
    parts = [values[rows]]
    if graph is not None:
        parts.append(neighbor_means(graph.indptr.numpy(), graph.indices.numpy(), values, rows))
    inputs = torch.from_numpy(np.hstack(parts))
    inputs -= inputs.mean(0)
    inputs /= inputs.square().mean(0).sqrt().clamp(min=1e-6)
    if inputs.shape[1] <= _MOST_WIDTH:
        return inputs
    projection = torch.randn(
        inputs.shape[1], _MOST_WIDTH, generator=torch.Generator().manual_seed(0)
    )
    return inputs @ projection / inputs.shape[1] ** 0.5


def _best_ridge(gram: Tensor, moments: Tensor, total: float, count: int) -> float:
    """By generalised cross-validation (Golub, Heath and Wahba, 1979)."""
    values, vectors = torch.linalg.eigh(gram)
    explained, ridges = (vectors.T @ moments).square().sum(1), count * _RIDGES[:, None]
    errors = total - (explained * (values + 2 * ridges) / (values + ridges) ** 2).sum(1)
    freedom = (values / (values + ridges)).sum(1)
    return float(ridges[(errors / (count - freedom) ** 2).argmin()])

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

from ..nn.layer import Table
from ..sampling.block import Block
from .members import Members
from .ridge import MOST_NODES, member_weights, ridge_inputs
from .supervision import Supervision

Array = NDArray[Any]

#: With this many nodes of a group for each input, the true group and the estimate count equally.
_NODES_AN_INPUT = 25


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
    if trust > 0.8 or len(rows) > MOST_NODES:
        return None
    inputs = ridge_inputs(rows, graph, table)
    truth = torch.eye(known.num_groups)[known.groups[rows]]
    rates = truth.mean(0)
    fits = members.fitting[folds[rows].astype(np.int64)] > 0
    chances = [
        torch.lerp((rates + inputs @ weights).clamp(0, 1), truth, trust)
        for weights in member_weights(inputs, truth - rates, fits)
    ]
    places = np.full(len(known.groups), -1, np.int32)
    places[rows] = np.arange(len(rows))
    return Propensity(places, torch.stack(chances, dim=1).numpy())

"""What a loss term is given."""

from typing import NamedTuple

from torch import Tensor, nn

from ..nn.layer import Table
from ..nn.network import Network, Output
from ..sampling.block import Block


class Batch(NamedTuple):
    """One step's seeds, sorted by group with unknown groups last, and the graph around them."""

    step: int
    labels: Tensor  #: `(seeds,)`, -1 where unknown
    groups: Tensor  #: `(seeds,)`, -1 where unknown
    bounds: list[int]  #: group g is the seeds from `bounds[g]` up to `bounds[g + 1]`
    blocks: list[Block]  #: unperturbed, like `table`
    table: Table
    #: `(seeds, members)`: the weights of a mean over the network's members that fit each seed.
    fitting: Tensor
    judging: Tensor  #: the same for the members that leave it out, or for all if none does
    #: `(seeds, members, groups)`: each seed's weight in each group's smoothed rate.
    belonging: Tensor
    agility: Tensor  #: `(1,)`: how fast the budget's multipliers move, where 1 is their full speed
    taught: Tensor  #: `(seeds, members, classes)`: the teacher's logits, if there is one


class Term(nn.Module):
    """A loss term. It may have parameters, which train with the network's but are not saved."""

    #: Whether a lower value means a better model, so that it counts in choosing the one to keep.
    selects = False

    def shared_state(self) -> list[Tensor]:
        """What a step changes besides parameters, which ranks must then average."""
        return []

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        """A scalar. View 0 of the output is the unperturbed graph.

        The output's logits are `(views, seeds, members, classes)`.
        """
        raise NotImplementedError


def unperturbed(views: Tensor) -> Tensor:
    """View 0. Where it is the only one, its gradient then needs no copy."""
    return views.squeeze(0) if len(views) == 1 else views[0]

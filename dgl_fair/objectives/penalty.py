"""Pull the batch's groups together, layer by layer: F in Eq. 4 of Deep Fair GNN."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ..kernels.standardize import standardize
from ..nn.network import Network, Output
from .mean_gap import mean_gap
from .sinkhorn import sinkhorn_gap
from .term import Batch, Term, unperturbed
from .wasserstein import wasserstein_gap

#: From standardised points, the groups' bounds and pairs of groups, to a scalar.
Gap = Callable[[Tensor, Sequence[int], Sequence[tuple[int, int]]], Tensor]
#: Each penalty's gap, given `epsilon`.
PENALTIES: dict[str, Callable[[float], Gap]] = {
    "sinkhorn": lambda epsilon: partial(sinkhorn_gap, epsilon=epsilon),
    "mean": lambda _: mean_gap,
    "wasserstein": lambda _: wasserstein_gap,
}


class GroupPenalty(Term):
    """The mean gap over layers, on standardised activations so that shrinking gains nothing."""

    selects = True

    def __init__(self, gap: Gap, *, all_layers: bool) -> None:
        super().__init__()
        self.gap, self.all_layers = gap, all_layers

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        layers = output.representations if self.all_layers else [output.embedding]
        return self.between([unperturbed(layer) for layer in layers], batch.bounds, batch.step)

    def between(self, layers: list[Tensor], starts: list[int], step: int) -> Tensor:
        """For `(seeds, width)` layers, in which group g is the rows `starts[g : g + 2]`."""
        pairs, known = group_pairs(starts, step), starts[-1]
        if not pairs:
            return layers[0].new_zeros(())
        if len({layer.shape[1] for layer in layers}) > 1:
            return torch.stack([self.between([layer], starts, step) for layer in layers]).mean()
        points = torch.stack(layers)
        points = standardize(points if known == points.shape[1] else points[:, :known])
        # Each layer's groups are clouds of their own, so that one call serves them all.
        groups, count = len(starts) - 1, len(layers)
        bounds = [layer * known + start for layer in range(count) for start in starts[:-1]]
        pairs = [(a + k * groups, b + k * groups) for k in range(count) for a, b in pairs]
        return self.gap(points.flatten(0, 1), [*bounds, count * known], pairs)


def group_pairs(bounds: Sequence[int], step: int) -> list[tuple[int, int]]:
    """Each group that is present with one other, so that the cost does not grow with their number.

    The partner changes from step to step, and every pair comes up equally often.
    """
    present = [g for g in range(len(bounds) - 1) if bounds[g + 1] > bounds[g]]
    if len(present) < 2:
        return []
    shift = 1 + step % (len(present) - 1)
    partners = present[shift:] + present[:shift]
    return sorted({(min(pair), max(pair)) for pair in zip(present, partners, strict=True)})

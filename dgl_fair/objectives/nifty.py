"""NIFTY's objective (Agarwal et al., 2021, section 4.1): its views, and Eq. 3."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ..nn.layer import Table
from ..nn.network import Network, Output
from ..sampling.block import Block
from .term import Batch, Term


@dataclass(frozen=True)
class Views:
    """The graph as it is, a noisy view and, where the group is an input, a counterfactual one.

    All share one sample. Noise and flip are a scale and a shift of columns, which the first layer
    applies as it reads the table.
    """

    feature_noise: float  #: pₙ, the chance that a column is perturbed
    edge_drop: float  #: pₑ, the chance that an edge is dropped
    sensitive: int  #: how many of the table's last columns give the group

    def __call__(
        self, blocks: list[Block], table: Table, random: np.random.Generator
    ) -> tuple[list[Block], Table]:
        assert table.scale is not None and table.shift is not None
        views, width = 2 + bool(self.sensitive), table.values.shape[2]
        plain = width - self.sensitive
        scale, shift = np.ones((views, width), np.float32), np.zeros((views, width), np.float32)
        shift[1, :plain] = (random.random(plain) < self.feature_noise) * random.normal(size=plain)
        if self.sensitive == 1:
            scale[2, -1], shift[2, -1] = -1, 1
        elif self.sensitive:  # with more than two groups, everyone is put into one of them
            scale[2, plain:], shift[2, plain + random.integers(self.sensitive)] = 0, 1
        times, plus = (torch.from_numpy(part).to(table.scale) for part in (scale, shift))
        table = Table(table.values, table.scale * times, table.shift * times + plus)
        return [self._thin(block, views, random) for block in blocks], table

    def _thin(self, block: Block, views: int, random: np.random.Generator) -> Block:
        edges = len(block.indices)
        keep = np.ones((views, edges), np.bool_)
        keep[1, random.choice(edges, random.binomial(edges, self.edge_drop), replace=False)] = False
        return block._replace(keep=torch.from_numpy(keep).to(block.indices.device))


class Agreement(Term):
    """Eq. 3, averaged over the perturbed views, with D the cosine distance and t the predictor:

    ½ · (D(t(z), stopgrad(z̃)) + D(t(z̃), stopgrad(z)))
    """

    selects = True

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.predictor = nn.Linear(hidden, hidden)

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        target = nn.functional.normalize(output.embedding.detach(), dim=2)
        # A cosine is linear in its unit target, so each view needs one product.
        wanted = torch.cat([target[1:].sum(0, keepdim=True), target[:1].expand_as(target[1:])])
        predicted = self.predictor(output.embedding)
        cosines = (predicted * wanted).sum(2) / predicted.norm(dim=2).clamp(min=1e-8)
        return 1 - cosines.sum(0).mean() / (2 * (len(target) - 1))

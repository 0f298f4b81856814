"""NIFTY's objective (Agarwal et al., 2021, section 4.1): its views, and Eq. 3."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..kernels.convolve import update
from ..kernels.sample import thin
from ..nn.layer import Table
from ..nn.network import Network, Output
from ..nn.weight import Weight
from ..sampling.block import Block
from .term import Batch, Term


@dataclass(frozen=True)
class Views:
    """The graph as it is, a noisy view and, where the group is an input, a counterfactual one.

    All share one sample, and the first layer applies the flip and the noise as it reads the table.
    A step draws one normal vector on some columns, and each node takes it with a sign of its own.
    """

    feature_noise: float  #: pₙ, the chance that a column is perturbed
    edge_drop: float  #: pₑ, the chance that an edge is dropped
    width: int
    sensitive: int  #: how many of the table's last columns give the group

    def draw(self, random: np.random.Generator) -> NDArray[np.float32]:
        """`(3, views, width)`: each view's scale, shift and noise."""
        drawn = np.zeros((3, 2 + bool(self.sensitive), self.width), np.float32)
        (scale, shift, noise), plain = drawn, self.width - self.sensitive
        scale[:] = 1
        noise[1, :plain] = (random.random(plain) < self.feature_noise) * random.normal(size=plain)
        if self.sensitive == 1:
            scale[2, -1], shift[2, -1] = -1, 1
        elif self.sensitive:  # with more than two groups, everyone is put into one of them
            scale[2, plain:], shift[2, plain + random.integers(self.sensitive)] = 0, 1
        return drawn

    def __call__(
        self, blocks: list[Block], table: Table, drawn: Tensor, key: Tensor
    ) -> tuple[list[Block], Table]:
        assert table.scale is not None
        assert table.shift is not None
        (scale, shift, noise), salt = drawn, key >> 20 & 0xFFFFFFFF
        thinned = [
            block._replace(keep=thin(block.indices, len(scale), self.edge_drop, key + layer))
            for layer, block in enumerate(blocks)
        ]
        scaling = table.scale * scale, table.shift * scale + shift
        return thinned, Table(table.values, *scaling, noise, salt)


class Agreement(Term):
    """Eq. 3, averaged over the perturbed views, with D the cosine distance and t the predictor:

    ½ · (D(t(z), stopgrad(z̃)) + D(t(z̃), stopgrad(z)))

    Embeddings are measured from the batch's mean. A large shared bias would otherwise satisfy it.
    """

    selects = True

    def __init__(self, hidden: int, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.predictor = Weight(hidden, hidden, normalized=False, generator=generator)
        self.bias = nn.Parameter(torch.zeros(hidden))

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        z = output.embedding - output.embedding[0].mean(0)
        target = nn.functional.normalize(z.detach(), dim=2)
        # A cosine is linear in its unit target, so each view needs one product.
        wanted = torch.cat([target[1:].sum(0, keepdim=True), target[:1].expand_as(target[1:])])
        predicted = update(z, self.predictor(), self.bias, relu=False)
        cosines = (predicted * wanted).sum(2) / predicted.norm(dim=2).clamp(min=1e-8)
        return 1 - cosines.sum(0).mean() / (2 * (len(target) - 1))

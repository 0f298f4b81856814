"""NIFTY's objective (Agarwal et al., 2021, section 4.1): its views, and Eq. 3."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..kernels.convolve import update
from ..nn.weight import Weight
from ..kernels.sample import thin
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
    width: int
    sensitive: int  #: how many of the table's last columns give the group

    def draw(self, random: np.random.Generator) -> NDArray[np.float32]:
        """`(2, views, width)`: each view's scale and shift of the inputs."""
        noise = np.zeros((2, 2 + bool(self.sensitive), self.width), np.float32)
        (scale, shift), plain = noise, self.width - self.sensitive
        scale[:] = 1
        shift[1, :plain] = (random.random(plain) < self.feature_noise) * random.normal(size=plain)
        if self.sensitive == 1:
            scale[2, -1], shift[2, -1] = -1, 1
        elif self.sensitive:  # with more than two groups, everyone is put into one of them
            scale[2, plain:], shift[2, plain + random.integers(self.sensitive)] = 0, 1
        return noise

    def __call__(
        self, blocks: list[Block], table: Table, noise: Tensor, key: Tensor
    ) -> tuple[list[Block], Table]:
        assert table.scale is not None
        assert table.shift is not None
        scale, shift = noise
        thinned = [
            block._replace(keep=thin(block.indices, len(scale), self.edge_drop, key + layer))
            for layer, block in enumerate(blocks)
        ]
        return thinned, Table(table.values, table.scale * scale, table.shift * scale + shift)


class Agreement(Term):
    """Eq. 3, averaged over the perturbed views, with D the cosine distance and t the predictor:

    ½ · (D(t(z), stopgrad(z̃)) + D(t(z̃), stopgrad(z)))
    """

    selects = True

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.predictor = Weight(hidden, hidden, normalized=False)
        self.bias = nn.Parameter(torch.zeros(hidden))

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        import os

        z = output.embedding
        if os.environ.get("C"):
            z = z - z[0].mean(0)
        target = nn.functional.normalize(z.detach(), dim=2)
        # A cosine is linear in its unit target, so each view needs one product.
        wanted = torch.cat([target[1:].sum(0, keepdim=True), target[:1].expand_as(target[1:])])
        predicted = update(z, self.predictor(), self.bias, relu=False)
        cosines = (predicted * wanted).sum(2) / predicted.norm(dim=2).clamp(min=1e-8)
        return 1 - cosines.sum(0).mean() / (2 * (len(target) - 1))

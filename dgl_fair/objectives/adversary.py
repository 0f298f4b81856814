"""FairGNN's three additions to a classifier (Dai and Wang, 2021)."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from ..nn.backbones import build_network
from ..nn.network import Network, Output, Shape
from .term import Batch, Term, unperturbed


class Adversary(Term):
    """An estimator of unknown groups, a linear adversary, and a covariance penalty.

    The adversary learns to read the group from the embedding, and the network gets its gradient
    reversed. The penalty is the absolute covariance between group and score.
    """

    def __init__(
        self,
        shape: Shape,
        groups: int,
        *,
        adversary: float,
        covariance: float,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.estimator = build_network(
            "gcn", replace(shape, classes=groups, lipschitz="none"), generator
        )
        self.adversary = nn.utils.skip_init(nn.Linear, shape.hidden, groups)
        bound = shape.hidden**-0.5  # as `nn.Linear` would draw them, but from our own generator
        for parameter in self.adversary.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator=generator)
        self.adversary_weight, self.covariance_weight = adversary, covariance

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        embedding, known = unperturbed(output.embedding), batch.bounds[-1]
        guess = unperturbed(self.estimator(batch.blocks, batch.table, len(embedding)).logits)
        estimate = cross_entropy(guess, batch.groups, ignore_index=-1, reduction="sum")
        given = one_hot(batch.groups[:known], guess.shape[1])
        groups = torch.cat([given, guess[known:].detach().softmax(1)])

        fixed = embedding.detach()
        reversed_ = fixed - self.adversary_weight * (embedding - fixed)
        unmasking = cross_entropy(self.adversary(reversed_), groups)

        scores = (unperturbed(output.logits).softmax(2) * batch.fitting[:, :, None]).sum(1)
        covariance = (groups - groups.mean(0)).T @ (scores - scores.mean(0)) / len(scores)
        return (
            estimate / max(known, 1) + unmasking + self.covariance_weight * covariance.abs().mean()
        )

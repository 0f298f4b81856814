"""Weight matrices, whose initial values come from a given generator."""

import torch
from torch import Generator, Tensor, nn

from ..kernels.normalize import normalize


class Weight(nn.Module):
    """`(in_feats, out_feats)` weights. Calling it gives W ÷ σ(W) where `normalized`, else W.

    This is Eq. 5 of NIFTY. In training σ takes one power step a call. In evaluation it is exact,
    and a call changes no state.
    """

    right: Tensor

    def __init__(
        self, in_feats: int, out_feats: int, *, normalized: bool, generator: Generator | None = None
    ) -> None:
        super().__init__()
        self.normalized = normalized
        self.matrix = nn.Parameter(torch.empty(in_feats, out_feats))
        nn.init.xavier_uniform_(self.matrix, generator=generator)
        if normalized:
            top = torch.linalg.svd(self.matrix.detach(), full_matrices=False).Vh[0]
            self.register_buffer("right", top.contiguous().clone())

    def forward(self) -> Tensor:
        if not self.normalized:
            return self.matrix
        if self.training:
            return normalize(self.matrix, self.right)
        return self.matrix / spectral_norm(self.matrix)


class SeededLinear(nn.Linear):
    """torch's linear layer, with the same initial distribution but drawn from `generator`."""

    def __init__(
        self, in_feats: int, out_feats: int, *, bias: bool = True, generator: Generator | None
    ) -> None:
        super().__init__(in_feats, out_feats, bias)
        bound = in_feats**-0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator=generator)

    def reset_parameters(self) -> None:
        """Keep torch's constructor from drawing on the global generator."""


def spectral_norm(matrix: Tensor) -> Tensor:
    """The largest singular value, through the smaller Gram matrix: faster than an SVD."""
    tall = (matrix if len(matrix) >= matrix.shape[1] else matrix.T).double()
    return torch.linalg.eigvalsh(tall.T @ tall)[-1].sqrt().to(matrix.dtype)

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ..kernels.memory import empty
from ..sampling.block import Block
from .gcn import GCNConv
from .layer import Table


class PReLUConv(GCNConv):
    """Deep Graph Infomax's encoder layer (Veličković et al., 2019): a GCN with a learnt slope."""

    def __init__(self, in_feats: int, out_feats: int, **options: Any) -> None:
        super().__init__(in_feats, out_feats, **options)
        self.activation = nn.PReLU()

    def propagate(self, block: Block, table: Table) -> Tensor:
        return _PReLU.apply(super().propagate(block, table), self.activation.weight)


class _PReLU(torch.autograd.Function):
    """As torch's, whose backward pass on the CPU takes longer than the layer's."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, slope: Tensor) -> Tensor:
        negative = torch.clamp(z, max=0, out=_like(z))
        ctx.save_for_backward(negative, slope)
        return torch.addcmul(z, negative, slope - 1, out=_like(z))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        negative, slope = ctx.saved_tensors
        grad_slope = grad.flatten() @ negative.flatten()
        out = torch.sign(negative, out=_like(grad))
        return torch.addcmul(grad, out.mul_(1 - slope), grad, out=out), grad_slope[None]


def _like(tensor: Tensor) -> Tensor:
    return empty(*tensor.shape, device=tensor.device).to(tensor.dtype)

"""Layers on the fused kernels, called like DGL's: `conv(block, h)`."""

from .gcn import GCNConv
from .gin import GINConv
from .sage import SAGEConv

__all__ = ["GCNConv", "GINConv", "SAGEConv"]

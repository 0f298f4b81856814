"""Graph structure in, blocks out."""

from typing import TYPE_CHECKING

from .._lazy import lazy_exports

if TYPE_CHECKING:
    from .dgl_samplers import NeighborSampler

__all__ = ["NeighborSampler"]
__getattr__ = lazy_exports(__name__, NeighborSampler="dgl_samplers")

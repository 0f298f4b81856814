"""Graph structure in, blocks out."""

import lazy_loader

# `NeighborSampler` imports DGL, which the rest of this package does without.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

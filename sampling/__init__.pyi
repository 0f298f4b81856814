from .dgl_samplers import NeighborSampler as NeighborSampler

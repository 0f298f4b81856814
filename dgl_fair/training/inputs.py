"""A `Graph` as the tensors that networks and samplers take."""

import torch

from ..data.encoding import Encoding
from ..data.graph import Graph
from ..errors import InputError
from ..nn.layer import Table
from ..sampling.block import Block


def structure(graph: Graph) -> Block:
    return Block.whole(torch.from_numpy(graph.indptr), torch.from_numpy(graph.indices))


def encoded(graph: Graph, encoding: Encoding) -> Table:
    return Table(*(part[None] for part in encoding.transform(graph)))


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(
            f"device is cuda, but torch {torch.__version__} sees no GPU. Use --device cpu, or "
            "install a CUDA build of torch on a machine that has one."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")

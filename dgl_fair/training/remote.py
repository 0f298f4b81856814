"""Batches from a graph that DGL's servers hold."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..distributed.deadlines import deadline
from ..distributed.servers import SERVERS, RemoteGraph
from ..encoding.encoding import Encoding
from ..errors import InputError
from ..model.inference import infer
from ..model.inputs import scaled
from ..nn.layer import Table
from ..nn.network import Network, Output
from ..options import Options
from ..sampling.block import Block
from ..sampling.dgl_samplers import DGLBlocks
from ..sampling.neighbors import compacted
from .feeds import to_device


class RemoteFeed:
    """Uses DGL's distributed sampler, in checks too: exact ones would move the graph."""

    on_device = False

    def __init__(
        self, graph: RemoteGraph, encoding: Encoding, options: Options, device: torch.device
    ) -> None:
        if not isinstance(options.sampler, str):
            raise InputError("A partitioned graph is sampled by DGL's servers. Leave out sampler.")
        self.graph, self.encoding, self.options, self.device = graph, encoding, options, device
        self._sample = DGLBlocks(graph.served, "dgl", graph.degrees, options.fanouts)

    def __call__(self, seeds: Tensor, key: Tensor) -> tuple[list[Block], Table]:
        blocks, table = self._fetch(seeds, key)
        table = table.rounded() if self.options.precision == "bfloat16" else table
        return to_device(blocks, table, self.device)

    def outputs(self, network: Network, nodes: Tensor, *, exact: bool) -> Iterator[Output]:
        for seeds in nodes.split(2048):
            yield from infer(network, *self._fetch(seeds, torch.tensor(0)))

    def _fetch(self, seeds: Tensor, key: Tensor) -> tuple[list[Block], Table]:
        with deadline(SERVERS):
            first, *others = self._sample(seeds, key)
            first, rows = compacted(first)
            values = self.graph.served.ndata["x"][rows.long()]
        if self.encoding.sensitive_width:
            groups = self.encoding.indicators(self.graph.groups[rows.numpy()])
            values = torch.cat([values, torch.from_numpy(groups)], dim=1)
        return [first, *others], scaled(values.numpy(), self.encoding)

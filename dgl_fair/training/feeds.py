"""Where a step's blocks and features come from."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import torch
from torch import Tensor

from ..devices import fits
from ..kernels.backend import has_loops
from ..kernels.sample import Key
from ..model.inference import infer_where_it_fits
from ..nn.layer import Table
from ..nn.network import Network, Output
from ..options import Options
from ..sampling.block import Block
from ..sampling.loader import upload
from ..sampling.neighbors import ALL, compacted, exact_blocks, sample_blocks
from .first_hop import MixedTable, without_edges


class Feed(Protocol):
    #: Whether a batch is made on the device from start to end.
    on_device: bool

    def __call__(self, seeds: Tensor, key: Tensor) -> tuple[list[Block], Table]:
        """Sampled blocks on the device, and the table that the first one reads."""

    def outputs(self, network: Network, nodes: Tensor, *, exact: bool) -> Iterator[Output]:
        """What a trained network makes of these nodes, chunk by chunk."""


class LocalFeed:
    """A graph that this machine holds.

    Where it fits, it is resident on the device, and our sampler runs there too. Otherwise the host
    samples, and each batch's rows of the table are streamed to the device. From a `MixedTable`, the
    first layer's hop is not sampled.
    """

    def __init__(self, graph: Block, table: Table, options: Options, device: torch.device) -> None:
        self.graph = graph = graph.ready_to_sample()
        self.exact_table, self.options, self.device = table, options, device
        self.mixed = isinstance(table, MixedTable)
        self.fanouts = options.fanouts[self.mixed :]  #: of the hops that are sampled
        table = table.rounded() if options.precision == "bfloat16" else table
        edge_bytes = graph.indices.nbytes * (1 if graph.weights is None else 3)
        self.resident = fits(table.values.nbytes + edge_bytes, device)
        ours = options.sampler == "fast" and ALL not in self.fanouts
        self.on_device = self.resident and ours and has_loops(device)
        self.table = table.to(device) if self.resident else table
        self.degrees = self.graph.degrees.to(device if self.resident else "cpu")
        self._sample = self._sampler(self.graph.to(device) if self.on_device else self.graph)

    def _sampler(self, graph: Block) -> Callable[[Tensor, Tensor], list[Block]]:
        if self.options.sampler == "fast" or not self.fanouts:
            return lambda seeds, key: self._sample_blocks(graph, seeds, key)
        from ..sampling.dgl_samplers import DGLBlocks

        sample = DGLBlocks.local(graph, self.options.sampler, self.fanouts)
        return lambda seeds, key: self._completed(sample(seeds, key), seeds, graph)

    def _sample_blocks(self, graph: Block, seeds: Tensor, key: Key) -> list[Block]:
        return self._completed(sample_blocks(graph, seeds, self.fanouts, key), seeds, graph)

    def _completed(self, blocks: list[Block], seeds: Tensor, graph: Block) -> list[Block]:
        """One block a layer, from those of the sampled hops."""
        if not self.mixed:
            return blocks
        rows = seeds.int()
        if blocks:
            blocks[0], rows = compacted(blocks[0]._replace(degrees=graph.degrees))
        return [without_edges(rows, graph.degrees), *blocks]

    def __call__(self, seeds: Tensor, key: Tensor) -> tuple[list[Block], Table]:
        if self.on_device:
            return self._sample(*upload([seeds, key], self.device)), self.table
        first, *others = self._sample(seeds, key)
        first, table = first._replace(degrees=self.degrees), self.table
        if not self.resident:
            first, rows = compacted(first)
            table = table.rows(rows)
        return to_device([first, *others], table, self.device)

    def outputs(self, network: Network, nodes: Tensor, *, exact: bool) -> Iterator[Output]:
        table, rows = self.exact_table, None
        if exact:
            blocks, rows = self._exact_blocks(nodes)
        else:
            blocks = self._sample_blocks(self.graph, nodes, self.options.seed)
        if rows is None and self.table.values.dtype == torch.float32:
            table = self.table
        return infer_where_it_fits(network, blocks, table if rows is None else table.rows(rows))

    def _exact_blocks(self, nodes: Tensor) -> tuple[list[Block], Tensor | None]:
        everyone = len(nodes) == len(self.graph.dst)
        blocks, rows = exact_blocks(self.graph, None if everyone else nodes, self.fanouts)
        if not self.mixed:
            return blocks, rows
        first = without_edges(self.graph.dst if rows is None else rows.int(), self.graph.degrees)
        return [first, *blocks], None


def to_device(blocks: list[Block], table: Table, device: torch.device) -> tuple[list[Block], Table]:
    if device.type == "cpu":
        return blocks, table
    return [_uploaded(block, device) for block in blocks], _uploaded(table, device)


def _uploaded(parts: Any, device: torch.device) -> Any:
    """A named tuple with its tensors on the device."""
    given = {name: part for name, part in parts._asdict().items() if part is not None}
    return parts._replace(**dict(zip(given, upload([*given.values()], device), strict=True)))

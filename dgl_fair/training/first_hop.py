"""The first layer's mix of each node with all its neighbours, computed once for a whole run.

That mix is linear in inputs that never change. With it in a table, a step reads one row for a node
in place of one for each sampled neighbour, and samples one hop fewer.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..choices import backbone_name
from ..errors import InputError
from ..kernels.compressed import Compressed
from ..kernels.gather import Gather
from ..kernels.pages import LARGE, allocate
from ..model.inference import chunks
from ..nn.backbones import build_network
from ..nn.layer import Table
from ..nn.network import Shape
from ..options import Options
from ..sampling.block import Block

_USUAL_STEPS = 200  # of a run that stops by itself


class MixedTable(Table):
    """Rows that the first layer has mixed already, and so reads as they are."""

    #: The same rows, where most of their cells are alike and the host is to read them.
    compressed: Compressed | None = None

    def gather(self, block: Block, *, concat: bool = False, **weights: Any) -> Gather:
        return Gather(block.indptr, block.indices, block.dst, False, compressed=self.compressed)

    def rounded(self) -> "MixedTable":
        return MixedTable(self.values.bfloat16())

    def to(self, device: torch.device) -> "MixedTable":
        return self if device == self.values.device else MixedTable(self.values.to(device))


def mix_first_hop(graph: Block, table: Table, options: Options, shape: Shape) -> MixedTable:
    """One pass over every edge, on the host."""
    from ..kernels.cpu.convolve import aggregate

    layer = build_network(options.backbone, shape, torch.Generator()).layers[0]
    size = 1, len(graph.dst), _mixed_width(options, shape)
    mixed = torch.from_numpy(allocate(size, np.float32))
    for start, chunk in chunks(graph, torch.device("cpu")):
        rows = mixed[:, start : start + len(chunk.dst)]
        aggregate(table.values, layer.mix(chunk, table), rows)
    result = MixedTable(mixed)
    result.compressed = Compressed.of(mixed[0].numpy())
    return result


def without_edges(rows: Tensor, degrees: Tensor) -> Block:
    """The first layer's block, for these rows of a `MixedTable`."""
    indptr = torch.zeros(len(rows) + 1, dtype=torch.int64, device=rows.device)
    return Block(indptr, rows[:0], rows, degrees)


def wants_exact_hop(options: Options, shape: Shape, num_nodes: int, num_labels: int) -> bool:
    """What `first_hop` says. `auto` takes it where it hides nothing, fits and pays."""
    obstacle = _obstacle(options)
    if options.first_hop == "exact" and obstacle:
        raise InputError(f'first_hop="exact" does not work with {obstacle}. Use "sampled".')
    if options.first_hop != "auto":
        return options.first_hop == "exact" and options.backbone != "mlp"
    if obstacle or options.backbone == "mlp" or options.sampler != "fast":
        return False
    fits = 4 * num_nodes * _mixed_width(options, shape) <= LARGE
    return (
        fits and _reads_saved(options, shape, num_nodes, num_labels) > num_nodes * shape.mean_degree
    )


def _obstacle(options: Options) -> str | None:
    """What needs the neighbours' own rows, if anything does."""
    backbone = backbone_name(options.backbone)
    obstacles = {
        "stability, which perturbs each neighbour": options.stability,
        "an adversary": options.adversary,
        f"the backbone {backbone}": not options.backbone_traits.mixes_fixed_inputs,
        "a sampler object": not isinstance(options.sampler, str),
    }
    return next((name for name, found in obstacles.items() if found), None)


def _mixed_width(options: Options, shape: Shape) -> int:
    return shape.width * (2 if options.backbone_traits.concatenates else 1)


def _reads_saved(options: Options, shape: Shape, num_nodes: int, num_labels: int) -> float:
    """About how many rows of the table the sampled first hop would read in the whole run."""
    first, *others = (
        min(shape.mean_degree, size) if size >= 0 else shape.mean_degree for size in shape.fanouts
    )
    mixed_a_step = min(options.batch_size * math.prod(1 + drawn for drawn in others), num_nodes)
    steps = _USUAL_STEPS
    if options.epochs is not None:
        steps = options.epochs * math.ceil(num_labels / options.batch_size)
    return steps * mixed_a_step * first

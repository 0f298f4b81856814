"""Running a trained network layer by layer, a bounded number of nodes at a time."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import torch
from torch import Tensor

from ..devices import fits
from ..kernels.memory import empty
from ..nn.layer import Layer, Table
from ..nn.network import Network, Output
from ..sampling.block import Block

_ROWS, _EDGES = 1 << 15, 1 << 20  # a chunk's most, unless one node alone has more edges


@torch.no_grad()
def infer(network: Network, blocks: Sequence[Block], table: Table) -> Iterator[Output]:
    """The last block's destinations, chunk by chunk. Only the inner layers' states are held."""
    device, tables = network.bias.device, []
    table = table.to(device)
    if not network.layers:  # the user's own, which can only be run as a whole
        yield network(blocks, table, len(blocks[-1].dst))
        return
    for layer, block in zip(network.layers, blocks[:-1], strict=False):
        table = Table(_whole_layer(layer, block, table, device))
        tables.append(table.values)
    whole = all(block is blocks[-1] for block in blocks)  # then a chunk's rows lie together
    for start, chunk in chunks(blocks[-1], device):
        states, rows = [network.layers[-1].propagate(chunk, table)], chunk.dst
        for values, block in zip(tables[::-1], blocks[-2::-1], strict=True):
            states.insert(
                0, values.narrow(1, start, len(rows)) if whole else values.index_select(1, rows)
            )
            rows = block.dst.to(device).index_select(0, rows)
        yield network.read_out(states)


def infer_where_it_fits(network: Network, blocks: list[Block], table: Table) -> Iterator[Output]:
    """Infer on the network's device, or on the host where a layer's states would not fit there."""
    if fits(_working_bytes(network, blocks, table), network.bias.device):
        return infer(network, blocks, table)
    return infer(deepcopy(network).cpu(), blocks, table)


def _working_bytes(network: Network, blocks: Sequence[Block], table: Table) -> int:
    """What `infer` adds on the device, allowing for states of twice the hidden width."""
    states = sum(len(block.dst) for block in blocks[:-1]) * 8 * network.shape.hidden
    is_there = table.values.device == network.bias.device
    return states + (0 if is_there else table.values.nbytes)


def _whole_layer(layer: Layer, block: Block, table: Table, device: torch.device) -> Tensor:
    out = None
    for start, chunk in chunks(block, device):
        state = layer.propagate(chunk, table)
        if len(chunk.dst) == len(block.dst):
            return state
        if out is None:
            out = empty(len(state), len(block.dst), state.shape[2], device=device)
        out[:, start : start + len(chunk.dst)] = state
    assert out is not None
    return out


def chunks(block: Block, device: torch.device) -> Iterator[tuple[int, Block]]:
    """A block in slices of bounded size on `device`, each with the place of its first row."""
    block, start = block._replace(degrees=block.degrees.to(device)), 0
    while start < len(block.dst):
        full = int(torch.searchsorted(block.indptr, block.indptr[start] + _EDGES))
        stop = min(start + _ROWS, full, len(block.dst))
        yield start, block.slice(start, stop).to(device)
        start = stop

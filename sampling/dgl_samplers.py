"""Our sampler as a DGL sampler, and any DGL sampler as a source of our blocks."""

import multiprocessing
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._dgl_setup import import_dgl
from ..errors import InputError
from ..kernels.sample import relabel, take
from .block import DEGREE, WEIGHT, Block, relative_weights
from .neighbors import ALL, compacted, hops, with_repeated_seeds

dgl = import_dgl("A DGL sampler", "The default sampler, fast, does without.")
# A loader's workers import DGL as they start, which needs what importing this package prepares.
multiprocessing.set_forkserver_preload(["dgl_fair", "__main__"])


class NeighborSampler(dgl.dataloading.BlockSampler):  # type: ignore[name-defined]
    """A faster `dgl.dataloading.NeighborSampler`, for homogeneous graphs in host memory.

    It draws uniformly without replacement, and its blocks are DGL's own, for any layer. They also
    carry whole-graph degrees, by which `GINConv` and `GCNConv` scale a sampled sum.

    Args:
        fanouts: Neighbours to draw for each layer, first layer first; -1 keeps them all.
        seed: Fixes the sequence of samples. By default they follow `torch.manual_seed`.
        weight: The key in `g.edata` of weights to draw by, so that a heavy edge may be drawn more
            than once. Under that key, each block then has the `edge_weight` with which a layer's
            mean estimates the weighted mean of all neighbours.
        prefetch: DGL's `prefetch_node_feats`, `prefetch_labels` and the like.
    """

    def __init__(
        self,
        fanouts: Sequence[int],
        *,
        seed: int | None = None,
        weight: str | None = None,
        **prefetch: Any,
    ) -> None:
        super().__init__(**prefetch)
        self.fanouts, self.seed, self.weight = list(fanouts), seed, weight
        self._calls = 0
        self._cached: tuple[Any, Block, Tensor] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cached": None}

    def sample_blocks(
        self, g: Any, seed_nodes: Any, exclude_eids: Any = None
    ) -> tuple[Tensor, Tensor, list[Any]]:
        """Sample the neighbourhoods of some nodes, as DGL's `DataLoader` does for each batch.

        Args:
            g: A homogeneous DGL graph in host memory.
            seed_nodes: The nodes whose outputs are wanted.
            exclude_eids: Must be `None`, since this sampler is for node tasks.

        Returns:
            The nodes whose features are needed, the seeds, and a block for each layer.
        """
        if exclude_eids is not None:
            raise ValueError("This sampler is for node tasks, and cannot exclude edges.")
        graph, edge_ids = self._structure(g)
        nodes = seeds = torch.as_tensor(seed_nodes, dtype=g.idtype)
        if len(seeds) and not 0 <= seeds.min() <= seeds.max() < g.num_nodes():
            raise ValueError(f"Seed nodes must lie between 0 and {g.num_nodes() - 1}.")
        blocks = []
        for block, sources, positions in hops(
            graph, seeds, self.fanouts, self._next_key(), compact=True
        ):
            assert sources is not None
            made, dst, nodes = _as_dgl(block, g.idtype), nodes, sources.to(g.idtype)
            edges = edge_ids.index_select(0, positions) if len(edge_ids) else positions
            # Like DGL's own blocks, these fetch the graph's features on first use.
            dgl.utils.set_new_frames(
                made,
                node_frames=dgl.utils.extract_node_subframes_for_block(g, [nodes], [dst]),
                edge_frames=dgl.utils.extract_edge_subframes(g, [edges.to(g.idtype)]),
            )
            made.srcdata[DEGREE] = block.degrees
            if self.weight is not None:
                made.edata[self.weight] = block.weights
            blocks.append(made)
        return nodes, seeds, blocks[::-1]

    def _structure(self, g: Any) -> tuple[Block, Tensor]:
        size = (g.num_nodes(), g.num_edges())
        cached = self._cached
        if (
            not cached
            or cached[0]() is not g
            or (len(cached[1].dst), len(cached[1].indices)) != size
        ):
            if not g.is_homogeneous or g.device.type != "cpu":
                raise ValueError("This sampler needs a homogeneous graph in host memory.")
            edge_ids = g.adj_tensors("csc")[2]
            if len(edge_ids) and bool((edge_ids.diff() > 0).all()):
                edge_ids = edge_ids[:0]  # already in order, so a position is an id
            weights = None if self.weight is None else g.edata[self.weight].detach().float()
            if weights is not None and not bool((weights.isfinite() & (weights >= 0)).all()):
                raise ValueError(f"edata[{self.weight!r}] must hold finite weights of 0 or more.")
            cached = weakref.ref(g), Block.from_dgl(g, weights).ready_to_sample(), edge_ids
        self._cached = cached
        return cached[1:]

    def _next_key(self) -> int:
        if self.seed is None:
            return int(torch.randint(2**62, ()))
        self._calls += 1
        # Workers start each epoch from a copy of the count, so their own seed tells them apart.
        worker = torch.utils.data.get_worker_info()
        return hash((self.seed, self._calls, worker.seed if worker else 0)) % 2**62


def _as_dgl(block: Block, idtype: torch.dtype) -> Any:
    """`dgl.create_block`, less its search for the largest index, which is slow."""
    from dgl.heterograph import DGLBlock
    from dgl.heterograph_index import create_unitgraph_from_csr

    # DGL takes a block without edge ids, but some of its sums over edges then crash.
    edge_ids = torch.arange(len(block.indices), dtype=idtype)
    csc = block.indptr.to(idtype), block.indices.to(idtype), edge_ids
    sizes, formats = (len(block.degrees), len(block.dst)), ["coo", "csr", "csc"]
    index = create_unitgraph_from_csr(2, *sizes, *csc, formats, transpose=True)
    return DGLBlock(index, (["_N"], ["_N"]), ["_E"])


class DGLBlocks:
    """Draws with a DGL sampler, and returns what `neighbors.sample_blocks` does.

    Args:
        sampler: Any DGL sampler, or `dgl` for `sample_neighbors`, by which its `NeighborSampler`
            draws. That class spends most of its time renumbering the nodes, which our layers do not
            need, and in an order that does not repeat. `dgl` draws by any weights in `g.edata`, and
            with replacement, since only then is the sample's mean unbiased. Another sampler is
            taken to draw uniformly.

    DGL keeps a generator for each thread, so fits in threads do not disturb each other. But it
    mixes the thread's number into the seed, so a sample repeats only on the same thread.
    """

    def __init__(self, g: Any, sampler: Any, degrees: Tensor, fanouts: Sequence[int]) -> None:
        self.g, self.sampler, self.degrees, self.fanouts = g, sampler, degrees, fanouts
        self.weighted = WEIGHT in g.edata

    @classmethod
    def local(cls, graph: Block, sampler: Any, fanouts: Sequence[int]) -> "DGLBlocks":
        """For a graph that this machine holds."""
        csc = (graph.indptr, graph.indices.long(), torch.empty(0, dtype=torch.int64))
        g = dgl.graph(("csc", csc), num_nodes=len(graph.dst))
        if graph.weights is not None:
            g.edata[WEIGHT] = graph.weights
        return cls(g, sampler, graph.degrees, fanouts)

    def __call__(self, seeds: Tensor, key: Tensor) -> list[Block]:
        dgl.seed(int(key) % (2**31 - 1))
        draw = self._hop_by_hop if isinstance(self.sampler, str) else self._at_once
        distinct, places = seeds.unique(return_inverse=True)
        if len(distinct) == len(seeds):
            return draw(seeds)
        return with_repeated_seeds(draw(distinct), places)  # DGL's blocks cannot repeat a node

    def _hop_by_hop(self, nodes: Tensor) -> list[Block]:
        blocks: list[Block] = []
        for fanout in self.fanouts[::-1]:
            if blocks:
                blocks[0], nodes = compacted(blocks[0])
            blocks.insert(0, self._hop(nodes.int(), fanout))
        return blocks

    def _hop(self, nodes: Tensor, fanout: int) -> Block:
        by_weight = {"prob": WEIGHT, "replace": True} if self.weighted and fanout != ALL else {}
        sample = self.g.sample_neighbors(nodes.long(), fanout, **by_weight)
        sources, targets = (ends.int() for ends in sample.edges())
        places = relabel(nodes, targets, len(self.degrees))[1].numpy()
        # One machine lists the edges in the order of the nodes, but servers each list their own.
        order = slice(None) if (places[1:] >= places[:-1]).all() else places.argsort(kind="stable")
        rows = np.arange(len(nodes) + 1, dtype=np.int32)
        indptr = torch.from_numpy(places[order].searchsorted(rows))
        block = Block(indptr, sources[order], nodes, self.degrees)
        if self.weighted and fanout == ALL:
            weights = self.g.edata[WEIGHT][sample.edata[dgl.EID][order]]
            return block._replace(weights=relative_weights(indptr, weights))
        return block

    def _at_once(self, seeds: Tensor) -> list[Block]:
        drawn, layers = self.sampler.sample(self.g, seeds.long()), len(self.fanouts)
        parts = drawn[2] if isinstance(drawn, tuple) else drawn
        parts = parts if isinstance(parts, list) else [parts] * layers  # a subgraph
        if len(parts) != layers:
            raise InputError(
                f"The sampler draws {len(parts)} blocks for {layers} layers. "
                "Give it one fanout a layer."
            )
        if not torch.equal(parts[-1].dstdata[dgl.NID][: len(seeds)], seeds.long()):
            raise InputError("The sampler must return its seed nodes first, as DGL's blocks do.")
        blocks = [self._convert(part, outermost=layer == 0) for layer, part in enumerate(parts)]
        if not self.weighted:
            return blocks
        return [b._replace(weights=self._weights(p)) for b, p in zip(blocks, parts, strict=True)]

    def _weights(self, part: Any) -> Tensor:
        """The graph's weights of a sample's edges, in the order of its CSC arrays."""
        edges, order = part.edata[dgl.EID], part.adj_tensors("csc")[2]
        return self.g.edata[WEIGHT][edges[order] if len(order) else edges]

    def _convert(self, part: Any, outermost: bool) -> Block:
        indptr, indices, _ = part.adj_tensors("csc")
        nodes = part.srcdata[dgl.NID].int()
        if outermost:
            indices, dst = take(nodes, indices), nodes[: len(indptr) - 1]
            return Block(indptr, indices, dst, self.degrees)
        return Block.whole(indptr, indices.int())._replace(
            degrees=self.degrees.index_select(0, nodes)
        )

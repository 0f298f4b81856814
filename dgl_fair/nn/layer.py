"""What every layer shares: the forms in which it takes its graph and its features."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..kernels.gather import Gather
from ..kernels.pages import allocate
from ..sampling.block import Block
from .weight import Weight

LIPSCHITZ = ("self", "all", "none")


class Table(NamedTuple):
    """Features read as `values · scale + shift`, so that scaling or perturbing copies nothing."""

    values: Tensor  #: `(views or 1, num_src, width)`
    scale: Tensor | None = None  #: `(views, width)`
    shift: Tensor | None = None  #: `(views, width)`
    noise: Tensor | None = None  #: `(views, width)`: added to or taken from each row, by `salt`
    salt: Tensor | None = None

    def gather(self, block: Block, *, concat: bool = False, **weights: Any) -> Gather:
        """How to read this table along a block's edges, with any of `Gather`'s three weights.

        The block's own weights multiply `edge_weight`, so every layer honours them.
        """
        if block.weights is not None:
            own, given = block.weights, weights.get("edge_weight")
            weights["edge_weight"] = own if given is None else own * given
        return Gather(
            block.indptr,
            block.indices,
            block.dst,
            concat,
            keep=block.keep,
            scale=self.scale,
            shift=self.shift,
            noise=self.noise,
            salt=self.salt,
            **weights,
        )

    def dense(self) -> Tensor:
        """The values with their scale and shift applied, in a copy."""
        if self.scale is None or self.shift is None:
            return self.values
        return torch.addcmul(self.shift[:, None], self.values, self.scale[:, None])

    def rows(self, rows: Tensor) -> "Table":
        """A copy of these rows of the first view."""
        return self._replace(values=self.values[0].index_select(0, rows)[None])

    def rounded(self) -> "Table":
        """The table in bfloat16. It is scaled first, as a year or a price has too many digits."""
        assert self.scale is not None
        values = torch.from_numpy(allocate(self.values.shape, "int16")).view(torch.bfloat16)
        for out, part in zip(values.split(4096, 1), self.values.split(4096, 1), strict=True):
            out.copy_(self._replace(values=part).dense())
        return Table(values, torch.ones_like(self.scale), torch.zeros_like(self.scale))

    def to(self, device: torch.device) -> "Table":
        return Table(*(part if part is None else part.to(device) for part in self))  # type: ignore[arg-type]


class Layer(nn.Module):
    """A layer defines `propagate`, and is then called like DGL's."""

    def __init__(self, out_feats: int, lipschitz: str, relu: bool) -> None:
        super().__init__()
        if lipschitz not in LIPSCHITZ:
            raise ValueError(f"lipschitz must be one of {LIPSCHITZ}, not {lipschitz!r}.")
        self.bias = nn.Parameter(torch.zeros(out_feats))
        self.relu = relu

    def input_weights(self) -> list[Weight]:
        """The weights that have a row for each input."""
        return [child for child in self.children() if isinstance(child, Weight)]

    def propagate(self, block: Block, table: Table) -> Tensor:
        """The destinations' new states, `(views, num_dst, out_feats)`."""
        raise NotImplementedError

    def forward(
        self, graph: Any, h: Tensor | tuple[Tensor, Tensor], edge_weight: Tensor | None = None
    ) -> Tensor:
        """From a DGL block or graph and `(num_src, in_feats)` to `(num_dst, out_feats)`.

        Args:
            graph: A DGL block, whose sources begin with its destinations, or a whole DGL graph.
            h: The sources' features or, as in DGL, a pair of theirs and the destinations'.
            edge_weight: One number of 0 or more for each edge. The result is that of DGL's layer
                once each weight is divided by the mean of those into the same node.

        Returns:
            The destinations' new states.
        """
        sources, own = h if isinstance(h, tuple) else (h, None)
        edge_weight = None if edge_weight is None else edge_weight.to(sources.dtype)
        block = graph if isinstance(graph, Block) else Block.from_dgl(graph, edge_weight)
        _check_rows(sources, len(block.degrees), "source")
        if own is not None:
            _check_rows(own, len(block.dst), "destination")
            dst = torch.arange(len(own), dtype=torch.int32, device=block.dst.device) + len(sources)
            block = block._replace(dst=dst, degrees=torch.cat([block.degrees, block.dst_degrees]))
            sources = torch.cat([sources, own])
        return self.propagate(block.to(sources.device), Table(sources[None])).squeeze(0)


def _check_rows(h: Tensor, count: int, side: str) -> None:
    if h.ndim != 2 or len(h) != count:
        raise ValueError(
            f"Expected one row of features for each of {count} {side} nodes, "
            f"but got the shape {tuple(h.shape)}."
        )

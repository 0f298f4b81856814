"""The same training step as a careful user would write it with DGL, torch, and POT or GeomLoss."""

import warnings
from collections.abc import Iterator
from functools import reduce
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, one_hot
from torch.nn.utils.parametrizations import spectral_norm

from .._dgl_setup import import_dgl
from ..encoding.encoding import Encoding
from ..errors import InputError
from ..graph.graph import Graph
from ..objectives.penalty import group_pairs
from ..options import Options
from .timing import Stages
from .transport import Divergence, fastest_peer

#: glibc then keeps freed pages, which saves the baseline about a third of its time.
ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
BACKBONES = ("sage", "gin", "gcn", "jk", "infomax", "mean", "mlp")


def _dgl() -> Any:
    return import_dgl("The baseline", "Pass --no-baseline to time ours alone.")


def check_comparable(options: Options) -> None:
    """Refuse options that the baseline cannot match, or a machine on which it cannot run."""
    _dgl()
    if options.backbone not in BACKBONES or options.adversary:
        raise InputError(
            f"The baseline has no adversary, and only the backbones {', '.join(BACKBONES)}. Pass "
            "--no-baseline to time ours alone."
        )


class _Dense(nn.Linear):
    def forward(self, block: Any, h: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(h)


def _layer(backbone: str, width: int, hidden: int, normalized: bool) -> nn.Module:
    dgl = _dgl()
    norm: Any = spectral_norm if normalized else lambda module: module
    if backbone == "sage":
        layer = dgl.nn.SAGEConv(width, hidden, "mean")
        layer.fc_self = norm(layer.fc_self)
    elif backbone == "mean":
        layer = dgl.nn.SAGEConv(width, hidden, "gcn")
        layer.fc_neigh = norm(layer.fc_neigh)
    elif backbone == "gin":
        first, second = norm(nn.Linear(width, hidden)), norm(nn.Linear(hidden, hidden))
        layer = dgl.nn.GINConv(nn.Sequential(first, nn.ReLU(inplace=True), second), "sum")
    elif backbone == "mlp":
        layer = norm(_Dense(width, hidden))
    else:
        layer = norm(dgl.nn.GraphConv(width, hidden, allow_zero_in_degree=True))
    return layer


class Baseline:
    """Calling it takes one training step.

    It compares the same pairs of groups as we do. It has no budget term, ignores edge weights and
    leaves NIFTY's edges undropped, all in its favour.
    """

    def __init__(self, graph: Graph, options: Options) -> None:
        self.options, self.stage, self.groups = options, Stages(), len(graph.schema.groups)
        # Without edge ids, which sampling would have to read as well.
        sources = torch.from_numpy(graph.indices).long()
        csc = torch.from_numpy(graph.indptr), sources, sources[:0]
        self.g, encoding = (
            _dgl().graph(("csc", csc), num_nodes=graph.num_nodes),
            Encoding.fit(graph),
        )
        scale, shift = encoding.scaling
        self.x = torch.from_numpy(encoding.values(graph) * scale + shift)
        self.y, self.s = (torch.from_numpy(codes).long() for codes in (graph.labels, graph.groups))
        if options.sensitive_input:
            self.x = torch.cat([self.x, one_hot(self.s.clamp(min=0))[:, 1:]], dim=1)
        self.size = min(options.batch_size, int((self.y >= 0).sum()))
        self.batches, self.steps = self._batches(), 0
        widths = [self.x.shape[1]] + [options.hidden] * (options.layers - 1)
        self.layers = nn.ModuleList(self._layer(width) for width in widths)
        self.head = nn.Linear(options.hidden, len(graph.schema.classes))
        self.predictor = nn.Linear(options.hidden, options.hidden)
        everything = nn.ModuleList([self.layers, self.head, self.predictor])
        self.optimizer = torch.optim.Adam(
            everything.parameters(), options.learning_rate, fused=True
        )
        self.transport: tuple[str, Divergence] | None = None
        self.clouds: tuple[Tensor, Tensor] | None = None  #: the last that the penalty compared

    def _layer(self, width: int) -> nn.Module:
        options = self.options
        return _layer(options.backbone, width, options.hidden, options.lipschitz != "none")

    def _batches(self) -> Iterator[tuple[Tensor, Tensor, list[Any]]]:
        seeds = (self.y >= 0).nonzero()[:, 0]
        while self.options.backbone == "mlp":
            for batch in seeds[torch.randperm(len(seeds))].unfold(0, self.size, self.size):
                yield batch, batch, [None] * self.options.layers
        dgl = _dgl()
        sampler = dgl.dataloading.NeighborSampler(self.options.fanouts)
        loader = dgl.dataloading.DataLoader(
            self.g, seeds, sampler, batch_size=self.size, shuffle=True, drop_last=True
        )
        warnings.filterwarnings("ignore", ".*Dataloader CPU affinity")
        while True:
            yield from loader

    def __call__(self) -> None:
        options = self.options
        with self.stage("sample"):
            inputs, seeds, blocks = next(self.batches)
        with self.stage("gather"):
            x, y, s = self.x.index_select(0, inputs), self.y[seeds], self.s[seeds]
        with self.stage("forward"):
            states = self.forward(blocks, x, len(seeds))
            views = [self.forward(blocks, view, len(seeds))[-1] for view in self._views(x)]
            loss = cross_entropy(self.head(states[-1]), y)
        with self.stage("penalty"):
            for view in views:
                loss = loss + self._disagreement(states[-1], view)
            if options.has_penalty:
                layers = states if options.penalty_layers == "all" else states[-1:]
                loss = loss + options.penalty_weight * sum(self._gap(z, s) for z in layers)
        with self.stage("backward"):
            self.optimizer.zero_grad()
            loss.backward()
        with self.stage("optimiser"):
            self.optimizer.step()
        self.steps += 1

    def forward(self, blocks: list[Any], h: Tensor, count: int) -> list[Tensor]:
        states = []
        for layer, block in zip(self.layers, blocks, strict=True):
            h = layer(block, h).relu_()
            states.append(h[:count])
        if self.options.backbone == "jk":
            states[-1] = reduce(torch.maximum, states)
        return states

    def _views(self, x: Tensor) -> Iterator[Tensor]:
        if self.options.backbone == "infomax":
            yield x.index_select(0, torch.randperm(len(x)))
        if self.options.stability:
            yield x + torch.randn(x.shape[1]) * (
                torch.rand(x.shape[1]) < self.options.feature_noise
            )
            if self.options.sensitive_input:
                flipped = x.clone()
                flipped[:, -1] = 1 - flipped[:, -1]
                yield flipped

    def _disagreement(self, z: Tensor, view: Tensor) -> Tensor:
        one, other = (
            cosine_similarity(self.predictor(a), b.detach()) for a, b in ((z, view), (view, z))
        )
        return 1 - (one + other).mean() / 2

    def _gap(self, z: Tensor, groups: Tensor) -> Tensor:
        z = (z - z.mean(0)) / ((z.var(0) + 1e-6) * z.shape[1]).sqrt()
        clouds = [z[groups == group] for group in range(self.groups)]
        pairs = group_pairs([0, *accumulate(map(len, clouds))], self.steps)
        return sum((self._distance(clouds[a], clouds[b]) for a, b in pairs), z.new_zeros(()))

    def _distance(self, x: Tensor, y: Tensor) -> Tensor:
        if self.options.penalty == "mean":
            return (x.mean(0) - y.mean(0)).abs().mean()
        if self.options.penalty == "wasserstein":
            import ot

            return ot.solve_sample(x, y).value
        self.clouds = x.detach(), y.detach()
        self.transport = self.transport or fastest_peer(x, y, 2 * self.options.epsilon)
        return self.transport[1](x, y)

"""The networks that `backbone=` names."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Generator, Tensor

from ..sampling.block import Block
from .batch_norm import BatchNorm, BatchNormGINConv, BatchNormSAGEConv
from .custom import Backbone, CustomNetwork
from .gaussian import GaussianConv
from .gcn import GCNConv
from .gin import GINConv
from .layer import Layer, Table
from .linear import LinearLayer
from .mean import MeanConv
from .network import MakeLayer, Network, Shape
from .prelu import PReLUConv
from .sage import SAGEConv


class JumpingKnowledge(Network):
    """The embedding is each unit's maximum over the layers (Xu et al., 2018)."""

    def embed(self, states: list[Tensor]) -> Tensor:
        return reduce(torch.maximum, states)


class GaussianNetwork(Network):
    """RobustGCN: the embedding is drawn from the last layer in training, and is its mean after."""

    def represent(self, state: Tensor) -> Tensor:
        return state[..., : self.shape.hidden]

    def embed(self, states: list[Tensor]) -> Tensor:
        mean, variance = states[-1].chunk(2, dim=-1)
        if not self.training:
            return mean
        noise = torch.empty_like(mean).normal_(generator=self.generator_on(mean.device))
        return mean + noise * (variance + 1e-8).sqrt()


class BatchNormNetwork(Network):
    """The NIFTY authors' layers that hold a `BatchNorm`, with dropout only between them."""

    def drop(self, embedding: Tensor) -> Tensor:
        return embedding

    def _norms(self) -> list[BatchNorm]:
        return [module for module in self.layers.modules() if isinstance(module, BatchNorm)]

    def statistics(self) -> list[Tensor]:
        return [buffer for norm in self._norms() for buffer in norm.buffers()]

    def states(self, blocks: Sequence[Block], table: Table, seeds: int) -> list[Tensor]:
        for norm in self._norms():
            norm.seeds = seeds
        return super().states(blocks, table, seeds)


def _with_relu(kind: type[LinearLayer]) -> MakeLayer:
    def make(shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
        return kind(in_feats, shape.hidden, relu=True, **options)

    return make


def _sage(shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
    relative = shape.relative_inputs if index == 0 else ()
    return SAGEConv(in_feats, shape.hidden, relu=True, relative=relative, **options)


def _gin(shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
    scale = 1 / max(shape.mean_degree, 1)
    return GINConv(in_feats, shape.hidden, relu=True, neighbor_scale=scale, **options)


def _sage_bn(shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
    last = index == len(shape.fanouts) - 1
    return BatchNormSAGEConv(in_feats, shape.hidden, last=last, **options)


def _gin_bn(shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
    last = index == len(shape.fanouts) - 1
    return BatchNormGINConv(in_feats, shape.hidden, relu=not last, **options)


def _mean(shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
    return MeanConv(in_feats, shape.hidden, relu=True, fanout=shape.fanouts[index], **options)


def _prelu(shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
    return PReLUConv(in_feats, shape.hidden, **options)


def _gaussian(shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
    return GaussianConv(in_feats, shape.hidden, first=index == 0, **options)


def sage(shape: Shape, generator: Generator | None) -> Network:
    return Network(shape, _sage, generator)


def gin(shape: Shape, generator: Generator | None) -> Network:
    return Network(shape, _gin, generator)


def sage_bn(shape: Shape, generator: Generator | None) -> Network:
    return BatchNormNetwork(shape, _sage_bn, generator)


def gin_bn(shape: Shape, generator: Generator | None) -> Network:
    return BatchNormNetwork(shape, _gin_bn, generator)


def gcn(shape: Shape, generator: Generator | None) -> Network:
    return Network(shape, _with_relu(GCNConv), generator)


def jk(shape: Shape, generator: Generator | None) -> Network:
    return JumpingKnowledge(shape, _with_relu(GCNConv), generator)


def infomax(shape: Shape, generator: Generator | None) -> Network:
    return Network(shape, _prelu, generator)


def gcn_prelu(shape: Shape, generator: Generator | None) -> Network:
    """Infomax's network, for which training adds no contrastive loss."""
    return infomax(shape, generator)


def mlp(shape: Shape, generator: Generator | None) -> Network:
    return Network(shape, _with_relu(LinearLayer), generator)


def mean(shape: Shape, generator: Generator | None) -> Network:
    return Network(shape, _mean, generator)


def gaussian(shape: Shape, generator: Generator | None) -> Network:
    return GaussianNetwork(shape, _gaussian, generator)


def build_network(
    backbone: str | Backbone, shape: Shape, generator: Generator | None = None
) -> Network:
    """Call the function above that a key of `choices.BACKBONES` names, or wrap the user's own.

    Given a host `generator`, the network never draws on torch's global one.
    """
    if callable(backbone):
        return CustomNetwork(backbone, shape, generator)
    return globals()[backbone](shape, generator)

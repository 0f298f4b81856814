"""The networks that `backbone=` names."""

from functools import reduce

import torch
from torch import Tensor

from .gaussian import GaussianConv
from .gcn import GCNConv
from .gin import GINConv
from .layer import Layer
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
        return mean + torch.randn_like(mean) * (variance + 1e-8).sqrt() if self.training else mean


def _with_relu(kind: type[SAGEConv | LinearLayer]) -> MakeLayer:
    return lambda shape, _, width: kind(width, shape.hidden, lipschitz=shape.lipschitz, relu=True)


def _gin(shape: Shape, index: int, width: int) -> Layer:
    scale = 1 / max(shape.mean_degree, 1)
    return GINConv(width, shape.hidden, lipschitz=shape.lipschitz, relu=True, neighbor_scale=scale)


def _mean(shape: Shape, index: int, width: int) -> Layer:
    fanout = shape.fanouts[index]
    return MeanConv(width, shape.hidden, lipschitz=shape.lipschitz, relu=True, fanout=fanout)


def _prelu(shape: Shape, index: int, width: int) -> Layer:
    return PReLUConv(width, shape.hidden, lipschitz=shape.lipschitz)


def _gaussian(shape: Shape, index: int, width: int) -> Layer:
    return GaussianConv(width, shape.hidden, lipschitz=shape.lipschitz, first=index == 0)


def sage(shape: Shape) -> Network:
    return Network(shape, _with_relu(SAGEConv))


def gin(shape: Shape) -> Network:
    return Network(shape, _gin)


def gcn(shape: Shape) -> Network:
    return Network(shape, _with_relu(GCNConv))


def jk(shape: Shape) -> Network:
    return JumpingKnowledge(shape, _with_relu(GCNConv))


def infomax(shape: Shape) -> Network:
    return Network(shape, _prelu)


def mlp(shape: Shape) -> Network:
    return Network(shape, _with_relu(LinearLayer))


def mean(shape: Shape) -> Network:
    return Network(shape, _mean)


def gaussian(shape: Shape) -> Network:
    return GaussianNetwork(shape, _gaussian)


def build_network(backbone: str, shape: Shape) -> Network:
    """Call the function above that a key of `choices.BACKBONES` names."""
    return globals()[backbone](shape)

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


BACKBONES: dict[str, tuple[type[Network], MakeLayer]] = {
    "sage": (Network, _with_relu(SAGEConv)),
    "gin": (Network, _gin),
    "gcn": (Network, _with_relu(GCNConv)),
    "jk": (JumpingKnowledge, _with_relu(GCNConv)),
    "infomax": (Network, _prelu),
    "mlp": (Network, _with_relu(LinearLayer)),
    "mean": (Network, _mean),
    "gaussian": (GaussianNetwork, _gaussian),
}


def build_network(backbone: str, shape: Shape) -> Network:
    network, make_layer = BACKBONES[backbone]
    return network(shape, make_layer)

import torch
from torch.nn.functional import normalize

from dgl_fair.nn.backbones import build_network
from dgl_fair.nn.batch_norm import BatchNorm
from dgl_fair.nn.layer import Table
from dgl_fair.nn.network import Shape
from dgl_fair.sampling.block import Block


def graph_and_inputs():
    """A random graph as a block and as a matrix, and unscaled inputs."""
    links = (torch.rand(30, 30) < 0.3).float()
    sparse = links.nonzero()
    indptr = torch.cat([torch.zeros(1), links.sum(1).cumsum(0)]).long()
    return Block.whole(indptr, sparse[:, 1].int()), links, 50 * torch.randn(30, 5) + 100


def network(backbone, layers):
    return build_network(backbone, Shape(5, 8, 2, [-1] * layers, "none", 0.0, mean_degree=9.0))


def test_every_view_takes_the_statistics_of_the_unperturbed_seeds():
    norm, theirs = BatchNorm(4), torch.nn.BatchNorm1d(4)
    norm.seeds, states = 20, 3 * torch.randn(1, 30, 4) + 5
    found = norm(torch.cat([states, states + 1]))
    torch.testing.assert_close(found[0, :20], theirs(states[0, :20]))
    torch.testing.assert_close(norm.mean, theirs.running_mean)
    assert (found[1] > found[0] + 0.1).all()
    before = norm.mean.clone()
    wanted = (states - norm.mean) / norm.variance.sqrt()
    torch.testing.assert_close(norm.eval()(states), wanted, atol=1e-4, rtol=0)
    assert torch.equal(norm.mean, before)


def test_gin_bn_is_its_equation():
    (block, links, x), ours = graph_and_inputs(), network("gin_bn", 1)
    (layer,) = ours.layers
    inner = ((x + links @ x) @ layer.inner_weight()).relu()
    wanted = torch.nn.BatchNorm1d(8)(inner) @ layer.weight()
    found = ours([block], Table(x[None]), 30).embedding[0]
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)


def test_sage_bn_is_its_equation():
    (block, links, x), ours = graph_and_inputs(), network("sage_bn", 2)

    def unit(layer, h):
        means = normalize(links, p=1) @ h
        return normalize(h @ layer.self_weight() + means @ layer.neighbor_weight())

    first, second = ours.layers
    wanted = unit(second, torch.nn.BatchNorm1d(8)(unit(first, x).relu()))
    found = ours([block, block], Table(x[None]), 30).embedding[0]
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)

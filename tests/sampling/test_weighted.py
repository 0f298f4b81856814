from itertools import pairwise

import numpy as np
import pytest
import torch

from dgl_fair import sampling
from dgl_fair.kernels.sample import running_shares, sample_weighted
from dgl_fair.nn.backbones import build_network
from dgl_fair.nn.layer import Table
from dgl_fair.nn.network import Shape
from dgl_fair.sampling.block import Block, relative_weights
from dgl_fair.sampling.neighbors import sample_blocks
from dgl_fair.sampling.seeds import SeedBatches

DEGREES = [0, 1, 4, 5, 6, 0, 37, 300, 9, 3]


@pytest.fixture
def graph():
    """Rows of every length around a fanout of 5, with zeros among very uneven weights."""
    indptr = torch.tensor([0, *DEGREES]).cumsum(0)
    weights = (2 * torch.randn(int(indptr[-1]))).exp() * (torch.rand(int(indptr[-1])) > 0.1)
    weights[indptr[-3] :] = 0
    indices = torch.randint(len(DEGREES), (len(weights),)).int()
    return Block.whole(indptr, indices, relative_weights(indptr, weights)).ready_to_sample()


def means(block, values):
    """Each destination's mean of factor · value, in float64."""
    terms = values[block.indices].double() * (1 if block.weights is None else block.weights)
    parts = terms.split(block.indptr.diff().tolist())
    return torch.stack([part.sum() / max(len(part), 1) for part in parts])


def test_an_entry_is_drawn_as_often_as_its_share_says_to_within_one(graph, device):
    rows, drawn = graph.dst.repeat(2), []
    for key in (0, 1, 2**62 + 5):
        given = [part.to(device) for part in (*graph[:2], graph.shares, rows)]
        indptr, indices, positions, factors = (p.cpu() for p in sample_weighted(*given, 5, key))
        assert indptr.diff().tolist() == np.minimum(DEGREES * 2, 5).tolist()
        assert torch.equal(indices[: indptr[-1]], graph.indices[positions[: indptr[-1]]])
        edges = slice(indptr[len(DEGREES)])
        totals = torch.bincount(positions[edges], factors[edges], len(graph.indices))
        for row, degree in enumerate(DEGREES):
            own = slice(*graph.indptr[row : row + 2])
            error = totals[own] - graph.weights[own] * min(degree, 5) / max(degree, 1)
            assert (error.abs() < (1 if degree > 5 else 1e-6)).all()
            assert not totals[own][graph.weights[own] == 0].any()
        drawn.append(positions[edges].tolist())
    assert drawn[0] != drawn[1] != drawn[2]


@pytest.mark.gpu
def test_both_back_ends_draw_the_same(graph, request):
    given = *graph[:2], graph.shares, graph.dst
    wanted = sample_weighted(*given, 5, 77)
    device = request.getfixturevalue("triton_device")
    found = sample_weighted(*(part.to(device) for part in given), 5, 77)
    for part, own in zip(found, wanted, strict=True):
        assert part[: len(own)].tolist() == own.tolist()


def test_shares_end_at_the_whole_however_long_the_row():
    shares = running_shares(torch.tensor([0, 100_000]), torch.rand(100_000))
    assert shares[-1] == 2**30
    assert (shares.diff() >= 0).all()


def ours(graph, fanout):
    return lambda key: sample_blocks(graph, graph.dst, [fanout], key)[0]


def dgls(graph, fanout, sampler="dgl"):
    from dgl_fair.sampling.dgl_samplers import DGLBlocks

    blocks = DGLBlocks.local(graph, sampler, [fanout])
    return lambda key: blocks(graph.dst, torch.tensor(key))[0]


def a_users(graph, fanout):
    return dgls(graph, fanout, pytest.importorskip("dgl").dataloading.NeighborSampler([fanout]))


@pytest.mark.parametrize("fanout", [5, -1])
@pytest.mark.parametrize("sampler", [ours, dgls, a_users])
def test_the_sampled_mean_is_the_weighted_mean_in_expectation(graph, sampler, fanout):
    values, draw = torch.randn(len(DEGREES)), sampler(graph, fanout)
    found = torch.stack([means(draw(key), values) for key in range(400 if fanout > 0 else 2)])
    wanted, error = means(graph, values), found.std(0) / len(found) ** 0.5
    assert ((found.mean(0) - wanted).abs() <= 4 * error + 1e-6).all()
    assert (means(graph._replace(weights=None), values) - wanted).abs().max() > 0.3


def test_dgls_edges_may_come_in_any_order(graph, monkeypatch):
    dgl = pytest.importorskip("dgl")

    def shuffled(g, *arguments):
        drawn = dgl.sampling.sample_neighbors(g, *arguments)
        order = torch.randperm(drawn.num_edges(), generator=torch.Generator().manual_seed(0))
        result = dgl.graph(drawn.find_edges(order), num_nodes=g.num_nodes())
        result.edata[dgl.EID] = drawn.edata[dgl.EID][order]
        return result

    monkeypatch.setattr(dgl.DGLGraph, "sample_neighbors", shuffled)
    block = dgls(graph, -1)(0)
    assert torch.equal(block.indptr, graph.indptr)
    for start, stop in pairwise(graph.indptr):
        found, wanted = (
            sorted(zip(b.indices[start:stop], b.weights[start:stop], strict=True))
            for b in (block, graph)
        )
        torch.testing.assert_close(found, wanted)


def test_our_dgl_sampler_never_loses_a_heavy_link():
    dgl = pytest.importorskip("dgl")
    star = dgl.graph((torch.randperm(1000) + 1, [0] * 1000))
    star.edata["amount"] = torch.where(star.edges()[0] <= 3, 1000.0, 1.0)
    sampler = sampling.NeighborSampler([5], weight="amount")
    for _ in range(20):
        inputs, _, (block,) = sampler.sample_blocks(star, [0])
        assert {1, 2, 3} <= set(inputs.tolist())
        assert block.edata["amount"].tolist() == [1] * 5


@pytest.mark.parametrize("backbone", ["sage", "gcn"])
@pytest.mark.parametrize("own_sampler", [False, True])
def test_dgls_samplers_take_repeated_seeds(graph, backbone, own_sampler):
    dgl = pytest.importorskip("dgl")
    from dgl_fair.sampling.dgl_samplers import DGLBlocks

    sampler = dgl.dataloading.NeighborSampler([-1, -1]) if own_sampler else "dgl"
    seeds, table = torch.tensor([4, 2, 4, 0, 2]).int(), Table(torch.randn(1, len(DEGREES), 3))
    network = build_network(backbone, Shape(3, 8, 2, [-1, -1], "none", 0, 1)).eval()
    blocks = DGLBlocks.local(graph, sampler, [-1, -1])(seeds, torch.tensor(0))
    whole = network([graph, graph], table, len(DEGREES)).states
    torch.testing.assert_close(network(blocks, table, 5).states, [s[:, seeds] for s in whole])


@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize("size", [16, 64])
def test_seeds_count_by_their_sample_weights(balance, size):
    nodes, weights = np.arange(60), np.random.default_rng(0).lognormal(0, 1, 60)
    groups = np.where(nodes < 6, -1, nodes % 5 == 0)
    given = {"num_groups": 2, "size": size, "balance": balance, "seed": 0}
    batches = SeedBatches(nodes, nodes[:0], groups, **given, sample_weights=weights)
    totals = sum(np.bincount(b.nodes, b.weights, 60) for b in map(batches.__getitem__, range(900)))
    np.testing.assert_allclose(totals / 900, weights / weights.sum(), atol=0.003)

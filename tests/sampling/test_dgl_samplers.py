import numpy as np
import pytest
import torch
from scipy.stats import chi2_contingency
from torch.nn.functional import cross_entropy

import dgl_fair.sampling
from dgl_fair.nn import GINConv, SAGEConv
from dgl_fair.objectives import sinkhorn_divergence
from tests.helpers import brief

dgl = pytest.importorskip("dgl")
NeighborSampler = dgl_fair.sampling.NeighborSampler
pytestmark = pytest.mark.filterwarnings("ignore:.*Dataloader CPU affinity")


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_blocks_in_dgls_loader_name_real_nodes_and_edges(workers, idtype):
    g = dgl.rand_graph(300, 4000, idtype=idtype)
    g.ndata["x"] = torch.arange(300.0)
    loader = dgl.dataloading.DataLoader(
        g, g.nodes(), NeighborSampler([4, 3]), batch_size=100, num_workers=workers
    )
    for inputs, seeds, blocks in loader:
        assert blocks[0].srcdata["x"].tolist() == inputs.tolist()
        assert blocks[-1].dstdata[dgl.NID].tolist() == seeds.tolist()
        for block, fanout in zip(blocks, (4, 3), strict=True):
            names, (u, v) = block.srcdata[dgl.NID], block.edges()
            real = g.find_edges(block.edata[dgl.EID])
            assert torch.equal(torch.stack([names[u], names[v]]), torch.stack(real))
            whole = g.in_degrees(block.dstdata[dgl.NID])
            assert torch.equal(block.in_degrees(), whole.clamp(max=fanout))


def test_dgls_own_ops_run_forward_and_backward_on_our_blocks():
    (block,) = NeighborSampler([4]).sample_blocks(dgl.rand_graph(300, 4000), torch.arange(50))[2]
    h = torch.randn(block.num_src_nodes(), 3, requires_grad=True)
    weights, (u, v) = torch.randn(block.num_edges(), 1), block.edges()
    both = (
        dgl.ops.u_mul_e_sum(block, h, weights),
        torch.zeros(50, 3).index_add(0, v, h[u] * weights),
    )
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), h) for out in both))


def test_it_draws_from_dgls_distribution():
    star, counts = dgl.graph((range(1, 41), [0] * 40)), np.zeros((2, 41))
    dgl.seed(0)
    samplers = NeighborSampler([25], seed=0), dgl.dataloading.NeighborSampler([25])
    for row, sampler in zip(counts, samplers, strict=True):
        for _ in range(300):
            row[sampler.sample_blocks(star, torch.tensor([0]))[0]] += 1
    assert counts.sum(1).tolist() == [300 * 26] * 2
    assert chi2_contingency(counts).pvalue > 0.01


def test_seeds_outside_the_graph_are_refused():
    with pytest.raises(ValueError, match="between 0 and 4"):
        NeighborSampler([2]).sample_blocks(dgl.rand_graph(5, 9), [5])


@pytest.mark.parametrize("sampler", [NeighborSampler, dgl.dataloading.NeighborSampler])
@pytest.mark.parametrize("kind", [SAGEConv, GINConv])
def test_a_hand_written_loop_learns(small, kind, sampler):
    g, history = small.to_dgl(), []
    scale = {"neighbor_scale": 1 / 8} if kind is GINConv else {}
    first, second = kind(8, 16, relu=True, **scale), kind(16, 2, **scale)
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.02)
    loader = dgl.dataloading.DataLoader(g, g.nodes(), sampler([25, 25]), batch_size=200)
    for _ in range(15):
        for _, seeds, blocks in loader:
            h = first(blocks[0], blocks[0].srcdata["x"])
            loss, own = cross_entropy(second(blocks[1], h), g.ndata["y"][seeds]), h[: len(seeds)]
            clouds = (own[g.ndata["s"][seeds] == group] for group in (0, 1))
            optimizer.zero_grad()
            (loss + 1e-3 * sinkhorn_divergence(*clouds, epsilon=50, iterations=20)).backward()
            optimizer.step()
            history.append(loss.item())
    assert np.mean(history[-3:]) < min(0.85 * np.mean(history[:3]), 0.62)


@pytest.mark.parametrize("backbone", ["sage", "gin"])
def test_fit_with_dgls_sampler_and_pots_penalty(halves, backbone):
    options = {
        "sampler": "dgl",
        "penalty": "wasserstein",
        "batch_size": 256,
        "hidden": 32,
        "epochs": 6,
    }
    model = brief(halves[0], backbone=backbone, **options)
    assert model.evaluate(halves[1], thorough=False)["auroc"] > 0.7


@pytest.mark.parametrize(
    "sampler",
    [
        dgl.dataloading.MultiLayerFullNeighborSampler(2),
        dgl.dataloading.LaborSampler([3, 3]),
        dgl.dataloading.ShaDowKHopSampler([3, 3]),
        NeighborSampler([3, 3]),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_fit_with_any_dgl_sampler(small, sampler, tmp_path):
    brief(small, sampler=sampler, epochs=40, method="plain").save(tmp_path)
    assert dgl_fair.load(tmp_path).evaluate(small, thorough=False)["auroc"] > 0.7


@pytest.mark.parametrize("sampled", [True, False])
def test_dgls_attention_layer_gets_the_gradients_that_it_does_on_dgls_own_graphs(small, sampled):
    ours = small.to_dgl()
    if sampled:
        (ours,) = NeighborSampler([10]).sample_blocks(ours, torch.arange(500))[2]
    sizes = ours.num_src_nodes(), ours.num_dst_nodes()
    theirs = (
        dgl.create_block(ours.edges(), *sizes)
        if sampled
        else dgl.graph(ours.edges(), num_nodes=600)
    )
    layer, h = dgl.nn.GATConv(8, 8, 2, allow_zero_in_degree=True), ours.srcdata["x"]
    found, wanted = (
        torch.autograd.grad(layer(g, h).square().mean(), [*layer.parameters()])
        for g in (ours, theirs)
    )
    torch.testing.assert_close(found, wanted)

from copy import deepcopy

import pytest
import torch

from dgl_fair import sampling
from dgl_fair.nn import GCNConv, GINConv, SAGEConv
from dgl_fair.nn.linear import LinearLayer
from dgl_fair.nn.mean import MeanConv
from dgl_fair.nn.prelu import PReLUConv
from dgl_fair.nn.weight import Weight
from tests.helpers import relative_error

dgl = pytest.importorskip("dgl")
KINDS = [SAGEConv, GINConv, GCNConv]


def dgls_twin(ours, g, h, w=None):
    """The same layer in float64 by DGL, with the normalisation written out."""

    def matrix(weight):
        plain = weight.matrix.double()
        return plain / torch.linalg.matrix_norm(plain, 2) if weight.normalized else plain

    h, bias, call = h.double(), ours.bias.double(), torch.func.functional_call
    if w is not None:
        w = dgl.ops.e_div_v(g, w.double(), dgl.ops.copy_e_mean(g, w.double()))
    if isinstance(ours, GINConv):
        inner = dgl.nn.GINConv()(g, h, w) @ matrix(ours.inner_weight) + ours.inner_bias
        return inner.relu() @ matrix(ours.weight) + bias
    if isinstance(ours, GCNConv):
        w = None if w is None else torch.cat([w, w.new_ones(len(h))])
        conv = dgl.nn.GraphConv(13, 7, weight=False)
        z = conv(g.add_self_loop(), h, matrix(ours.weight), w) + bias
        return z.prelu(ours.activation.weight.double()) if isinstance(ours, PReLUConv) else z
    if isinstance(ours, MeanConv):
        given = {"fc_neigh.weight": matrix(ours.weight).T, "bias": bias}
        return call(dgl.nn.SAGEConv(13, 7, "gcn"), given, (g, h, w))
    given = {"fc_self.weight": matrix(ours.self_weight).T, "fc_self.bias": bias}
    given["fc_neigh.weight"] = matrix(ours.neighbor_weight).T
    return call(dgl.nn.SAGEConv(13, 7, "mean"), given, (g, h, w))


def assert_equals_dgls(layer, g, w=None):
    torch.nn.init.normal_(layer.bias)
    h = torch.randn(g.num_src_nodes(), 13, requires_grad=True)
    ours, theirs = layer.eval()(g, h, w), dgls_twin(layer, g, h, w)
    probe, inputs = torch.randn_like(ours), [h, *layer.parameters()]
    inputs += [w] if w is not None and w.requires_grad else []
    assert relative_error(ours, theirs) < 1e-5
    gradients = (torch.autograd.grad(out, inputs, probe) for out in (ours, theirs))
    assert max(map(relative_error, *gradients)) < 1e-4


@pytest.mark.parametrize("lipschitz", ["none", "self", "all"])
@pytest.mark.parametrize("kind", [*KINDS, PReLUConv, lambda *a, **k: MeanConv(*a, fanout=-1, **k)])
def test_on_a_whole_graph(small, kind, lipschitz):
    assert_equals_dgls(
        kind(13, 7, lipschitz=lipschitz), small.to_dgl().formats(["coo", "csc", "csr"])
    )


@pytest.mark.parametrize("learnt", [False, True])
@pytest.mark.parametrize("kind", [*KINDS, PReLUConv, lambda *a: MeanConv(*a, fanout=-1)])
def test_with_edge_weights(kind, learnt):
    g = dgl.to_bidirected(dgl.rand_graph(200, 400).remove_self_loop())
    weights = (5 + 2 * torch.randn(g.num_edges())).exp().requires_grad_(learnt)
    assert_equals_dgls(kind(13, 7), g, weights)


@pytest.mark.parametrize("kind", [SAGEConv, GINConv])
def test_on_a_block_of_dgls(small, kind):
    sampler = dgl.dataloading.NeighborSampler([4])
    assert_equals_dgls(kind(13, 7), sampler.sample_blocks(small.to_dgl(), torch.arange(37))[2][0])


@pytest.mark.parametrize("kind", KINDS)
def test_a_star_one_seed_at_a_time_equals_the_whole_graph(kind):
    star, h = dgl.to_bidirected(dgl.graph((range(1, 9), [0] * 8))), torch.randn(9, 3)
    layer = kind(3, 4).eval()
    for seed in (0, 5):
        inputs, _, (block,) = sampling.NeighborSampler([-1]).sample_blocks(star, [seed])
        torch.testing.assert_close(layer(block, h[inputs])[0], layer(star, h)[seed])


@pytest.mark.parametrize("kind", [GINConv, GCNConv])
def test_a_sampled_sum_is_scaled_up_to_the_whole_one(kind):
    star, layer = dgl.to_bidirected(dgl.graph((range(1, 31), [0] * 30))), kind(3, 4).eval()
    inputs, _, (block,) = sampling.NeighborSampler([5]).sample_blocks(star, [0])
    h = torch.ones(31, 3)
    torch.testing.assert_close(layer(block, h[inputs])[0], layer(star, h)[0])


def test_features_may_be_a_pair_and_must_fit_the_block():
    block, layer = (
        dgl.to_block(dgl.graph(([1, 2], [0, 0])), torch.tensor([0])),
        SAGEConv(3, 4).eval(),
    )
    h = torch.randn(3, 3)
    torch.testing.assert_close(layer(block, (h, h[:1])), layer(block, h))
    with pytest.raises(ValueError, match="each of 3 source nodes"):
        layer(block, h[:2])


def test_weights_are_normalised_from_the_start_through_several_calls_and_in_a_copy():
    weight = Weight(20, 9, normalized=True)
    (weight().sum() + weight().square().sum()).backward()
    assert weight.matrix.grad.isfinite().all()
    before = weight.right.clone()
    for found in (deepcopy(weight)(), weight.eval()(), weight()):
        assert torch.linalg.matrix_norm(found, 2).item() == pytest.approx(1, abs=1e-5)
    assert torch.equal(weight.right, before)


@pytest.mark.parametrize("kind", KINDS)
def test_the_output_may_be_changed_in_place(kind):
    g, h, layer = dgl.rand_graph(50, 200), torch.randn(50, 4, requires_grad=True), kind(4, 3).eval()
    inputs = [h, *layer.parameters()]
    found = torch.autograd.grad(layer(g, h).relu_().square().sum(), inputs)
    wanted = torch.autograd.grad(layer(g, h).relu().square().sum(), inputs)
    torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize("name", ["self_weight", "neighbor_weight", "edge_weight"])
def test_a_learnt_mixing_weight_gets_its_gradient(name):
    class Mixed(LinearLayer):
        def mix(self, block, table):
            count = len(block.indices if name == "edge_weight" else block.dst)
            return table.gather(block, **{name: amount.expand(count)})

    g, h, layer = dgl.rand_graph(50, 200), torch.randn(50, 4), Mixed(4, 3, lipschitz="none")
    amount = torch.tensor(0.5, requires_grad=True)
    layer(g, h).sum().backward()
    mixed = h if name == "self_weight" else dgl.ops.copy_u_mean(g, h)
    torch.testing.assert_close(amount.grad, (mixed @ layer.weight()).sum())

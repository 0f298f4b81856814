from collections import Counter

import numpy as np
import ot
import pytest
import torch
from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate
from torch.nn.functional import cosine_similarity, one_hot

from dgl_fair.model.inputs import structure
from dgl_fair.nn.backbones import build_network
from dgl_fair.nn.layer import Table
from dgl_fair.nn.network import Output, Shape
from dgl_fair.objectives.criteria import Rates
from dgl_fair.objectives.mean_gap import mean_gap
from dgl_fair.objectives.nifty import Agreement, Views
from dgl_fair.objectives.penalty import PENALTIES, GroupPenalty, group_pairs
from dgl_fair.objectives.score_stability import ScoreStability
from dgl_fair.objectives.sparsity import Sparsity
from dgl_fair.objectives.term import Batch
from dgl_fair.objectives.variance import VariancePrior
from dgl_fair.objectives.wasserstein import wasserstein
from dgl_fair.sampling.neighbors import sample_blocks


def penalty(name, output, bounds):
    term = GroupPenalty(PENALTIES[name](0.5), all_layers=True)
    return term(None, Batch(0, None, None, bounds, [], None, None, None, None, None, None), output)


def output_of(z):
    return Output([z], [z], z, z)


@pytest.mark.parametrize("name", PENALTIES)
class TestEachPenalty:
    def test_shrinking_gains_nothing_and_mixing_the_groups_does(self, name):
        z = torch.randn(1, 200, 4) + 2 * (torch.arange(200) < 100)[:, None]
        apart, shrunk, mixed = (
            penalty(name, output_of(x), [0, 100, 200])
            for x in (z, z / 1e4, z[:, torch.randperm(200)])
        )
        assert shrunk.item() == pytest.approx(apart.item(), rel=1e-3)
        assert mixed < apart / 3

    def test_a_missing_group_gives_zero_and_unknown_groups_do_not_count(self, name):
        z = torch.randn(1, 30, 4)
        assert penalty(name, output_of(z), [0, 30, 30]) == 0
        wanted = penalty(name, output_of(z[:, :20]), [0, 19, 20])
        assert penalty(name, output_of(z), [0, 19, 20]).item() == pytest.approx(wanted.item())

    def test_it_alone_gives_every_layer_a_gradient(self, name, small):
        network = build_network("sage", Shape(8, 16, 2, [3] * 3, "self", 0.0, 8.0))
        blocks = sample_blocks(structure(small), torch.arange(50), [3] * 3, 0)
        output = network(blocks, Table(torch.from_numpy(small.features)[None]), 50)
        penalty(name, output, [0, 20, 50]).backward()
        assert all(parameter.grad.abs().sum() > 0 for parameter in network.layers.parameters())


def test_mean_gap_and_wasserstein_by_their_definitions():
    points = torch.tensor([[0.0, 0, 0, 0], [2, 0, 0, 4], [5, 0, 0, 0]])
    assert mean_gap(points, [0, 2, 3], [(0, 1)]).item() == pytest.approx((4 + 2) / 4 * 2)
    x, y = torch.randn(20, 3).double(), torch.randn(31, 3).double()
    assert wasserstein(x, y).item() == pytest.approx(ot.solve_sample(x, y).value.item())


def test_every_pair_of_present_groups_comes_up_equally_often():
    steps = [group_pairs([0, 3, 3, 6, 9, 12, 15], step) for step in range(4)]
    assert max(map(len, steps)) == 5
    assert list(Counter(pair for pairs in steps for pair in pairs).values()) == [2] * 10


def test_agreement_is_equation_3_with_its_stop_gradient():
    term, z = Agreement(6), torch.randn(3, 11, 6, requires_grad=True)

    def distance(a, b):
        return 1 - cosine_similarity(a @ term.predictor() + term.bias, b.detach()).mean()

    first, *others = z - z[0].mean(0)
    wanted = sum(distance(first, view) + distance(view, first) for view in others) / 4
    found = term(None, None, output_of(z))
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(loss, z) for loss in (found, wanted)))


def test_noise_spares_the_sensitive_column_and_the_counterfactual_changes_it_alone():
    x = np.array([[0.3, -2.0, 5.0, 0], [1.0, 0.0, 1.0, 1]])
    scale, shift, noise = Views(1.0, 0, width=4, sensitive=1).draw(np.random.default_rng(0))
    same, noisy, flipped = x * scale[:, None] + shift[:, None] + noise[:, None]
    assert (same == x).all()
    assert (noisy != x).tolist() == [[True, True, True, False]] * 2
    assert flipped.tolist() == [[0.3, -2.0, 5.0, 1], [1.0, 0.0, 1.0, 0]]
    assert Views(1.0, 0, width=4, sensitive=0).draw(np.random.default_rng(0)).shape == (3, 2, 4)


def test_rates_are_fairlearns():
    labels, chosen, groups = (
        torch.randint(2, (500,)),
        torch.randint(2, (500,)),
        torch.randint(3, (500,)),
    )
    metrics = {"tpr": true_positive_rate, "fpr": false_positive_rate}
    frame = MetricFrame(
        metrics=metrics,
        y_true=labels.numpy(),
        y_pred=chosen.numpy(),
        sensitive_features=groups.numpy(),
    )
    found = Rates("odds", labels, groups, 2, 3)(one_hot(chosen))
    np.testing.assert_allclose(found, frame.by_group, rtol=1e-6)


def test_sparsity_counts_the_units_in_use_whatever_their_scale():
    z = torch.tensor([[[3.0, 0, 0, 0], [0, 3, 0, 0]]])
    for scale in (1e-2, 1e3):
        assert Sparsity()(None, None, output_of(scale * z)).item() == pytest.approx(0.5**0.5, 1e-3)


def test_the_variance_prior_is_a_kl_divergence():
    mean, variance, normal = torch.randn(9, 4), torch.rand(9, 4) + 0.1, torch.distributions.Normal
    wanted = torch.distributions.kl_divergence(normal(mean, variance.sqrt()), normal(0, 1))
    found = VariancePrior()(None, None, output_of(torch.cat([mean, variance], 1)[None]))
    torch.testing.assert_close(found, wanted.sum(1).mean())


def test_score_stability_is_noise_over_signal_and_shrinking_gains_nothing():
    logits = torch.randn(3, 50, 2, 2).double()  # views, seeds, members, classes
    margins = logits[..., 1] - logits[..., 0]
    ratios = (margins[1:] - margins[0]).square().mean(1) / margins[0].var(0, correction=0)
    for scale in (1, 0.05):
        found = ScoreStability()(None, None, output_of(scale * logits + 7))
        assert float(found) == pytest.approx(float(ratios.log1p().sum() / 2), rel=1e-4)

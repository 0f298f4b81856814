"""The budget's term, on a logistic regression that would otherwise have a gap of 30 points."""

import pytest
import torch
from fairlearn.metrics import demographic_parity_difference

from dgl_fair.kernels.steering import Seeds
from dgl_fair.nn.network import Output
from dgl_fair.objectives.budget import Budget, apply
from dgl_fair.objectives.multiplier import Multiplier
from dgl_fair.objectives.term import Batch


def people(count):
    groups = torch.randint(2, (count,))
    x = torch.randn(count, 2)
    labels = (x[:, 0] + 1.5 * (groups - 0.5) + torch.randn(count) / 2 > 0).long()
    x[:, 1] += 2 * (groups - 0.5)
    return x, labels, groups


@pytest.mark.parametrize(("max_gap", "wanted"), [(0.0, 0.0), (0.15, 0.15), (0.9, 0.3)])
def test_it_steers_the_gap_to_the_budget_and_no_further(max_gap, wanted):
    budget = Budget.over([["a", "b"]], "parity", max_gap, None)
    term = Multiplier(budget, torch.full((2, 1), 1e8), torch.zeros(2), None)
    term.steer(torch.ones(2, 1, dtype=torch.bool))
    weight, mean, one = torch.zeros(2, 2, requires_grad=True), 0, torch.ones(2000, 1)
    weight.data[:, 1] = 1
    for step in range(300):
        x, labels, groups = people(2000)
        belonging = torch.eye(2)[groups][:, None]
        batch = Batch(
            step, labels, groups, None, [], None, one, one, belonging, torch.ones(1), None
        )
        loss = torch.nn.functional.cross_entropy(x @ weight, labels)
        loss = loss + term(None, batch, Output([], [], None, (x @ weight)[None, :, None]))
        weight.data -= 0.3 * torch.autograd.grad(loss, weight)[0]
        mean = mean + weight.detach() * (step >= 150)
    x, labels, groups = people(100_000)
    gap = demographic_parity_difference(labels, (x @ mean).argmax(1), sensitive_features=groups)
    assert gap == pytest.approx(wanted, abs=0.015)


def test_each_attribute_on_its_own_ignores_the_intersection():
    budget = Budget.over([[*"ffmm"], [*"yoyo"]], "parity", 0.02, None)
    counts, steered = torch.full((4, 1), 100.0), torch.ones(4, 1, dtype=torch.bool)
    deviation = budget.contrast(counts, steered).deviation
    assert not apply(deviation, torch.tensor([[0.75], [0.25], [0.25], [0.75]])).any()
    found = apply(deviation, torch.tensor([[0.6], [0.6], [0.4], [0.4]]))
    assert found.flatten().tolist() == pytest.approx([0.1, -0.1, 0, 0], abs=1e-6)


def test_only_groups_that_differ_or_can_be_measured_are_steered():
    def steered(counts, rates):
        budget = Budget.over([[*map(str, range(len(counts)))]], "parity", 0.02, None)
        found = budget.worth_steering(*(torch.tensor(v).float()[:, None] for v in (rates, counts)))
        return found.nonzero()[:, 0].tolist()

    noisy = [0.5, 0.58, 0.42, 0.55, 0.45] * 5
    assert steered([80] * 25, noisy) == []
    assert steered([80] * 25, [0.8, *noisy[1:]]) == [0]
    assert steered([10_000] * 5, [0.5] * 5) == [0, 1, 2, 3, 4]
    assert steered([300, 200, 12], [0.5, 0.5, 0.7]) == [0, 1]
    assert steered([300, 9], [0.1, 0.9]) == []


def test_members_whose_gaps_cancel_are_each_steered():
    budget = Budget.over([["a", "b"]], "parity", 0.02, None)
    term = Multiplier(budget, torch.full((2, 1), 1e8), torch.zeros(2), None, members=2)
    term.steer(torch.ones(2, 1, dtype=torch.bool))
    groups, folds = torch.arange(400) % 2, torch.arange(400) // 200
    logits = torch.eye(2)[torch.stack([groups, 1 - groups], dim=1)]  # each favours another group
    seeds = Seeds(
        groups, groups, torch.eye(2)[folds], torch.eye(2)[groups][:, None].repeat(1, 2, 1)
    )
    term.push(logits, seeds, agility=torch.ones(1))
    first, second = term.integral[:, 1, 0]
    assert first > 0.01
    assert second == pytest.approx(-first)

from copy import deepcopy

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from dgl_fair import InputError
from dgl_fair.objectives import FairLoss, sinkhorn_divergence


def people(count):
    """A merit and a proxy for the group, on both of which the label depends."""
    groups, merit = (torch.rand(count) < 0.3).long(), torch.randn(count)
    x = torch.stack([merit, groups + 0.25 * torch.randn(count)], dim=1)
    return x, (merit + 1.5 * groups + torch.randn(count) > 0.5).long(), groups


@pytest.mark.parametrize(
    ("options", "batch"),
    [
        ({}, 6000),
        ({"threshold": 0.75}, 512),
        ({"criterion": "opportunity"}, 512),
    ],
)
def test_the_budget_alone_closes_the_gap_on_new_people(options, batch):
    (x, labels, groups), (new, truth, new_groups) = people(6000), people(50_000)

    def gap_and_accuracy(**given):
        model, fair = torch.nn.Linear(2, 1), FairLoss(groups, labels, **options | given)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
        for _ in range(200):
            rows = torch.randperm(6000)[:batch]
            logits = model(x[rows])[:, 0]
            loss = binary_cross_entropy_with_logits(logits, labels[rows].float())
            optimizer.zero_grad()
            (loss + fair(logits, [], groups[rows], labels[rows])).backward()
            optimizer.step()
        chosen = model(new)[:, 0].sigmoid() > options.get("threshold", 0.5)
        counted = truth >= ("criterion" in options)
        rates = [chosen[counted & (new_groups == group)].float().mean() for group in (0, 1)]
        return abs(rates[0] - rates[1]), (chosen == truth).float().mean()

    assert gap_and_accuracy(max_gap=None)[0] > 0.12
    gap, accuracy = gap_and_accuracy()
    assert gap < 0.05
    assert accuracy > 0.6  # one answer for all would have 0.5


def test_the_penalty_is_the_divergence_of_standardised_states_of_any_widths():
    _, labels, groups = people(300)
    groups[:20] = -1
    states = [(torch.randn(300, width) + groups[:, None]).requires_grad_() for width in (3, 8)]
    fair = FairLoss(groups, labels, max_gap=None, penalty_weight=0.75)
    found, wanted = fair(torch.zeros(300, 2), states, groups), 0
    for state in states:
        known, own = state[20:], groups[20:]
        z = (known - known.mean(0)) / known.std(0, correction=0) / state.shape[1] ** 0.5
        wanted += 3 * sinkhorn_divergence(z[own == 0], z[own == 1], epsilon=1.0) / 2
    assert found.item() == pytest.approx(wanted.item(), rel=0.02)
    assert all(grad[20:].all() for grad in torch.autograd.grad(found, states))
    shrunk = fair(torch.zeros(300, 2), [state / 5 for state in states], groups)
    assert shrunk.item() == pytest.approx(found.item(), rel=1e-3)
    assert fair(torch.zeros(300, 2), states, torch.zeros(300)) == 0


def test_only_training_moves_its_state_which_a_checkpoint_can_hold():
    x, labels, groups = people(2000)
    fair, other = FairLoss(groups, labels), FairLoss(groups, labels)
    first = fair(x, x, groups)
    other.load_state_dict(saved := deepcopy(fair.state_dict()))
    assert fair.eval()(x, x, groups) == other(x, x, groups) != first
    torch.testing.assert_close(fair.state_dict(), saved, rtol=0, atol=0)


def test_bad_arguments_are_refused():
    x, labels, groups = people(200)
    fair = FairLoss(groups, labels, criterion="odds")
    for call, message in [
        (lambda: FairLoss(0 * groups, labels), "two groups"),
        (lambda: FairLoss(groups, labels, max_gap=2), "max_gap must be"),
        (lambda: fair(x, x, groups), "needs the batch's labels"),
        (lambda: fair(x, x, groups + 1, labels), "groups must hold .* from 0 to 1"),
        (lambda: fair(x, x, groups, labels + 0.5), "labels must hold"),
        (lambda: fair(x[:50], x, groups[:50], labels[:50]), "pass the seeds' rows"),
        (lambda: fair(x.repeat(1, 2), x, groups, labels), "for 4 classes"),
    ]:
        with pytest.raises(InputError, match=message):
            call()

import pytest
import torch
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference

from dgl_fair.decision.decision import Decision
from dgl_fair.decision.landing import Aim, Sample, land
from dgl_fair.objectives.budget import Budget
from dgl_fair.objectives.criteria import Rates

COUNT = 40_000
HEAD = Decision(torch.tensor([[0.0, 1], [0, 0.3], [0, 0]]), torch.zeros(2), torch.zeros(2).double())


def people(criterion, num_groups, readable=1.0):
    """Unit 0 is merit, unit 1 shows the group and unit 2 is noise."""
    groups = torch.randint(num_groups, (COUNT,)).sort().values
    embedding = torch.randn(COUNT, 3)
    embedding[:, 1] += 2 * readable * (groups / (num_groups - 1) - 0.5)
    labels = (embedding[:, 0] + torch.randn(COUNT) > 0).long()
    return Sample(embedding, Rates(criterion, labels, groups, 2, num_groups)), labels, groups


def aim(sample, criterion, margin, error=2e-4, positive_rate=None):
    counts = sample.rates.counts
    budget = Budget.over([[*map(str, range(len(counts)))]], criterion, 2 * margin, None)
    contrast = budget.contrast(counts, counts > 0)
    margins, errors = torch.full_like(counts, margin), torch.full_like(counts, error)

    def measure(head):
        return sample.rates(torch.eye(2)[head.choose(head.logits(sample.centered))])

    return Aim(contrast, margins, errors, measure, positive_rate, sample.centered)


@pytest.mark.parametrize(
    ("criterion", "num_groups", "gap", "positive_rate"),
    [
        ("parity", 2, 0.0, None),
        ("parity", 2, 0.1, None),
        ("parity", 2, 0.03, 0.1),
        ("parity", 3, 0.1, None),
        ("odds", 2, 0.1, None),
    ],
)
def test_the_held_out_gap_lands_on_the_aim(criterion, num_groups, gap, positive_rate):
    (fitted, *_), (held_out, labels, groups) = (people(criterion, num_groups) for _ in range(2))
    wanted = aim(held_out, criterion, gap / 2, positive_rate=positive_rate)
    head, excess = land(HEAD, fitted, held_out, wanted)
    chosen = head.choose(head.logits(held_out.centered))
    measure = equalized_odds_difference if criterion == "odds" else demographic_parity_difference
    assert measure(labels, chosen, sensitive_features=groups) == pytest.approx(gap, abs=0.003)
    assert excess < 0.003
    assert head.weight[2].abs().max() < 0.05  # it does not buy parity with noise
    assert positive_rate is None or chosen.float().mean() == pytest.approx(positive_rate, abs=1e-3)


def test_a_head_within_the_aim_is_left_alone():
    sample, *_ = people("parity", 2)
    assert torch.equal(
        land(HEAD, sample, sample, aim(sample, "parity", 0.2))[0].weight, HEAD.weight
    )


def test_a_gap_that_is_only_noise_is_not_chased():
    (fitted, *_), (held_out, *_) = (people("parity", 10, readable=0) for _ in range(2))
    head, excess = land(HEAD, fitted, held_out, aim(held_out, "parity", 0, error=0.0075))
    assert excess > 0  # a gap of more than two standard errors, 0.015, is left
    assert (head.weight - HEAD.weight).abs().max() < 0.1

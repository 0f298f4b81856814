"""A figure that rests on too few people would change when theirs do."""

import numpy as np
import pytest

from dgl_fair import audit_scores
from dgl_fair.encoding.encoding import Encoding
from dgl_fair.encoding.profile import histogram, profile
from tests.audit.helpers import page_of, people

RANDOM = np.random.default_rng(0)
LABELS, SCORES = RANDOM.integers(2, size=400), RANDOM.random(400)


def figures(labels, scores, **groups):
    content = audit_scores(people(label=labels, **groups), scores).to_dict()
    return {name: value for name, value in content.items() if name != "about"}


@pytest.mark.parametrize("few", ["X", None])
@pytest.mark.parametrize("attributes", [1, 2])
def test_no_figure_tells_of_a_tiny_group(few, attributes):
    groups = {"sex": [few] * 3 + ["F", "M"] * 198 + ["F"], "age": ["old"] * 200 + ["young"] * 200}
    groups = dict(list(groups.items())[:attributes])
    theirs = np.arange(400) < 3
    flipped = np.where(theirs, 1 - LABELS, LABELS), np.where(theirs, 1 - SCORES, SCORES)
    assert figures(LABELS, SCORES, **groups) == figures(*flipped, **groups)


def test_no_figure_tells_which_of_a_groups_people_are_its_few_true_cases():
    groups = np.where(np.arange(400) < 30, "X", np.where(np.arange(400) % 2, "F", "M"))
    labels = np.where(groups == "X", np.arange(400) < 2, LABELS)
    report = audit_scores(people(label=labels, group=groups), SCORES)
    own, chosen = report["by_group"]["X"], SCORES[:30] > 0.5
    assert own["positive_rate"] == chosen.mean()
    assert (own["true_positive_rate"], own["auroc"], own["calibration"]["scores"]) == (
        None,
        None,
        [],
    )
    # The false positive rate is not that of all 28 others, which would leave the two by difference.
    assert (25 * own["false_positive_rate"]).is_integer()
    assert own["false_positive_rate"] != chosen[2:].mean()


def test_tiny_groups_count_overall_once_they_are_five_together():
    groups = [*"XXXYYY"] + ["F", "M"] * 197
    report = audit_scores(people(group=groups), SCORES)
    assert report["positive_rate"] == (SCORES > 0.5).mean()
    assert report["by_group"]["X"]["positive_rate"] is None


def test_an_audit_of_four_people_however_often_named_gives_no_figure(fair, halves, tmp_path):
    report = fair.evaluate(halves[1], only=halves[1].ids[:4].repeat(9))
    names = ("positive_rate", "auroc", "instability", "certificate", "calibration_error")
    assert [report[name] for name in names] == [None] * len(names)
    assert report["drift"]["scores"]["now"] is None
    assert "cannot be measured" in page_of(report, tmp_path)


def test_people_of_unknown_group_have_a_row_and_count_in_no_gap():
    groups, scores = (
        [None] * 100 + ["F", "M"] * 150,
        np.arange(400) // 2 % 2 * (np.arange(400) > 99),
    )
    report = audit_scores(people(group=groups), scores)
    row = report["by_group"]["unknown"]
    assert (row["nodes"], row["positive_rate"], report["parity_gap"]) == (100, 0, 0)
    assert "100 nodes have no known group" in report.warnings[0]


@pytest.mark.parametrize("count", [3, 12, 101, 5000])
def test_a_histogram_holds_nobodys_value(count):
    values = np.random.default_rng(0).lognormal(size=count)
    found = histogram(values)
    assert not np.isin(np.float32([found["mean"], *found["edges"]]), np.float32(values)).any()
    assert np.bincount(np.searchsorted(found["edges"], values)).min() >= min(count, 5)


def test_a_profile_is_the_same_whatever_one_persons_rare_value_is():
    def summaries(value):
        first = np.arange(400) == 0
        graph = people(x=SCORES, payout=first * value, award=[value] + [None] * 399)
        found = profile(graph, Encoding.fit(graph))
        return found["features"], found["columns"]

    assert summaries(812.5) == summaries(-3.25)

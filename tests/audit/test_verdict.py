import numpy as np
import polars as pl
import pytest

from dgl_fair import audit_scores
from dgl_fair.decision.uncertainty import gap_interval
from tests.audit.helpers import page_of, people, selected


def judged(sizes, hits, **options):
    groups, scores = selected(sizes, hits)
    return audit_scores(people(group=groups), scores, **options)


def test_the_gaps_interval_is_newcombes():
    """56 of 70 against 48 of 80, the first example of Newcombe (1998)."""
    counts = np.array([[70], [80]])
    rates = np.array([[56], [48]]) / counts
    binomial = np.diagflat(rates * (1 - rates) / counts)[None]
    assert gap_interval(rates, counts, binomial) == pytest.approx([0.0524, 0.3339], abs=1e-4)
    # A report takes the jackknife's variance in place of the binomial one.
    report = judged([70, 80], [56, 48])
    assert report["verdict"]["interval"] == pytest.approx([0.0524, 0.3339], abs=0.005)
    assert report["intervals"]["parity_gap"] == report["verdict"]["interval"]


@pytest.mark.parametrize(
    ("size", "hits", "options", "status"),
    [
        (20_000, [10_000, 10_040], {}, "met"),
        (20_000, [10_000, 11_200], {}, "not met"),
        (20_000, [10_000, 11_200], {"min_ratio": 0.8}, "met"),
        (20_000, [10_000, 11_200], {"min_ratio": 0.8, "max_gap": 0.02}, "not met"),
        (20_000, [500, 800], {"min_ratio": 0.8}, "not met"),
        (200, [100, 112], {}, "too few nodes to tell"),
        (200, [200, 200], {}, "predicts one class"),
        (200, [100, 100], {"max_gap": None}, "no budget"),
    ],
)
def test_verdicts(size, hits, options, status):
    report = judged([size] * 2, hits, **options)
    assert report["verdict"]["status"] == status
    assert report.breached == (status in ("not met", "predicts one class"))


def test_a_ratio_verdict_quotes_the_ratios_interval():
    report = judged([2000, 2000], [500, 800], min_ratio=0.8)
    low, high = report["intervals"]["selection_ratio"]
    assert low < 0.625 < high
    assert f"the ratio is {low:.3f} to {high:.3f}" in report.verdict
    assert "points" not in report.verdict


def test_the_nodes_needed_would_settle_it():
    needed = judged([200, 200], [100, 100])["verdict"]["nodes_needed"]
    sizes = (needed, int(0.8 * needed))
    enough, fewer = (judged([n // 2] * 2, [n // 4] * 2)["verdict"]["status"] for n in sizes)
    assert (enough, fewer) == ("met", "too few nodes to tell")


def test_linked_people_are_no_evidence_of_a_breach():
    """Of 80 villages, 24 of one group's 40 are selected and 18 of the other's."""
    groups, scores = selected([4000, 4000], [2400, 1800])
    rows = np.arange(8000)
    villages = pl.DataFrame({"source": rows, "target": rows // 100 * 100})
    assert audit_scores(people(group=groups), scores).breached
    report = audit_scores(people(villages, group=groups), scores)
    assert (report.breached, report["verdict"]["interval"][0]) == (False, 0)


def test_an_absent_group_is_never_met_and_hides_no_breach():
    groups, scores = selected([20_000, 20_000, 100], [10_000, 10_000, 50])
    graph, first_two = people(group=groups), np.arange(40_000)
    report = audit_scores(graph, scores, only=first_two)
    assert report["verdict"]["status"] == "too few nodes to tell"
    assert "leaves out C" in report.verdict
    scores[:3000] = 0
    assert audit_scores(graph, scores, only=first_two).breached


def test_a_group_without_true_cases_hides_no_breach():
    groups, scores = selected([2000, 2000, 50], [500, 900, 20])
    labels = (np.arange(4050) % 2000 < 1000) & (groups != "C")
    report = audit_scores(people(group=groups, label=labels), scores, criterion="opportunity")
    assert report["opportunity_gap"] == pytest.approx(0.4)
    assert report.breached


@pytest.mark.parametrize(
    ("base_rate", "selects", "options", "status"),
    [
        (0.5, 0.001, {}, "predicts one class"),
        (0.5, 0.998, {}, "predicts one class"),
        (0.002, 0.001, {}, "met"),
        (0.5, 0.001, {"positive_rate": 0.001}, "met"),
        (0.5, 0.2, {}, "met"),
    ],
)
def test_one_answer_is_a_breach_unless_something_asks_for_it(base_rate, selects, options, status):
    random = np.random.default_rng(0)
    graph = people(group=np.arange(20_000) % 2, label=random.random(20_000) < base_rate)
    scores = np.linspace(1, 0, 10_000).repeat(2)
    report = audit_scores(graph, scores, **options or {"threshold": 1 - selects})
    assert report["verdict"]["status"] == status


def crossed(rates):
    """10,000 people of each sex and age, who are selected at these rates."""
    _, scores = selected([10_000] * 4, np.multiply(rates, 10_000))
    return people(sex=np.repeat([*"FFMM"], 10_000), age=np.repeat([*"oyoy"], 10_000)), scores


def test_each_attribute_has_a_verdict_and_intersect_says_which_decides(tmp_path):
    graph, scores = crossed([0.6, 0.4, 0.4, 0.6])
    together, apart = (audit_scores(graph, scores, intersect=both) for both in (True, False))
    for report in (together, apart):
        assert [part["status"] for part in report["verdict"]["attributes"].values()] == ["met"] * 2
        assert report["verdict"]["intersection"]["status"] == "not met"
        assert "sex &amp; age" in page_of(report, tmp_path)
    assert (together.breached, apart["verdict"]["status"]) == (True, "met")
    assert "intersection is outside it, with a gap of 20.0" in apart.warnings[0]


def test_no_attribute_is_met_where_everyone_gets_one_answer():
    result = audit_scores(*crossed([1] * 4))["verdict"]
    parts = [result, result["intersection"], *result["attributes"].values()]
    assert {part["status"] for part in parts} == {"predicts one class"}


def test_the_worst_attribute_decides():
    report = audit_scores(*crossed([0.6, 0.5, 0.6, 0.5]), intersect=False)
    assert report.verdict.startswith("Budget: not met. By age, the gap")
    assert report["verdict"]["gap"] == pytest.approx(0.1)
    assert report["verdict"]["attributes"]["sex"]["gap"] == 0

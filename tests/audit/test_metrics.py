import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fairlearn
from scipy.stats import bootstrap
from sklearn import metrics as sklearn

from dgl_fair import audit_scores
from dgl_fair.audit import diagnosis, leakage
from tests.audit.helpers import people, selected


@pytest.mark.parametrize("count", [2, 3, 4])
def test_figures_are_scikit_learns_and_fairlearns(count):
    random = np.random.default_rng(count)
    labels, groups = (random.integers(n, size=300) for n in (2, count))
    scores = random.random(300).round(1)  # with ties
    chosen, by = (scores > 0.5).astype(int), {"sensitive_features": groups}
    report = audit_scores(people(label=labels, group=groups), scores)
    wanted = {
        "auroc": sklearn.roc_auc_score(labels, scores),
        "f1": sklearn.f1_score(labels, chosen),
        "balanced_accuracy": sklearn.balanced_accuracy_score(labels, chosen),
        "parity_gap": fairlearn.demographic_parity_difference(labels, chosen, **by),
        "selection_ratio": fairlearn.demographic_parity_ratio(labels, chosen, **by),
        "opportunity_gap": fairlearn.equal_opportunity_difference(labels, chosen, **by),
        "odds_gap": fairlearn.equalized_odds_difference(labels, chosen, **by),
    }
    assert {name: report[name] for name in wanted} == pytest.approx(wanted)
    rates = [chosen[groups == group].mean() for group in range(count)]
    for group, row in enumerate(report["by_group"].values()):
        own = groups == group
        assert row["auroc"] == pytest.approx(sklearn.roc_auc_score(labels[own], scores[own]))
        assert row["selection_ratio"] == pytest.approx(rates[group] / max(rates))


def test_several_classes_and_unknown_labels():
    random = np.random.default_rng(0)
    labels, scores = random.integers(-1, 3, 500), random.dirichlet([1, 1, 1], 500)
    known, chosen = labels >= 0, scores.argmax(1)
    graph = people(label=[None if y < 0 else y for y in labels.tolist()], group=np.arange(500) % 2)
    report = audit_scores(graph, scores)
    f1 = sklearn.f1_score(labels[known], chosen[known], average="macro")
    auroc = sklearn.roc_auc_score(labels[known], scores[known], multi_class="ovr")
    assert (report["f1"], report["auroc"]) == pytest.approx((f1, auroc))


def test_a_group_without_positives_has_no_opportunity_gap():
    groups, scores = selected([20, 20], [10, 20])
    report = audit_scores(people(label=(np.arange(40) < 10).astype(int), group=groups), scores)
    assert (report["opportunity_gap"], report["parity_gap"]) == (None, 0.5)


STATISTICS = {
    "auroc": sklearn.roc_auc_score,
    "f1": lambda labels, score: sklearn.f1_score(labels, score > 0.5),
    "balanced_accuracy": lambda labels, score: sklearn.balanced_accuracy_score(labels, score > 0.5),
}


@pytest.mark.parametrize("name", STATISTICS)
def test_intervals_are_scipys_bootstrap_and_copies_of_a_person_add_nothing(name):
    random = np.random.default_rng(0)
    labels = (random.random(800) < 0.3).astype(int)
    score, groups = labels + random.normal(size=800), np.arange(800) % 2
    options = {"paired": True, "n_resamples": 2000, "method": "percentile", "rng": random}
    wanted = bootstrap((labels, score), STATISTICS[name], **options).confidence_interval
    alone = audit_scores(people(label=labels, group=groups), score, threshold=0.5)["intervals"]
    assert alone[name] == pytest.approx(wanted, abs=0.008)
    copies = np.arange(8000)
    links = pl.DataFrame({"source": copies, "target": copies // 10 * 10})
    graph = people(links, label=labels.repeat(10), group=groups.repeat(10))
    linked = audit_scores(graph, score.repeat(10), threshold=0.5)["intervals"]
    assert 1 < np.ptp(linked[name]) / np.ptp(alone[name]) < 1.3


def test_calibration_is_stated_by_group(tmp_path):
    random = np.random.default_rng(0)
    groups, scores = np.arange(20_000) % 2, random.uniform(0.2, 0.8, 20_000)
    labels = (random.random(20_000) < scores + np.where(groups, 0.15, -0.15)).astype(int)
    report = audit_scores(people(label=labels, group=groups), scores)
    curves = [row["calibration"] for row in report["by_group"].values()]
    assert [curve["bias"] for curve in curves] == pytest.approx([0.15, -0.15], abs=0.015)
    assert report["calibration_error"] < 0.02
    report.to_html(tmp_path / "report.html")
    worst = 100 * max(curve["error"] for curve in curves)
    assert f"off by up to {worst:.1f} points" in (tmp_path / "report.html").read_text()


def test_probes_find_what_is_there_and_nothing_else():
    points = np.random.default_rng(0).normal(size=(4000, 6)).astype(np.float32)
    hidden = (points[:, 0] * points[:, 1] > 0).astype(int)
    assert leakage.probe(points, (points[:, 0] > 0).astype(int))[0] > 0.99
    assert leakage.probe(points, hidden)[0] == pytest.approx(0.5, abs=0.05)
    assert leakage.probe(points, hidden, linear=False)[0] > 0.9
    ranked = diagnosis.telling_inputs(
        points, [*"abcdef"], (points[:, 2] + points[:, 3] / 2 < 0) * 1
    )
    wanted = sklearn.roc_auc_score(points[:, 2] + points[:, 3] / 2 >= 0, points[:, 2])
    assert ranked[0] == {"input": "c", "auroc": pytest.approx(wanted)}

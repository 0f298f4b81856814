import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap
from sklearn import metrics as sklearn

from dgl_fair.audit import diagnosis, leakage, metrics
from dgl_fair.audit.verdict import verdict
from dgl_fair.options import Options


def tally(labels, chosen, groups, classes=2):
    return metrics.tally(
        labels=labels,
        predictions=chosen,
        groups=groups,
        num_classes=classes,
        num_groups=groups.max() + 1,
    )


@given(st.integers(0, 1000), st.integers(2, 4))
def test_figures_are_scikit_learns_and_fairlearns(seed, count):
    random = np.random.default_rng(seed)
    labels, chosen, groups = (random.integers(n, size=300) for n in (2, 2, count))
    found, by = metrics.figures(tally(labels, chosen, groups)), {"sensitive_features": groups}
    wanted = {
        "f1": sklearn.f1_score(labels, chosen),
        "balanced_accuracy": sklearn.balanced_accuracy_score(labels, chosen),
        "parity_gap": fairlearn.demographic_parity_difference(labels, chosen, **by),
        "selection_ratio": fairlearn.demographic_parity_ratio(labels, chosen, **by),
        "opportunity_gap": fairlearn.equal_opportunity_difference(labels, chosen, **by),
        "odds_gap": fairlearn.equalized_odds_difference(labels, chosen, **by),
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


def test_several_classes_and_unknown_labels():
    random = np.random.default_rng(0)
    labels, scores = random.integers(-1, 3, 500), random.dirichlet([1, 1, 1], 500)
    known, chosen = labels >= 0, scores.argmax(1)
    found = metrics.figures(tally(labels, chosen, labels * 0, 3))
    assert found["f1"] == pytest.approx(
        sklearn.f1_score(labels[known], chosen[known], average="macro")
    )
    wanted = sklearn.roc_auc_score(labels[known], scores[known], multi_class="ovr")
    assert metrics.auroc(labels=labels, scores=scores) == pytest.approx(wanted)


def test_a_group_without_positives_has_no_opportunity_gap():
    found = metrics.figures(tally(*np.array([[1, 0, 0, 0], [1, 0, 1, 1], [0, 0, 1, 1]])))
    assert np.isnan(found["opportunity_gap"])
    assert found["parity_gap"] == 0.5


def test_the_auroc_interval_is_scipys_bootstrap():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=800)
    score = labels + random.normal(size=800)
    wanted = bootstrap(
        (labels, score),
        sklearn.roc_auc_score,
        paired=True,
        n_resamples=400,
        method="percentile",
        rng=random,
    )
    found = metrics.auroc_interval(
        labels=labels, scores=np.stack([-score, score], 1), random=random
    )
    assert found == pytest.approx(tuple(wanted.confidence_interval), abs=0.008)


def judged(sizes, hits, **options):
    counts = np.zeros((len(sizes) + 1, 3, 2), int)
    counts[:-1, -1] = np.transpose([np.subtract(sizes, hits), hits])
    return verdict(counts, Options.resolve(**options))


def test_the_gaps_interval_is_newcombes():
    """56 of 70 against 48 of 80, the first example of Newcombe (1998)."""
    assert judged([70, 80], [56, 48])["interval"] == pytest.approx([0.0524, 0.3339], abs=1e-4)


@pytest.mark.parametrize(
    ("size", "hits", "options", "status"),
    [
        (50_000, [25_000, 25_100], {}, "met"),
        (50_000, [25_000, 28_000], {}, "not met"),
        (50_000, [25_000, 28_000], {"min_ratio": 0.8}, "met"),
        (50_000, [500, 800], {"min_ratio": 0.8}, "not met"),
        (200, [100, 100], {}, "too few nodes to tell"),
        (200, [200, 200], {}, "predicts one class"),
        (200, [100, 100], {"max_gap": None}, "no budget"),
    ],
)
def test_verdicts(size, hits, options, status):
    assert judged([size] * 2, hits, **options)["status"] == status


def test_the_nodes_needed_would_settle_it():
    needed = judged([200, 200], [100, 100])["nodes_needed"]
    enough, fewer = (
        judged([n // 2] * 2, [n // 4] * 2)["status"] for n in (needed, int(0.8 * needed))
    )
    assert (enough, fewer) == ("met", "too few nodes to tell")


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

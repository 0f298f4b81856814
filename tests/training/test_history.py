import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference
from sklearn.metrics import roc_auc_score

import dgl_fair
from dgl_fair.decision.ranking import area_under_roc


@pytest.mark.parametrize("method", ["plain", "fair"])
def test_a_row_holds_the_validation_nodes_auroc_and_gap(small, method):
    held = np.arange(600) % 2 == 0
    edges = np.column_stack([small.indices, np.repeat(np.arange(600), np.diff(small.indptr))])
    graph = dgl_fair.Graph.from_arrays(
        small.features, edges, label=small.labels, sensitive=small.groups, val_mask=held
    )
    model, labels = (
        dgl_fair.FairNodeClassifier(method=method, hidden=8, epochs=4, batch_size=30),
        small.labels[held],
    )

    def check(row):
        _, scores, chosen = model.predict(graph, only=held)
        gap = demographic_parity_difference(labels, chosen, sensitive_features=small.groups[held])
        assert row["validation_auroc"] == pytest.approx(roc_auc_score(labels, scores), abs=1e-3)
        assert row["validation_gap"] == pytest.approx(gap, abs=0.01)

    assert model.fit(graph, callback=check).history["validation_auroc"].n_unique() == 4


def test_epochs_that_are_shorter_than_the_time_between_checks_have_them_too(small):
    history = (
        dgl_fair.FairNodeClassifier(hidden=8)
        .fit(small, callback=lambda row: row["epoch"] == 9)
        .history
    )
    assert history["validation_loss"].has_nulls()
    assert history["validation_auroc", "validation_gap"].null_count().row(0) == (0, 0)


def test_check_every_skips_checks_but_never_the_last(small):
    often, seldom = (
        dgl_fair.FairNodeClassifier(method="plain", hidden=8, epochs=7, check_every=every)
        .fit(small)
        .history["validation_loss"]
        for every in (1, 3)
    )
    assert seldom.to_list() == [often[at] if at in (2, 5, 6) else None for at in range(7)]


def test_the_auroc_of_several_classes_with_ties():
    random = np.random.default_rng(0)
    labels, scores = random.integers(3, size=300), random.integers(4, size=(3, 300))
    wanted = np.mean([roc_auc_score(labels == own, scores[own]) for own in range(3)])
    assert area_under_roc(scores, labels) == pytest.approx(wanted)

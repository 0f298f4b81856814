"""What the methods are for, on unseen nodes. `test_budget.py` holds the budget to tight bounds."""

from dataclasses import replace

import numpy as np
import pytest

import dgl_fair
from dgl_fair import FairNodeClassifier
from dgl_fair.experiments.protocol import paper_split


def report(train, test, **options):
    model = FairNodeClassifier(**{"hidden": 32, "batch_size": 512} | options).fit(train)
    return model.evaluate(test, thorough=False)


def test_the_default_closes_the_gap_and_hides_the_group(fair, plain, halves):
    ours, usual = (model.evaluate(halves[1], thorough=False) for model in (fair, plain))
    assert ours["parity_gap"] < 0.06 < 0.2 < usual["parity_gap"]
    assert ours["leakage_auroc"] < 0.56 < 0.8 < usual["leakage_auroc"]
    assert ours["auroc"] > usual["auroc"] - 0.05


def test_a_rare_class_is_still_predicted(halves):
    train, test = (
        replace(side, labels=side.labels * (np.arange(side.num_nodes) % 12 == 0)) for side in halves
    )
    assert report(train, test)["balanced_accuracy"] > 0.58


def test_the_operating_point_follows_the_validation_labels_not_a_balanced_training_set(halves):
    train, test = halves
    roles = (np.arange(train.num_nodes) % 4 == 0).astype(np.int32)
    roles[(roles == 0) & (train.labels == 0) & (np.arange(train.num_nodes) % 5 > 0)] = -1
    model = FairNodeClassifier(method="plain", hidden=16).fit(replace(train, roles=roles))
    assert model.threshold_ == pytest.approx(test.labels.mean(), abs=0.03)


def test_nifty_is_fairer_to_a_flip_and_steadier_than_plain(halves):
    ours, usual = (
        report(*halves, method=name, sensitive_input=True) for name in ("nifty", "plain")
    )
    assert ours["unfairness"] < usual["unfairness"] / 4
    assert ours["instability"] < usual["instability"]


def test_stability_halves_instability_on_a_dense_graph_and_keeps_both_classes(real_data):
    sides = paper_split("credit")
    ours, usual = (report(*sides, method="plain", stability=weight) for weight in (0.6, 0))
    assert ours["instability"] < usual["instability"] / 2
    assert ours["auroc"] > usual["auroc"] - 0.02
    assert 0.3 < ours["positive_rate"] < 0.7


@pytest.mark.parametrize("method", ["dfgnn", "fairgnn"])
def test_the_other_fair_methods_narrow_the_gap(plain, halves, method):
    found = report(*halves, method=method)
    assert found["parity_gap"] < 0.7 * plain.evaluate(halves[1], thorough=False)["parity_gap"]
    assert found["auroc"] > 0.65


@pytest.mark.parametrize("backbone", ["gin", "gcn", "jk", "infomax", "mlp", "gaussian"])
def test_every_backbone_learns(halves, backbone):
    assert report(*halves, method="plain", backbone=backbone, epochs=10)["auroc"] > 0.72


def test_infomax_learns_to_tell_a_shuffled_graph(halves):
    model = FairNodeClassifier(method="plain", backbone="infomax", hidden=32, epochs=15).fit(
        halves[0]
    )
    assert model.history["infomax_loss"][-1] < 0.67  # chance is ln 2


def test_credit(real_data):
    train, test = dgl_fair.load_dataset("credit").split()
    ours, usual = (report(train, test, method=name, hidden=128) for name in ("fair", "plain"))
    assert ours["leakage_auroc"] < 0.57 < 0.72 < usual["leakage_auroc"]
    assert ours["auroc"] > usual["auroc"] - 0.015
    assert ours["parity_gap"] < 0.06  # three standard errors, with 1,300 young people a side

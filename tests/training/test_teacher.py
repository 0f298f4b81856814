"""With few labels the network imitates a linear model, unless it does clearly better alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import dgl_fair
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.options import Options
from dgl_fair.training import teacher
from dgl_fair.training.ridge import member_weights, ridge_inputs
from dgl_fair.training.run import Fit


@pytest.fixture(scope="module")
def graph():
    return dgl_fair.generate_graph(1500, mean_degree=8, bias=1.5, seed=5)


def few(graph, count=100):
    return replace(graph, labels=np.where(np.arange(graph.num_nodes) < count, graph.labels, -1))


def training(graph, **options):
    return Fit(graph, Options.resolve(**options), ProcessGroup()).training


def test_each_members_regression_is_scikit_learns_on_its_own_nodes():
    inputs, answers, fits = torch.randn(60, 7), torch.randn(60, 3), torch.rand(60, 4) < 0.7
    for weights, fitted in zip(member_weights(inputs, answers, fits, 5.0), fits.T, strict=True):
        expected = Ridge(5.0, fit_intercept=False).fit(inputs[fitted], answers[fitted]).coef_.T
        np.testing.assert_allclose(weights, expected, atol=1e-5)


def test_no_mean_is_taken_of_an_input_that_is_a_nodes_own(graph):
    problem = training(graph, first_hop="sampled").problem
    inputs = ridge_inputs(problem.known.rows, *problem.whole, own_only=[2])
    own, means = inputs.any(0).chunk(2)
    assert own[:4].tolist() == [True] * 4
    assert means[:4].tolist() == [True, True, False, True]


def test_the_teacher_scores_the_groups_alike_and_still_ranks(graph):
    scores = np.diff(training(few(graph)).problem.teacher.logits).mean(1)[:, 0]
    means = [scores[graph.groups == group].mean() for group in (0, 1)]
    assert np.ptp(means) < 0.01 * scores.std()
    assert roc_auc_score(graph.labels[100:], scores[100:]) > 0.7


def test_it_serves_three_classes_and_three_groups():
    graph = dgl_fair.generate_graph(1500, mean_degree=8, shares=(0.5, 0.3, 0.2), bias=1.5)
    x, random = graph.features, np.random.default_rng(0)
    labels = (x[:, -3:] + 0.3 * random.normal(size=(1500, 3))).argmax(1).astype(np.int32)
    graph = replace(graph, labels=labels, schema=replace(graph.schema, classes=[0, 1, 2]))
    logits = training(few(graph, 300)).problem.teacher.logits.mean(1)
    means = [logits[graph.groups == group].mean(0) for group in range(3)]
    assert np.ptp(means, axis=0).max() < 0.01 * logits.std()
    chances = dgl_fair.FairNodeClassifier().fit(few(graph, 300)).predict_proba(graph)
    assert roc_auc_score(labels[300:], chances[300:], multi_class="ovr") > 0.8


def test_a_folds_labels_reach_every_teacher_but_its_own(graph):
    graph = few(graph)
    problem, labels = training(graph, inputs="plain").problem, graph.labels.copy()
    fold = np.flatnonzero((problem.folds == 0) & (labels >= 0))
    labels[fold] = np.roll(labels[fold], 1)
    other = training(replace(graph, labels=labels), inputs="plain").problem
    moved = np.abs(problem.teacher.logits - other.teacher.logits).max((0, 2))
    assert moved[0] < 1e-4 < 0.01 < moved[1:].min()


def test_the_teacher_raises_the_auroc_of_unlabelled_nodes(graph, monkeypatch):
    def auroc():
        scores = dgl_fair.FairNodeClassifier().fit(few(graph)).predict_proba(graph)[:, 1]
        return roc_auc_score(graph.labels[100:], scores[100:])

    taught = auroc()
    monkeypatch.setattr(teacher, "_MOST_LABELS", 0)
    assert taught > auroc() + 0.02


@pytest.mark.parametrize(("shape", "heeded"), [(np.positive, True), (np.abs, False)])
def test_it_is_not_heeded_where_no_line_fits_the_labels(shape, heeded):
    graph = dgl_fair.generate_graph(600, features=4, mean_degree=4)
    merit = shape(graph.features[:, 3] - np.median(graph.features[:, 3]))
    graph = replace(graph, labels=(merit > np.median(merit)).astype(np.int32))
    run = training(few(graph, 150), inputs="plain")
    rows = [run.advance() for _ in range(teacher.TRIAL_STEPS + 1)]
    assert rows[-2]["teacher_loss"] == 0
    assert (rows[-1]["teacher_loss"] > 0) == heeded


@pytest.mark.parametrize(
    "options", [{"method": "plain"}, {"criterion": "opportunity"}, {"validation_size": 0.2}]
)
def test_only_a_cross_fitted_parity_budget_has_one(graph, options):
    assert training(few(graph), **options).problem.teacher is None

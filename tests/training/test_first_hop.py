"""An exact first hop is the sampled one with every neighbour, computed once."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import dgl_fair
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.options import Options
from dgl_fair.training.run import Fit


def training(graph, **options):
    return Fit(graph, Options.resolve(hidden=32, **options), ProcessGroup()).training


@pytest.mark.parametrize(
    "options",
    [
        *({"backbone": name} for name in ("sage", "gin", "gcn", "jk", "mean")),
        {"layers": 1},
        {"layers": 3},
        {"sampler": "dgl"},
        {"sensitive_input": True},
    ],
    ids=str,
)
def test_it_trains_and_checks_as_with_every_neighbour(small, options):
    exact, sampled = (
        training(small, first_hop=hop, fanout="all", **options) for hop in ("exact", "sampled")
    )
    assert exact.problem.feed.mixed
    for step in range(2):
        torch.testing.assert_close(exact.stepper(step), sampled.stepper(step), atol=1e-4, rtol=1e-3)
    for nodes in (torch.arange(5), torch.arange(small.num_nodes)):
        found, wanted = (
            next(run.problem.feed.outputs(exact.stepper.average, nodes, exact=True)).embedding
            for run in (exact, sampled)
        )
        torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-4)


def test_indicators_are_read_compressed_to_the_same_effect(small):
    indicators = np.random.default_rng(0).random((small.num_nodes, 60)) < 0.02
    graph = replace(small, features=indicators.astype(np.float32))
    exact, sampled = (training(graph, first_hop=hop, fanout="all") for hop in ("exact", "sampled"))
    assert exact.problem.feed.table.compressed is not None
    for step in range(3):
        torch.testing.assert_close(exact.stepper(step), sampled.stepper(step), atol=1e-4, rtol=1e-3)


def test_the_first_fanout_no_longer_matters(small):
    one, many = (
        dgl_fair.FairNodeClassifier(hidden=32, epochs=2, fanout=[first, 5]).fit(small)
        for first in (2, 25)
    )
    np.testing.assert_array_equal(one.predict_proba(small), many.predict_proba(small))


def test_auto_takes_it_only_where_it_hides_nothing_fits_and_pays(small, monkeypatch):
    def mixed(**options):
        return training(small, **options).problem.feed.mixed

    assert mixed()
    assert not mixed(stability=0.5)
    assert not mixed(sampler="dgl")
    assert not mixed(epochs=0)
    monkeypatch.setattr("dgl_fair.training.first_hop.LARGE", 1000)
    assert not mixed()


@pytest.mark.parametrize("options", [{"stability": 0.5}, {"backbone": "infomax"}])
def test_what_needs_each_neighbour_is_refused_by_name(small, options):
    with pytest.raises(dgl_fair.InputError, match=f"exact.*{next(iter(options))}"):
        training(small, first_hop="exact", **options)

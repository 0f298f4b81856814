"""Each member of a cross-fitted network knows nothing of its own fold's labels."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from dgl_fair.choices import BACKBONES
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.options import Options
from dgl_fair.training.run import Fit


def stepper(graph, **options):
    return Fit(graph, Options.resolve(hidden=64, **options), ProcessGroup()).training.stepper


def gradients(run):
    """After one step, the gradient of each matrix of the layers."""
    run(0)
    named = dict(zip(run.optimizer.parameters, run.optimizer._gradients, strict=True))
    return [named[p].clone() for p in run.network.layers.parameters() if p.ndim == 2]


@pytest.mark.parametrize("backbone", [name for name, kind in BACKBONES.items() if kind.divisible])
def test_a_folds_labels_reach_every_member_but_its_own(small, backbone):
    options = {"method": "plain", "backbone": backbone, "batch_size": 600, "inputs": "plain"}
    run = stepper(small, **options)
    fold, labels = np.flatnonzero(run.problem.folds == 0), small.labels.copy()
    labels[fold] = np.roll(labels[fold], 1)  # which keeps the classes' weights
    own = run.problem.members.of_unit == 0
    other = stepper(replace(small, labels=labels), **options)
    for before, after in zip(gradients(run), gradients(other), strict=True):
        assert torch.equal(before[:, own], after[:, own])
        assert not torch.equal(before[:, ~own], after[:, ~own])


def test_the_penalty_moves_no_member_through_a_seed_that_it_leaves_out(small):
    run = stepper(small, lipschitz="none")
    draw, _ = run.draw(0, 0)
    output = run.network(*run.problem.feed(draw.nodes, draw.key), len(draw.nodes))
    run.problem.members.keep_out(run.network, output.states, draw.learning_units)
    left_out = torch.from_numpy(run.problem.folds[draw.nodes] == 0)
    (gradient,) = torch.autograd.grad(
        output.embedding[0, left_out].sum(), run.network.layers[1].bias
    )
    own = run.problem.members.of_unit == 0
    assert not gradient[own].any()
    assert gradient[~own].any()


def test_members_stay_apart_and_the_power_iteration_sees_them_all(small):
    run = stepper(small, method="plain", lipschitz="self")
    weight, unit = run.network.layers[1].self_weight, run.problem.members.of_unit
    weight.right[unit > 0] = 0  # as after a long run, in which the other parts underflow
    weight.matrix.data[unit == 1] *= 3
    for step in range(10):
        run(step)
    assert not weight.matrix[unit[:, None] != unit].any()
    assert torch.linalg.matrix_norm(weight(), 2).item() == pytest.approx(1, abs=0.05)

"""Each kernel, forward and backward, against its plain reference; and the two samplers."""

from itertools import count

import dgl
import pytest
import torch

from dgl_fair.kernels import reference
from dgl_fair.kernels.checks import random_gather
from dgl_fair.kernels.convolve import convolve
from dgl_fair.kernels.normalize import normalize
from dgl_fair.kernels.standardize import FLOOR, standardize
from dgl_fair.model.inputs import structure
from dgl_fair.sampling import NeighborSampler
from dgl_fair.sampling.neighbors import sample_blocks

both = pytest.mark.parametrize("side", ["ours", "reference"])


def with_gradient(op, leaf):
    probe = torch.ones_like(op(leaf.requires_grad_()))
    return lambda: torch.autograd.grad(op(leaf), leaf, probe)


@both
@pytest.mark.parametrize("views", [1, 3])
@pytest.mark.parametrize("width", [13, 64, 500])
def test_convolve(timed, side, width, views):
    gather, table = (
        random_gather(100_000, 16_000, width, views, True),
        torch.randn(1, 100_000, width),
    )
    ops = {
        "ours": lambda w: convolve(table, gather, w, w[0], relu=True),
        "reference": lambda w: reference.update(reference.aggregate(table, gather), w, w[0], True),
    }
    timed(with_gradient(ops[side], torch.randn(2 * width, 128)), rounds=3)


@both
def test_normalize(timed, side):
    op, right = normalize if side == "ours" else reference.normalize, torch.randn(128)
    timed(with_gradient(lambda weight: op(weight, right), torch.randn(128, 128)))


@both
def test_standardize(timed, side):
    op = standardize if side == "ours" else lambda points: reference.standardize(points, FLOOR)
    timed(with_gradient(op, torch.randn(2, 1024, 128)))


@pytest.mark.parametrize("side", ["ours", "ours as DGL blocks", "dgl"])
@pytest.mark.parametrize("batch_size", [128, 1024, 8192])
def test_sampler(timed, generated, side, batch_size):
    graph, keys = generated(), count()
    g, ours = graph.to_dgl(), structure(graph)
    sampler = (dgl.dataloading.NeighborSampler if side == "dgl" else NeighborSampler)([25, 25])
    batches = iter(
        torch.randperm(graph.num_nodes, generator=torch.manual_seed(0)).split(batch_size)
    )
    if side == "ours":
        timed(lambda: sample_blocks(ours, next(batches), [25, 25], next(keys)), rounds=30)
    else:
        timed(lambda: sampler.sample_blocks(g, next(batches)), rounds=30)

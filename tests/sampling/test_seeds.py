import numpy as np
import pytest

from dgl_fair.sampling.seeds import SeedBatches

GROUPS = np.repeat([0, 1, -1], [1800, 100, 100])


def batches(labelled, size=128):
    others = np.setdiff1d(np.arange(2000), labelled)
    return SeedBatches(labelled, others, GROUPS, num_groups=2, size=size, balance=True, seed=0)


def test_a_small_minority_gets_half_the_batch_at_its_true_weight():
    nodes, (_, middle, known), weights = batches(np.arange(2000))[5]
    assert len(set(nodes)) == 128
    assert abs(known - 2 * middle) <= 1
    sums = [weights[GROUPS[nodes] == group].sum() for group in (0, 1, -1)]
    assert sums == pytest.approx([0.9, 0.05, 0.05])


def test_unlabelled_nodes_fill_a_group_at_no_weight():
    nodes, (_, middle, known), weights = batches(np.arange(1805))[0]
    assert known - middle == 64
    assert (weights > 0).tolist() == (nodes < 1805).tolist()


def test_a_step_depends_on_its_number_alone_and_every_node_comes_up():
    seen = [seeds.nodes for seeds in map(batches(np.arange(2000)).__getitem__, range(120))]
    assert batches(np.arange(2000))[77].nodes.tolist() == seen[77].tolist()
    assert len(np.unique(seen)) == 2000

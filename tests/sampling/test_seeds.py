import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgl_fair.sampling.seeds import SeedBatches

GROUPS = np.repeat([0, 1, -1], [1800, 100, 100])


def batches(labelled, size=128):
    others = np.setdiff1d(np.arange(2000), labelled)
    return SeedBatches(labelled, others, GROUPS, num_groups=2, size=size, balance=True, seed=0)


def test_a_small_minority_gets_a_quarter_of_the_batch_and_more_at_its_true_weight():
    nodes, (_, middle, known), weights = batches(np.arange(2000))[5]
    assert len(set(nodes)) == 128
    assert (middle, known - middle) == (88, 33)  # of 121: 30 each, and 61 as 1,770 to 70
    sums = [weights[GROUPS[nodes] == group].sum() for group in (0, 1, -1)]
    assert sums == pytest.approx([0.9, 0.05, 0.05])


def test_unlabelled_nodes_fill_a_group_at_no_weight():
    nodes, (_, middle, known), weights = batches(np.arange(1805))[0]
    assert known - middle == 35
    assert (weights > 0).tolist() == (nodes < 1805).tolist()


def test_a_step_depends_on_its_number_alone_and_every_node_comes_up():
    seen = [seeds.nodes for seeds in map(batches(np.arange(2000)).__getitem__, range(120))]
    assert batches(np.arange(2000))[77].nodes.tolist() == seen[77].tolist()
    assert len(np.unique(seen)) == 2000


@given(st.lists(st.integers(1, 300), min_size=2, max_size=9), st.integers(20, 600))
def test_the_batch_is_full_and_each_group_has_half_of_an_equal_part(sizes, size):
    groups, count = np.repeat(np.arange(len(sizes)), sizes), len(sizes)
    nodes = np.arange(len(groups))
    seeds = SeedBatches(nodes, nodes[:0], groups, num_groups=count, size=size, balance=True, seed=0)
    assert len(set(seeds[0].nodes)) == len(seeds[0].nodes) == min(size, len(nodes))
    assert (np.diff(seeds[0].bounds) >= np.minimum(sizes, max(size // 2 // count, 2))).all()

from collections import Counter

import numpy as np
import torch
from scipy.stats import chisquare

from dgl_fair.model.inputs import structure
from dgl_fair.sampling.block import Block
from dgl_fair.sampling.neighbors import sample_blocks


def test_every_subset_is_equally_likely_across_keys_and_across_nodes():
    graph = Block.whole(torch.arange(0, 700, 7), torch.arange(7).repeat(99).int())
    draws = [sample_blocks(graph, graph.dst, [3], key)[0].indices.view(99, 3) for key in range(350)]
    draws = torch.stack(draws).sort().values
    assert (draws.diff() > 0).all()  # without replacement
    for part in (draws.flatten(0, 1), draws[:, 0], draws[:4].flatten(0, 1)):
        counts = Counter(map(tuple, part.tolist()))
        assert len(counts) == 35
        assert chisquare(list(counts.values())).pvalue > 0.001


def test_threads_do_not_change_a_sample(halves):
    graph, usual, samples = structure(halves[0]), torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        samples.append(sample_blocks(graph, torch.arange(900), [5, 5], 3))
    torch.set_num_threads(usual)
    for one, other in zip(*samples, strict=True):
        assert torch.equal(one.indices, other.indices)


def test_a_node_keeps_all_neighbours_up_to_the_fanout(small):
    (block,) = sample_blocks(structure(small), torch.arange(600), [5], 0)
    assert block.indptr.diff().tolist() == np.minimum(np.diff(small.indptr), 5).tolist()
    for node in range(600):
        drawn = block.slice(node, node + 1).indices.tolist()
        assert set(drawn) <= set(small.indices[small.indptr[node] : small.indptr[node + 1]])

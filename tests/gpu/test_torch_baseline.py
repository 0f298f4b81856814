import torch

from bench.torch_baseline import TorchBaseline
from dgl_fair.options import Options
from tests.helpers import edge_set


def test_the_baseline_draws_real_neighbours_and_learns(small):
    options = Options.resolve(hidden=16, fanout=3, batch_size=128, learning_rate=0.02)
    step, edges = TorchBaseline(small, options, torch.device("cpu")), edge_set(small)
    drawn = step.neighbors(torch.arange(small.num_nodes), 3).tolist()
    linked = {target for _, target in edges}
    assert all((source, node) in edges for node in linked for source in drawn[node])
    losses = torch.stack([step() for _ in range(20)])
    assert losses[-5:].mean() < losses[:5].mean() - 0.05

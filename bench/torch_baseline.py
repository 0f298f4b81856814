"""The default training step as a careful user would write it in plain torch, for any device.

It samples with replacement, relabels nothing and has no budget term: all three are in its favour.
"""

from itertools import combinations

import torch
from torch import nn
from torch.nn.functional import cross_entropy, embedding_bag
from torch.nn.utils.parametrizations import spectral_norm

from dgl_fair.benchmark.transport import fastest_peer


class SAGE(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.own = spectral_norm(nn.Linear(width, hidden))
        self.others = nn.Linear(width, hidden, bias=False)

    def forward(self, own, others_mean):
        return (self.own(own) + self.others(others_mean)).relu_()


class TorchBaseline:
    """Two SAGE layers with a Sinkhorn penalty on each. Calling it takes a step, and gives its loss.

    The graph is on the device, and every shape is fixed, so only the penalty may wait for a value.
    """

    def __init__(self, graph, options, device):
        arrays = graph.indptr, graph.indices, graph.features, graph.labels, graph.groups
        self.indptr, self.indices, x, labels, groups = (
            torch.from_numpy(array).to(device) for array in arrays
        )
        self.x, self.labels = (x - x.mean(0)) / x.std(0), labels.long()
        self.groups = [
            ((groups == group) & (labels >= 0)).nonzero()[:, 0]
            for group in range(len(graph.schema.groups))
        ]
        self.options, self.divergence, hidden = options, None, options.hidden
        head = nn.Linear(hidden, len(graph.schema.classes))
        self.parts = nn.ModuleList([SAGE(x.shape[1], hidden), SAGE(hidden, hidden), head]).to(
            device
        )
        self.optimizer = torch.optim.Adam(
            self.parts.parameters(), options.learning_rate, fused=True
        )

    def neighbors(self, nodes, fanout):
        """`(nodes, fanout)`. A node without edges draws itself."""
        start = self.indptr[nodes, None]
        degree = self.indptr[nodes + 1, None] - start
        draws = torch.randint(2**31, (len(nodes), fanout), device=nodes.device)
        places = (start + draws % degree.clamp(min=1)).clamp(max=len(self.indices) - 1)
        return torch.where(degree > 0, self.indices[places], nodes[:, None])

    def __call__(self):
        (first, second, head), options = self.parts, self.options
        each = options.batch_size // len(self.groups)
        seeds = torch.cat(
            [rows[torch.randint(len(rows), (each,), device=rows.device)] for rows in self.groups]
        )
        nodes = torch.cat([seeds, self.neighbors(seeds, options.fanouts[1]).flatten()])
        means = embedding_bag(self.neighbors(nodes, options.fanouts[0]), self.x, mode="mean")
        own, others = first(self.x[nodes], means).tensor_split([len(seeds)])
        embedding = second(own, others.view(len(seeds), options.fanouts[1], -1).mean(1))
        penalty = (self.gap(own) + self.gap(embedding)) / 2
        loss = cross_entropy(head(embedding), self.labels[seeds]) + options.penalty_weight * penalty
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def gap(self, z):
        z = (z - z.mean(0)) / ((z.var(0) + 1e-6) * z.shape[1]).sqrt()
        clouds = z.chunk(len(self.groups))
        if self.divergence is None:
            _, self.divergence = fastest_peer(*clouds[:2], 2 * self.options.epsilon)
        return sum(self.divergence(x, y) for x, y in combinations(clouds, 2))

"""What `FairLoss` does in a PyG loop on Credit: `python -m bench.own_loop`."""

import click
import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch.nn.functional import cross_entropy
from torch_geometric.nn import SAGEConv

import dgl_fair
from dgl_fair.objectives import FairLoss

EPOCHS = 150


def tensors(graph):
    """The features, edge index, labels and groups."""
    g = graph.to_dgl()
    return g.ndata["x"], torch.stack(g.formats("coo").edges()), g.ndata["y"], g.ndata["s"]


class Sage(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = SAGEConv(width, 32), SAGEConv(32, 32)
        self.head = torch.nn.Linear(32, 2)

    def forward(self, x, edges):
        first = self.first(x, edges).relu()
        second = self.second(first, edges).relu()
        return self.head(second), [first, second]


def run(train, test, seed, is_fair):
    """The AUROC and the parity gap on `test`, in points, at the threshold of the base rate."""
    torch.manual_seed(seed)
    x, edges, labels, groups = tensors(train)
    network, threshold = Sage(x.shape[1]), labels.float().mean().item()
    fair = FairLoss(groups, labels, threshold=threshold)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(EPOCHS):
        logits, states = network(x, edges)
        loss = cross_entropy(logits, labels) + (fair(logits, states, groups) if is_fair else 0)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    x, edges, labels, groups = tensors(test)
    scores = network(x, edges)[0].detach().softmax(1)[:, 1]
    rates = [(scores[groups == group] > threshold).float().mean().item() for group in (0, 1)]
    return 100 * roc_auc_score(labels, scores), 100 * abs(rates[0] - rates[1])


@click.command()
@click.option("--seeds", default=5)
def main(seeds):
    """Train on half of Credit, and measure on the other half, which shares no link with it."""
    graph = dgl_fair.load_dataset("credit")
    for name, is_fair in (("plain", False), ("FairLoss", True)):
        found = np.array([run(*graph.split(seed=seed), seed, is_fair) for seed in range(seeds)])
        (auroc, gap), worst = found.mean(0), found[:, 1].max()
        click.echo(f"{name:9} AUROC {auroc:.1f}, gap {gap:.1f} (at most {worst:.1f})")


if __name__ == "__main__":
    main()

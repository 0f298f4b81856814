"""A DGL GAT as the backbone, beside the built-in SAGE: `python -m bench.own_backbone`."""

import time
import warnings

import click
import numpy as np
import torch

import dgl_fair

import dgl  # isort: skip (after dgl_fair, so that DGL 2 can be imported)

BUDGET = 0.02


class GAT(torch.nn.Module):
    def __init__(self, in_feats):
        super().__init__()
        self.first = dgl.nn.GATConv(in_feats, 16, num_heads=2, residual=True)
        self.second = dgl.nn.GATConv(32, 16, num_heads=2, residual=True)

    def forward(self, blocks, x):
        first = self.first(blocks[0], x).flatten(1).relu()
        return [first, self.second(blocks[1], first).flatten(1).relu()]


def gap(model, graph):
    chosen = model.predict(graph)["prediction"].to_numpy()
    return np.ptp([chosen[graph.groups == group].mean() for group in np.unique(graph.groups)])


@click.command()
@click.option("--seeds", default=5)
@click.option("--nodes", default=50_000, help="Of the training graph.")
def main(seeds, nodes):
    """Train on one generated graph, and measure on a fresh one of 200,000 nodes."""
    warnings.simplefilter("ignore", dgl_fair.ModelWarning)
    for seed in range(seeds):
        train = dgl_fair.generate_graph(nodes, mean_degree=8, seed=seed)
        fresh = dgl_fair.generate_graph(200_000, mean_degree=8, seed=1000 + seed)
        for name, backbone in (("sage", "sage"), ("GAT", GAT)):
            start = time.process_time()
            model = dgl_fair.FairNodeClassifier(backbone=backbone, max_gap=BUDGET, seed=seed)
            model.fit(train)
            seconds, (low, high) = time.process_time() - start, model.forecast_["interval"]
            click.echo(
                f"seed {seed} {name:5} AUROC {model.score(fresh):.1%}, "
                f"gap {gap(model, fresh):.1%} (forecast {low:.1%} to {high:.1%}), "
                f"{model.history['steps'].sum()} steps in {seconds:.0f} s of CPU time"
            )


if __name__ == "__main__":
    main()

"""The certified radius against a search by gradient: `python -m bench.certificates`."""

import numpy as np
import torch

import dgl_fair
from dgl_fair.model.inputs import scaled, structure
from dgl_fair.nn.layer import Table
from dgl_fair.sampling.neighbors import ALL, hops


def smallest_change(classifier, graph, row):
    """The shortest move found that changes a node's prediction, and its score's steepest slope.

    Every node around it moves at once, each by up to that distance.
    """
    model, fanouts = classifier.model, [ALL] * classifier.options.layers
    drawn = list(hops(structure(graph), torch.tensor([row]), fanouts, 0, compact=True))
    blocks, nodes = [hop.block for hop in drawn[::-1]], drawn[-1].sources.numpy()
    inputs = scaled(model.encoding.values(graph, nodes), model.encoding).dense()

    def logits(move):
        return model.decision.logits(model.network(blocks, Table(inputs + move), 1).embedding[0])

    start = logits(0)
    chosen, slope = int(model.decision.choose(start)), 0.0

    def changes(radius):
        nonlocal slope
        move = torch.zeros_like(inputs)
        for stride in (1, 1, 0.5, 0.5, 0.3, 0.2, 0.1):
            (out,) = logits(move.requires_grad_())
            (pull,) = torch.autograd.grad(out[1 - chosen] - out[chosen], move)
            move = move.detach() + stride * radius * torch.nn.functional.normalize(pull, dim=2)
            move = move.renorm(2, 1, radius)
            moved = logits(move)
            slope = max(slope, float((moved.softmax(1) - start.softmax(1)).abs().max()) / radius)
            if int(model.decision.choose(moved)) != chosen:
                return True
        return False

    low, high = 1e-3, 1e2
    for _ in range(10):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if changes(middle) else (middle, high)
    return high, slope


if __name__ == "__main__":
    train, test = dgl_fair.load_dataset("credit").split()
    rows = np.random.default_rng(0).choice(test.num_nodes, 100, replace=False)
    for backbone in ("sage", "gin", "gcn"):
        model = dgl_fair.FairNodeClassifier(backbone=backbone, lipschitz="all").fit(train)
        certified = model.certify(test)["radius"][rows].median()
        found = np.median([smallest_change(model, test, int(row))[0] for row in rows])
        print(f"{backbone}: certified {certified:.3f}, found {found:.3f}, {found / certified:.1f}×")

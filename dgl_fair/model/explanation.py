"""The reasons for one node's score, by integrated gradients (Sundararajan et al., 2017)."""

from dataclasses import dataclass

import polars as pl
import torch

from ..graph.graph import Graph
from ..nn.layer import Table
from ..sampling.neighbors import ALL, hops
from .inputs import scaled, structure
from .model import Model

_STEPS = 64


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a node's log-odds differ from `baseline`: theirs if it and all around it were average.

    With two classes they are the log-odds of the positive one, and otherwise those of the
    predicted class against the runner-up. The columns' contributions add up to the difference.
    """

    id: object
    score: float
    prediction: object
    log_odds: float
    baseline: float
    #: `column`, `own`, `neighbors` and `total`, with the largest effect first.
    columns: pl.DataFrame

    @property
    def own(self) -> float:
        return float(self.columns["own"].sum())

    @property
    def neighbors(self) -> float:
        return float(self.columns["neighbors"].sum())

    def __repr__(self) -> str:
        lines = [
            f"Node {self.id}: predicted {self.prediction}, score {self.score:.3f}",
            f"Log-odds {self.log_odds:+.2f} = {self.baseline:+.2f} for an average node, "
            f"{self.own:+.2f} from its own data, {self.neighbors:+.2f} from its neighbours'",
            f"{'own':>7} {'others':>7}  column",
        ]
        lines += [
            f"{own:+7.2f} {near:+7.2f}  {name}"
            for name, own, near, _ in self.columns.head(8).rows()
        ]
        return "\n".join(lines)


def explain(model: Model, graph: Graph) -> Explanation:
    """For the graph's one target."""
    graph, device = graph.aligned(model.schema), model.network.bias.device
    graph.verify()
    seed, fanouts = torch.from_numpy(graph.target_rows), [ALL] * model.options.layers
    drawn = list(hops(structure(graph), seed, fanouts, 0, compact=True))
    blocks, nodes = [hop.block.to(device) for hop in drawn[::-1]], drawn[-1].sources
    assert nodes is not None
    inputs = scaled(model.encoding.values(graph, nodes.numpy()), model.encoding).dense().to(device)
    average = torch.tensor(model.encoding.average, device=device)

    def logits(values: torch.Tensor) -> torch.Tensor:
        return model.decision.logits(model.network(blocks, Table(values), 1).embedding[0].cpu())

    with torch.no_grad():
        final, start = logits(inputs), logits(average.expand_as(inputs))
    (scores,), (chosen,) = model.decide(final)
    shown, other = (
        (1, 0) if len(scores) == 2 else (final[0] + model.decision.offset).topk(2)[1].tolist()
    )
    slopes = torch.zeros_like(inputs)
    with torch.enable_grad():
        for step in range(_STEPS):
            between = torch.lerp(average, inputs, (step + 0.5) / _STEPS).requires_grad_()
            (out,) = logits(between)
            slopes += torch.autograd.grad(out[shown] - out[other], between)[0] / _STEPS
    effects = (slopes * (inputs - average))[0].double().cpu().numpy()
    columns = (
        pl.DataFrame(
            {"column": model.encoding.sources, "own": effects[0], "neighbors": effects[1:].sum(0)}
        )
        .group_by("column", maintain_order=True)
        .sum()
        .with_columns(total=pl.col("own") + pl.col("neighbors"))
        .sort(pl.col("total").abs(), descending=True)
    )
    odds = [float(values[0, shown] - values[0, other]) for values in (final, start)]
    name = graph.ids[graph.target_rows].item()
    return Explanation(
        name, float(scores[shown]), model.schema.classes[chosen], odds[0], odds[1], columns
    )

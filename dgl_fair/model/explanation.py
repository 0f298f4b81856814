"""The reasons for scores, as users get them: one node's in full, or the main ones of many."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

from ..errors import InputError
from ..graph.graph import Graph
from .attribution import Attribution, Attributor
from .model import Model


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a node's log-odds differ from `baseline`: those of a typical person at the threshold.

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
    #: With two classes, the score above which the prediction is positive.
    threshold: float | None

    @property
    def own(self) -> float:
        """The effect of the node's own cells and links, in log-odds."""
        return float(self.columns["own"].to_numpy().sum())

    @property
    def neighbors(self) -> float:
        """The effect of the cells of the people around it."""
        return float(self.columns["neighbors"].to_numpy().sum())

    def __repr__(self) -> str:
        lines = [f"Node {self.id}: predicted {self.prediction}, score {self.score:.3f}"]
        if self.threshold is None:
            lines += ["Baseline: a person for whom this class and the runner-up are level"]
        else:
            side = "above" if self.score > self.threshold else "below"
            lines[0] += f", {side} the threshold of {self.threshold:.3f}"
            lines += [
                f"Baseline: a typical borderline person, who scores {expit(self.baseline):.3f}"
            ]
        lines += [
            f"Log-odds {self.log_odds:+.2f} = {self.baseline:+.2f} for the baseline, "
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
    attributor = Attributor(model)
    (found,) = attributor(graph)
    (scores,), (chosen,) = model.decide(found.logits)
    (own,), (neighbors,) = found.own, found.neighbors
    total, binary = own + neighbors, len(scores) == 2
    order = np.argsort(-np.abs(total), kind="stable")
    columns = {
        "column": [attributor.columns[place] for place in order],
        "own": own[order],
        "neighbors": neighbors[order],
        "total": total[order],
    }
    return Explanation(
        id=graph.ids[graph.target_rows].item(),
        score=float(scores[1 if binary else chosen]),
        prediction=model.schema.classes[chosen],
        log_odds=found.log_odds.item(),
        baseline=found.baseline.item(),
        columns=pl.DataFrame(columns),
        threshold=model.decision.threshold if binary else None,
    )


def reasons(model: Model, graph: Graph, top: int, parts: bool) -> pl.DataFrame:
    """For each of the graph's targets. See `FairNodeClassifier.reasons`."""
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"top must be a whole number from 1 up, not {top!r}.")
    attributor = Attributor(model)
    ranked = [_strongest(found, top) for found in attributor(graph)]
    places, pushes, own, neighbors = map(np.concatenate, zip(*ranked, strict=True))
    kept = pushes > 0
    kept[:, 0] = True  # also for someone who is exactly at the threshold
    (nodes, ranks), own, neighbors = kept.nonzero(), own[kept], neighbors[kept]
    return pl.DataFrame(
        {
            "id": graph.ids[graph.target_rows[nodes]],
            "rank": ranks + 1,
            "column": pl.Series(attributor.columns).gather(places[kept]),
            "effect": own + neighbors,
            **({"own": own, "neighbors": neighbors} if parts else {}),
        }
    )


def _strongest(found: Attribution, top: int) -> list[NDArray[Any]]:
    """`(nodes, top)` columns, how far each pushed towards the node's side, and its two parts."""
    sides = np.where(found.log_odds > found.threshold, 1, -1)
    pushes = (found.own + found.neighbors) * sides[:, None]
    places = np.argsort(-pushes, kind="stable")[:, :top].copy()
    parts = pushes, found.own, found.neighbors
    return [places, *(np.take_along_axis(part, places, 1) for part in parts)]

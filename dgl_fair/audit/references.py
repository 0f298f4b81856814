"""What simpler models would have scored, to put a model's accuracy in proportion."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..graph.graph import Graph
from ..graph.splits import stratified
from ..model.model import Model
from ..training.run import train
from .metrics import Array, auroc, figures, tally

MOST_NODES = 50_000
_SHOWN = ("balanced_accuracy", "f1", "parity_gap", "opportunity_gap")


def references(model: Model, graph: Graph, training: Graph | None) -> dict[str, dict[str, float]]:
    """The commonest answer for everyone and, given the training graph, two models fitted to it.

    Those are boosted trees that see no edges, and the same network without any fairness term. Both
    learn from at most `MOST_NODES` labels.
    """
    rows, classes = graph.target_rows, len(model.schema.classes)
    labels, groups = graph.labels[rows], graph.groups[rows]

    def measured(scores: Array, chosen: Array) -> dict[str, Any]:
        counts = tally(
            labels=labels, predictions=chosen, groups=groups,
            num_classes=classes, num_groups=len(graph.schema.groups),
        )  # fmt: skip
        found = figures(counts)
        return {"auroc": auroc(labels=labels, scores=scores)} | {n: found[n] for n in _SHOWN}

    commonest = np.bincount(labels[labels >= 0], minlength=classes).argmax()
    results = {"constant": measured(np.ones((len(rows), classes)), np.full(len(rows), commonest))}
    if training is not None:
        training = _bounded(training.aligned(model.schema))
        results["trees"] = measured(*_trees(model, training, graph))
        plain = train(training, model.options.without_fairness())
        results["plain"] = measured(*plain.decide(plain.logits(plain.surroundings(graph))))
    return results


def _bounded(graph: Graph) -> Graph:
    rows = graph.target_rows
    rows = rows[graph.labels[rows] >= 0]
    if len(rows) <= MOST_NODES:
        return graph
    kept = stratified(graph, rows, MOST_NODES / len(rows), np.random.default_rng(0))
    return replace(graph, targets=rows[kept])


def _trees(model: Model, training: Graph, graph: Graph) -> tuple[Array, Array]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    rows = training.target_rows
    rows = rows[training.labels[rows] >= 0]
    trees = HistGradientBoostingClassifier(class_weight="balanced", max_depth=4, random_state=0)
    trees.fit(model.encoding.values(training, rows), training.labels[rows])
    parts = np.array_split(graph.target_rows, 1 + len(graph.target_rows) // MOST_NODES)
    scores = np.vstack([trees.predict_proba(model.encoding.values(graph, part)) for part in parts])
    return scores, scores.argmax(1)

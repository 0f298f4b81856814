"""What simpler models would have scored, to put a model's accuracy and gaps in proportion."""

from dataclasses import replace

import numpy as np

from ..encoding.plain import Columns, plain_names
from ..graph.graph import Graph
from ..graph.splits import hold_out, stratified
from ..model.model import Model
from ..options import Options
from ..training.run import train
from .diagnosis import best_areas, sample_size
from .metrics import Array, quantile
from .neighbors import of_links, own_and_neighbors

MOST_LABELS = 50_000
_LABELS_OF_EVERY_CLASS = 50  # kept when the labels are thinned, so that no rare class is lost
_MOST_INPUTS = 100  # of the trees, which also see the neighbours' mean of each
_MOST_TREES = 600  # a round of boosting grows one for each class


def reference_answers(
    model: Model, graph: Graph, training: Graph
) -> dict[str, tuple[Array, Array]]:
    """The scores and predictions of simpler models for the graph's targets, by name.

    `constant` gives everyone the commonest label, `trees` are boosted on each node's columns and
    its neighbours' means, and `plain` is the same network without any fairness term. They learn
    from about `MOST_LABELS` at most of the labels that the model was allowed, and use its kind of
    operating point.
    """
    options, classes = model.options, len(model.schema.classes)
    training, rows = _allowed(training.aligned(model.schema), options)
    weights = None if training.sample_weights is None else training.sample_weights[rows]
    priors = np.bincount(training.labels[rows], weights, classes)
    priors = priors / priors.sum()
    trees = _tree_scores(model.encoding.columns, training, rows, graph)
    plain = train(training, options.without_fairness())
    return {
        "constant": (np.ones_like(trees), np.full(len(trees), priors.argmax())),
        "trees": (trees, _at_operating_point(trees, priors, options, graph.target_weights)),
        "plain": plain.decide(plain.logits(plain.surroundings(graph))),
    }


def _allowed(graph: Graph, options: Options) -> tuple[Graph, Array]:
    """The graph without any label outside training and validation, and its labelled rows."""
    rows = np.sort(np.concatenate(hold_out(graph, 0, options.seed)))
    if len(rows) > MOST_LABELS:
        kept = stratified(graph, rows, MOST_LABELS / len(rows), np.random.default_rng(0))
        for label in range(len(graph.schema.classes)):
            kept[np.flatnonzero(graph.labels[rows] == label)[:_LABELS_OF_EVERY_CLASS]] = True
        rows = rows[kept]
        graph = replace(graph, targets=rows)
    labels = np.full_like(graph.labels, -1)
    labels[rows] = graph.labels[rows]
    return replace(graph, labels=labels), rows


def _tree_scores(columns: Columns, training: Graph, rows: Array, graph: Graph) -> Array:
    from sklearn.ensemble import HistGradientBoostingClassifier

    inputs, classes = _best_inputs(columns, training, rows), len(training.schema.classes)
    rounds = min(_MOST_TREES // classes, 100)
    # Early stopping would hold out some of each class, which a rare one does not have.
    trees = HistGradientBoostingClassifier(
        max_iter=rounds, max_depth=4, l2_regularization=1, early_stopping=False, random_state=0
    )
    known = _tree_inputs(training, columns, rows, inputs)
    used = ~np.isnan(known).all(0)
    weights = None if training.sample_weights is None else training.sample_weights[rows]
    trees.fit(
        known[:, used], training.labels[rows], None if weights is None else weights / weights.mean()
    )
    scores = np.zeros((len(graph.target_rows), classes))
    for part in np.array_split(np.arange(len(scores)), 1 + len(scores) // (4 * MOST_LABELS)):
        unseen = _tree_inputs(graph, columns, graph.target_rows[part], inputs)
        scores[np.ix_(part, trees.classes_)] = trees.predict_proba(unseen[:, used])
    return scores


def _tree_inputs(graph: Graph, columns: Columns, rows: Array, inputs: Array | None) -> Array:
    """Where a graph has more than plain edges, or no column, the trees also see what links give."""
    values = own_and_neighbors(graph, columns, rows, inputs)
    if values.shape[1] and len(graph.links) < 2 and not graph.schema.via:
        return values
    return np.hstack([values, of_links(graph, columns, rows, inputs)[1]])


def _best_inputs(columns: Columns, training: Graph, rows: Array) -> Array | None:
    """Of a wide table, the inputs that alone tell most of the label, as own values or as means."""
    width = len(plain_names(training, columns))
    if width <= _MOST_INPUTS:
        return None
    rows = np.random.default_rng(0).permutation(rows)[: sample_size(width)]
    inputs = np.nan_to_num(own_and_neighbors(training, columns, rows))
    areas = best_areas(inputs, training.labels[rows]).reshape(2, width).max(0)
    return np.sort(np.argsort(-areas, kind="stable")[:_MOST_INPUTS])


def _at_operating_point(
    scores: Array, priors: Array, options: Options, weights: Array | None
) -> Array:
    if options.positive_rate is not None:
        return (scores[:, 1] > quantile(scores[:, 1], 1 - options.positive_rate, weights)).astype(
            int
        )
    if options.threshold is not None:
        return (scores[:, 1] > options.threshold).astype(int)
    return (scores / priors.clip(min=1e-12)).argmax(1)  # the best balanced accuracy

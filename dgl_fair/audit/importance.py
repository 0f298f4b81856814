"""Which columns matter most to some scores, whatever model gave them."""

from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ..encoding.plain import Columns, plain_names
from ..graph.graph import Graph
from .metrics import Array
from .neighbors import of_links, own_and_neighbors

_FEWEST_NODES, _MOST_TERMS, _SHOWN = 200, 200, 8
_NODES_PER_TERM = 10  # at least, or chance would make terms matter
_RIDGE = 0.01  # for each node, so that columns that are alike share their effect


def importance(graph: Graph, columns: Columns, rows: Array, scores: Array) -> dict[str, Any] | None:
    """Imitate the `(rows, classes)` scores by a sum of one part for each column.

    A column's part is a ridge regression's terms in its rank, that rank's square and its
    neighbours' mean. The rows should be in random order.

    Returns:
        `columns`, each with its `share` of the parts' variance, largest first; and how much of the
        scores' variance the sum has `explained` on rows that it was not fitted to. `None` where
        the rows are too few, or the scores or the columns do not vary.
    """
    from sklearn.linear_model import Ridge

    if len(rows) < _FEWEST_NODES:
        return None
    names = [source for source, _ in plain_names(graph, columns)]
    ranks = _normal_scores(own_and_neighbors(graph, columns, rows))
    link_names, links = of_links(graph, columns, rows)
    terms = np.hstack([ranks, _standardized(ranks[:, : len(names)] ** 2), _normal_scores(links)])
    sources = np.array([*names * 3, *link_names])
    wanted = _normal_scores(scores[:, 1:] if scores.shape[1] == 2 else scores)
    fitted, held = slice(len(rows) // 4, None), slice(len(rows) // 4)
    strength = np.abs(terms[fitted].T @ wanted[fitted]).max(1)
    if not strength.any():
        return None
    kept = np.argsort(-strength)[: min(_MOST_TERMS, len(rows) // _NODES_PER_TERM)]
    terms, sources = terms[:, kept], sources[kept]
    ridge = Ridge(_RIDGE * len(rows)).fit(terms[fitted], wanted[fitted])
    slopes = ridge.coef_.reshape(-1, len(kept)).T
    variances = {
        name: (terms[:, sources == name] @ slopes[sources == name]).var(0).sum()
        for name in dict.fromkeys(sources)
    }
    ranked = sorted(variances.items(), key=lambda pair: -pair[1])[:_SHOWN]
    shares = [{"column": name, "share": part / sum(variances.values())} for name, part in ranked]
    return {
        "explained": max(ridge.score(terms[held], wanted[held]), 0),
        "columns": [row for row in shares if row["share"] > 0],
    }


def _normal_scores(values: Array) -> Array:
    """Each column's ranks as standard normal values. NaN becomes the middle."""
    ranks = rankdata(values, axis=0, nan_policy="omit")
    return _standardized(np.nan_to_num(ndtri(ranks / (np.isfinite(ranks).sum(0) + 1))))


def _standardized(values: Array) -> Array:
    deviations = values.std(0)
    return (values - values.mean(0)) / np.where(deviations > 1e-9, deviations, np.inf)

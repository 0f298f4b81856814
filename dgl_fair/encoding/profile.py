"""How a graph differs from the one that a model was trained on."""

from typing import Any

import numpy as np

from ..graph.features import as_table
from ..graph.graph import Graph
from .encoding import Encoding

#: The population stability index above which a shift is customarily called large.
LARGE_SHIFT = 0.25
#: The rise in a column's share of empty or unseen cells that is reported.
LARGE_RISE = 0.05
_MOST_ROWS = 100_000


def profile(graph: Graph, encoding: Encoding) -> dict[str, Any]:
    """Summaries of the training graph to store with the model. None describes a single node."""
    return {
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "sha256": graph.digest,
        "degrees": histogram(np.diff(graph.indptr)[graph.target_rows]),
        "columns": _columns(graph, encoding),
    }


def drift(then: dict[str, Any], graph: Graph, encoding: Encoding, scores: Any) -> dict[str, Any]:
    columns = [
        {"column": name, "cells": kind, "training": then["columns"][name][kind], "now": now}
        for name, shares in _columns(graph, encoding).items()
        for kind, now in shares.items()
    ]
    return {
        "degrees": _shift(then["degrees"], np.diff(graph.indptr)[graph.target_rows]),
        "scores": _shift(then["scores"], scores[:, -1]),
        "columns": [row for row in columns if row["now"] or row["training"]],
    }


def histogram(values: Any) -> dict[str, Any]:
    edges = np.unique(np.quantile(values, np.arange(1, 10) / 10).round(3))
    return {
        "mean": float(values.mean()),
        "edges": edges.tolist(),
        "shares": _shares(values, edges).tolist(),
    }


def _shares(values: Any, edges: Any) -> Any:
    counts = np.bincount(np.digitize(values, edges, right=True), minlength=len(edges) + 1) + 0.5
    return counts / counts.sum()


def _shift(then: dict[str, Any], values: Any) -> dict[str, float]:
    before, now = np.array(then["shares"]), _shares(values, then["edges"])
    # A sample of n differs by about (bins - 1) ÷ n from the very distribution it came from.
    index = max((now - before) @ np.log(now / before) - (len(now) - 1) / len(values), 0)
    return {"training": then["mean"], "now": float(values.mean()), "index": float(index)}


def _columns(graph: Graph, encoding: Encoding) -> dict[str, dict[str, float]]:
    """Each column's share of empty cells, and of categories that have no input of their own."""
    if encoding.columns is None:
        return {}
    from ..graph.columns import category_keys

    rows = graph.target_rows
    sample = graph.features[rows[:: 1 + len(rows) // _MOST_ROWS]]
    table = as_table(sample, graph.schema.features)
    shares = {}
    for column in encoding.columns:
        cells = table[column["name"]]
        shares[cells.name] = {"empty": cells.null_count() / len(cells)}
        if "categories" in column:
            unseen = ~category_keys(cells).drop_nulls().is_in(column["categories"])
            shares[cells.name]["unseen"] = unseen.sum() / len(cells)
    return shares

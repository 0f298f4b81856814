"""Summaries of the training graph, which a model keeps so that an audit can see what has changed.

None of them rests on fewer than `FEWEST_PEOPLE` people.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..graph.graph import Graph
from ..graph.schema import FEWEST_PEOPLE
from .encoding import Encoding
from .plain import Columns, plain_inputs, plain_names
from .sketch import sketch

Array = NDArray[Any]

#: Where a histogram is cut. The tails show a change in a column that is mostly zeros.
_QUANTILES = np.array([0.005, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98, 0.995])
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 1 << 21, 1000  # of the columns' sample


class Sampled(NamedTuple):
    """One column, on a sample of a graph's targets."""

    name: str
    kind: str  #: as in `Schema.features`
    #: The numbers that are not empty, less `center`; or how many nodes have each category.
    values: Array
    center: float
    #: The share of cells that are `empty`, and of categories that are `unseen`: without an input.
    cells: dict[str, float]


def profile(graph: Graph, encoding: Encoding) -> dict[str, Any]:
    """The summaries to store with a model that is trained on `graph`, as JSON would hold them."""
    sampled = list(sample_columns(graph, encoding.columns))
    return {
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "sha256": graph.digest,
        "degrees": histogram(np.diff(graph.indptr)[graph.target_rows]),
        "columns": {column.name: column.cells for column in sampled if column.cells},
        "features": {
            column.name: (_shares if column.kind == "category" else histogram)(column.values)
            for column in sampled
        },
        "sketch": sketch(graph, encoding.columns),
    }


def histogram(values: Array) -> dict[str, Any]:
    """The values' `mean`, the `edges` of bins, each bin's `shares`, and how many `people` count."""
    values = np.sort(values).astype(float)
    # An edge is the mean of several people's values, and no two edges have a person in common.
    step = 2 * FEWEST_PEOPLE
    ranks = np.unique((_QUANTILES * len(values) / step).round().astype(int)) * step
    ranks = ranks[(ranks > 0) & (ranks <= len(values) - step)]
    edges = np.unique(values[ranks[:, None] - np.arange(FEWEST_PEOPLE)].mean(1))
    if len(edges):  # so that rounding never moves tied values into the next bin
        edges += 1e-4 * np.ptp(edges) + 1e-6 * np.abs(edges)
    counts = np.diff(values.searchsorted(edges, "right"), prepend=0, append=len(values))
    return {"mean": shared_mean(values) or 0.0, "edges": edges.tolist(), **_shares(counts)}


def shared_mean(values: Array) -> float | None:
    """The mean, or the usual value where so few differ from it that the mean would show theirs."""
    if len(values) < FEWEST_PEOPLE:
        return None
    usual = np.partition(values, len(values) // 2)[len(values) // 2]
    nearly_constant = (values == usual).sum() >= max(len(values) - FEWEST_PEOPLE + 1, FEWEST_PEOPLE)
    return float(usual if nearly_constant else values.mean(dtype=float))


def sample_columns(graph: Graph, columns: Columns) -> Iterator[Sampled]:
    """Each of the user's columns, or of an array's features, on a seeded sample of the targets."""
    rows = graph.target_rows
    most = np.clip(_MOST_CELLS // (graph.features.shape[1] + 1), _FEWEST_ROWS, _MOST_ROWS)
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    if columns is None:
        inputs = plain_inputs(graph, None, rows).T
        for (name, _), values in zip(plain_names(graph, None), inputs, strict=True):
            yield Sampled(name, "number", values, 0.0, {})
        return
    marked = [c | {"empty": "categories" in c, "fill": np.nan} for c in columns]
    remaining = iter(plain_inputs(graph, marked, rows).T)
    for column in columns:
        if "categories" in column:
            values = np.array([next(remaining).sum() for _ in column["categories"]], int)
            empty = int(next(remaining).sum())
            cells = {"empty": empty, "unseen": len(rows) - empty - int(values.sum())}
        else:
            values = next(remaining)
            values = values[~np.isnan(values)]
            cells = {"empty": len(rows) - len(values)}
        shares = {kind: _share(count, len(rows)) for kind, count in cells.items()}
        yield Sampled(column["name"], column["kind"], values, column.get("center", 0.0), shares)


def _share(count: int, total: int) -> float:
    return 0.0 if count < FEWEST_PEOPLE else 1.0 if total - count < FEWEST_PEOPLE else count / total


def _shares(counts: Array) -> dict[str, Any]:
    """Each bin's share. The people of a bin that is too small are counted in the largest."""
    kept = np.where(counts < FEWEST_PEOPLE, 0, counts)
    if kept.any():
        kept[kept.argmax()] += counts.sum() - kept.sum()
    return {"shares": smoothed_shares(kept).tolist(), "people": int(kept.sum())}


def smoothed_shares(counts: Array) -> Array:
    """Each count's share, with half a person more in each so that none is zero."""
    return (counts + 0.5) / (counts + 0.5).sum()

"""Where a gap comes from: the links, the degrees and the features."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..graph.graph import Graph
from .metrics import Array, figures, share, tally

#: A column that alone ranks the label this well is suspected of having been recorded after it.
GIVES_AWAY = 0.98
_MOST_EDGES = 2_000_000


def homophily(graph: Graph) -> dict[str, float]:
    """The share of edges within a group, and the share that linking at random would give."""
    edges = np.arange(0, len(graph.indices), 1 + len(graph.indices) // _MOST_EDGES)
    ends = (
        graph.groups[graph.indices[edges]],
        graph.groups[graph.indptr.searchsorted(edges, "right") - 1],
    )
    sources, targets = (end[(ends[0] >= 0) & (ends[1] >= 0)] for end in ends)
    sent, got = (np.bincount(end, minlength=len(graph.schema.groups)) for end in (sources, targets))
    return {
        "observed": float(share((sources == targets).sum(), np.array(len(sources)))),
        "by_chance": float(share(sent @ got, np.array(len(sources) ** 2))),
    }


def by_degree(degrees: Array, **columns: Any) -> list[dict[str, Any]]:
    """The main figures for each quarter of the nodes by degree. `columns` are those of `tally`."""
    quarters = np.digitize(degrees, np.unique(np.quantile(degrees, [0.25, 0.5, 0.75])), right=True)
    rows = []
    for quarter in np.unique(quarters):
        own = quarters == quarter
        part = {k: v[own] if isinstance(v, np.ndarray) else v for k, v in columns.items()}
        found = figures(tally(**part))
        span = {"lowest": degrees[own].min(), "highest": degrees[own].max(), "nodes": own.sum()}
        rows.append(span | {name: found[name] for name in ("balanced_accuracy", "parity_gap")})
    return rows


def telling_inputs(inputs: Array, names: list[str], codes: Array) -> list[dict[str, Any]]:
    """Each input's best AUROC, in either direction, for one value against the rest; best first."""
    known = codes >= 0
    values = np.unique(codes[known])
    if len(values) < 2:
        return []
    members = codes[known] == values[:, None]
    sizes = members.sum(1, keepdims=True)
    rank_sums = np.einsum("vn,ni->vi", members.astype(float), rankdata(inputs[known], axis=0))
    areas = (rank_sums - sizes * (sizes + 1) / 2) / (sizes * (known.sum() - sizes))
    best = np.where(sizes >= 10, np.maximum(areas, 1 - areas), 0.5).max(0)
    return [{"input": names[i], "auroc": best[i]} for i in np.argsort(-best, kind="stable")]

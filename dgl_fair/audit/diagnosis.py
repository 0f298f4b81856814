"""Where a gap comes from: the links, the degrees and the columns."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..graph.graph import Graph
from ..graph.links import Links
from ..graph.schema import FEWEST_PEOPLE, Schema
from .figures import brief_figures
from .metrics import Array, Outcomes, quantile

#: An input that alone ranks the label or the group this well gives it away.
GIVES_AWAY = 0.98
_MOST_EDGES = 2_000_000
_FEWEST_OF_A_VALUE = 10  # nodes; with fewer, chance alone makes some input look telling


def homophily(graph: Graph) -> dict[str, float]:
    """The share of edges within a group, and the share that linking at random would give.

    A link to a shared thing counts as an edge to one of the others who share it.
    """
    edges = np.arange(0, len(graph.indices), 1 + len(graph.indices) // _MOST_EDGES)
    pairs = [(graph.indices[edges], graph.indptr.searchsorted(edges, "right") - 1)]
    pairs += [_sharing_pairs(links) for links in graph.links if links.things is not None]
    ends = [np.concatenate(end) for end in zip(*pairs, strict=True)]
    known = (graph.groups[ends[0]] >= 0) & (graph.groups[ends[1]] >= 0)
    sources, targets = (graph.groups[end[known]] for end in ends)
    if np.count_nonzero(np.bincount(ends[1][known])) < FEWEST_PEOPLE:
        return {"observed": np.nan, "by_chance": np.nan}
    sent, got = (np.bincount(end, minlength=len(graph.schema.groups)) for end in (sources, targets))
    return {"observed": (sources == targets).mean(), "by_chance": sent @ got / len(sources) ** 2}


def _sharing_pairs(links: Links) -> tuple[Array, Array]:
    """For each link to a thing that is shared, another of its members at random, and the person."""
    members = links.members
    places = np.arange(0, members.nnz, 1 + members.nnz // _MOST_EDGES)
    things = members.indptr.searchsorted(places, "right") - 1
    shared = links.sizes[things] > 1
    places, starts, sizes = (
        places[shared],
        members.indptr[things[shared]],
        links.sizes[things[shared]],
    )
    others = starts + (places - starts + np.random.default_rng(0).integers(1, sizes)) % sizes
    return members.indices[others], members.indices[places]


def by_degree(degrees: Array, outcomes: Outcomes) -> list[dict[str, Any]]:
    """The main figures for each quarter of the nodes by degree.

    The first starts at 0 and the last has no `highest`, since the extremes are single people's.
    """
    cuts: list[int] = []
    for cut in quantile(degrees, [0.25, 0.5, 0.75], outcomes.sample_weights).astype(int):
        inside = (degrees > (cuts[-1] if cuts else -1)) & (degrees <= cut)
        if min(inside.sum(), (degrees > cut).sum()) >= FEWEST_PEOPLE:
            cuts.append(cut)
    quarters, rows = np.searchsorted(cuts, degrees), []
    for quarter, (below, highest) in enumerate(zip([-1, *cuts], [*cuts, None], strict=True)):
        own = quarters == quarter
        figures = brief_figures(outcomes.take(own), ("balanced_accuracy", "parity_gap"))
        rows.append({"lowest": below + 1, "highest": highest, "nodes": own.sum()} | figures)
    return rows


def proxies(inputs: Array, names: list[str], groups: Array, schema: Schema) -> list[dict[str, Any]]:
    """The five `telling_inputs` for any one sensitive column, which each names as `attribute`."""
    best: dict[str, dict[str, Any]] = {}
    for attribute, values in schema.attributes.items():
        codes = np.append(np.unique(values, return_inverse=True)[1], -1)[groups]
        for row in telling_inputs(inputs, names, codes):
            if row["auroc"] > best.get(row["input"], {"auroc": 0})["auroc"]:
                best[row["input"]] = row | {"attribute": attribute}
    return sorted(best.values(), key=lambda row: -row["auroc"])[:5]


def telling_inputs(inputs: Array, names: list[str], codes: Array) -> list[dict[str, Any]]:
    """Each input's name and its `best_areas` for some codes; best first."""
    areas = best_areas(inputs, codes)
    order = [i for i in np.argsort(-areas, kind="stable") if areas[i] >= 0.5]
    return [{"input": names[i], "auroc": areas[i]} for i in order]


def best_areas(inputs: Array, codes: Array) -> Array:
    """Each input's best AUROC, in either direction, for one code against the rest.

    Negative codes are unknown. Where no code is common enough to tell, the areas are NaN.
    """
    inputs, codes = inputs[codes >= 0], codes[codes >= 0]
    sizes = np.bincount(codes)
    common = np.flatnonzero(np.minimum(sizes, len(codes) - sizes) >= _FEWEST_OF_A_VALUE)
    if not len(common) or not inputs.size:
        return np.full(inputs.shape[1], np.nan)
    rank_sums = (codes == common[:, None]).astype(float) @ rankdata(inputs, axis=0)
    sizes = sizes[common, None]
    areas = (rank_sums - sizes * (sizes + 1) / 2) / (sizes * (len(codes) - sizes))
    return np.maximum(areas, 1 - areas).max(0)


def sample_size(width: int) -> int:
    """How many nodes a diagnosis looks at: fewer where the table is very wide."""
    return int(np.clip((1 << 22) // max(width, 1), 2000, 10_000))

"""Choose and fit a network's inputs, on the training graph alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..graph.graph import Graph
from ..graph.neighbors import neighbor_means
from . import effects
from .encoding import Encoding, category_bins
from .links import log_degrees
from .own_inputs import fit_own_inputs, sample_rows, vector_inputs

Array = NDArray[Any]

_MOST_CLASSES = 5  # the commonest, each of which may have effects against the rest
_MOST_EFFECTS = 16
#: The degree's relative form may lose this fraction of what it tells, or so many nats a node.
_MOST_LOST, _NEGLIGIBLE_GAIN = 0.4, 0.008


class Fitted(NamedTuple):
    encoding: Encoding
    #: The nodes whose labels fitted the effects, and their effects as fitted without their folds.
    rows: Array = np.empty(0, np.int64)
    held_out: Array | None = None

    def training_values(self, graph: Graph, *, padded: bool = False) -> NDArray[np.float32]:
        """The training graph's inputs, in which no node's effects rest on its own label."""
        values = self.encoding.values(graph, padded=padded)
        if self.held_out is not None:
            values[self.rows, self.encoding.effect_inputs] = self.held_out
        return values


class _Candidate(NamedTuple):
    about: dict[str, Any]  #: as `Encoding.effects` keeps it, less its values
    effect: effects.Effect


def fit_robust(
    graph: Graph, labelled: Array, folds: Array, *, use_degree: bool, use_links: bool = True
) -> Fitted:
    """Ranks for the columns that need them, and the degree and effects that earn their place.

    Args:
        graph: The training graph.
        labelled: The rows whose labels may be used.
        folds: Each node's fold, for effects that leave its own label out.
        use_degree: Whether the degree may be an input beside the columns.
        use_links: Whether the network may know anything of the links.
    """
    encoding = fit_own_inputs(graph)
    if not encoding.mean:
        return Fitted(encoding.with_links(graph) if use_links else encoding)
    rows = sample_rows(labelled, encoding.width)
    inputs, labels = encoding.values(graph, rows), graph.labels[rows]
    counts = np.bincount(labels, minlength=2)
    classes = [1] if len(counts) == 2 else np.argsort(-counts, kind="stable")[:_MOST_CLASSES]
    scaled = encoding.scaled(inputs)
    residuals = [effects.linear_residuals(scaled, labels == c, folds[rows]) for c in classes]
    in_vectors = [place for places in vector_inputs(encoding, graph) for place in places]
    candidates = _number_effects(inputs, residuals, skipped=in_vectors) + _category_effects(
        encoding, graph, rows, residuals
    )
    if use_degree:
        encoding = _with_degree_if_it_tells(encoding, graph, rows, residuals)
    encoding = encoding.with_links(graph) if use_links else encoding
    best = sorted(candidates, key=lambda found: -found.effect.gain)[:_MOST_EFFECTS]
    for about, effect in best:
        kept = about | {"values": effect.by_bin.astype(np.float32).tolist()}
        encoding = replace(encoding, effects=[*encoding.effects, kept]).with_input(effect.held_out)
    if not best:
        return Fitted(encoding)
    return Fitted(encoding, rows, np.stack([effect.held_out for _, effect in best], axis=1))


def _with_degree_if_it_tells(
    encoding: Encoding, graph: Graph, rows: Array, residuals: list[effects.Residuals]
) -> Encoding:
    """Against the neighbours' it holds at any density, so that is used unless it tells far less."""

    def gain(values: Array) -> float:
        return max((found.effect.gain for found in _number_effects(values, residuals)), default=0)

    degrees = log_degrees(graph.indptr, None)[:, None]
    if not (absolute_gain := gain(degrees[rows])):
        return encoding
    relative = degrees[rows] - neighbor_means(graph.indptr, graph.indices, degrees, rows)
    lost = absolute_gain - gain(relative)
    absolute = lost > max(_MOST_LOST * absolute_gain, _NEGLIGIBLE_GAIN)
    return encoding.with_degree(graph, rows, absolute=bool(absolute))


def _number_effects(
    inputs: Array, residuals: list[effects.Residuals], skipped: Sequence[int] = ()
) -> list[_Candidate]:
    found = []
    for place in np.setdiff1d(np.flatnonzero(((inputs != 0) & (inputs != 1)).any(0)), skipped):
        values = np.ascontiguousarray(inputs[:, place])
        edges = effects.bin_edges(values)
        bins = edges.searchsorted(values)
        for each in residuals:
            if effect := effects.fit_effect(bins, len(edges) + 1, each, effects.boost_intervals):
                found.append(_Candidate({"input": int(place), "edges": edges.tolist()}, effect))
    return found


def _category_effects(
    encoding: Encoding, graph: Graph, rows: Array, residuals: list[effects.Residuals]
) -> list[_Candidate]:
    """For the columns with more common categories than have indicators."""
    found = []
    for column in encoding.columns or []:
        if "categories" not in column:
            continue
        from ..graph.columns import MOST_CATEGORIES, common_categories

        if len(column["categories"]) < MOST_CATEGORIES:
            continue
        cells = graph.features[column["name"]][rows]
        about = {"column": column["name"], "categories": common_categories(cells)}
        bins, num_bins = category_bins(about, cells), len(about["categories"]) + 1
        for each in residuals:
            if effect := effects.fit_effect(bins, num_bins, each, effects.shrink_categories):
                found.append(_Candidate(about, effect))
    return found

"""Fit the columns' own inputs: indicators as they are, numbers clipped or ranked, vectors whole."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.features import as_table
from ..graph.graph import Graph
from ..graph.schema import FEWEST_PEOPLE
from . import ranks
from .encoding import Encoding
from .plain import plain_names

Array = NDArray[Any]

_MOST_ROWS, _MOST_CELLS = 100_000, 1 << 23


def sample_rows(rows: Array, width: int) -> Array:
    """The rows, or as many of them as statistics of so many columns need."""
    most = min(_MOST_ROWS, max(_MOST_CELLS // (width + 1), 10_000))
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def vector_inputs(encoding: Encoding, graph: Graph) -> list[list[int]]:
    """For each column of lists, the inputs that hold its places."""
    vectors, names = graph.schema.vector_places, encoding.names
    return [
        [place for place, name in enumerate(names) if vectors.get(name) == column]
        for column in graph.schema.vectors
    ]


def fit_own_inputs(graph: Graph) -> Encoding:
    """An encoding with the bounds, curves and scaling of the graph's targets, and no more."""
    rows, columns = sample_rows(graph.target_rows, graph.features.shape[1]), None
    if graph.schema.features:
        from ..graph.columns import fit_columns

        table = as_table(graph.features[rows], graph.schema.features)
        columns = fit_columns(table, center=True, robust=True)
    width = len(plain_names(graph, columns))
    plain = Encoding(columns, [0.0] * width, [1.0] * width, standardize=True)
    sample = plain.values(graph, sample_rows(rows, width))

    scaling = _as_indicators(sample)
    numbers = ~((sample == 0) | (sample == 1)).all(0)
    for places in filter(None, vector_inputs(plain, graph)):
        scaling[:, places], numbers[places] = _as_vector(sample[:, places]), False
    ordered, curves = np.ascontiguousarray(sample.T[numbers]), []
    ordered.sort()
    curved = ranks.needs_curve(ordered)
    for place, values, is_curved in zip(np.flatnonzero(numbers), ordered, curved, strict=True):
        if is_curved:
            curve = ranks.fit_curve(values)
            curves.append({"input": int(place), **curve})
            # Normal scores are in range already, and scaling would make a rare value a huge one.
            mean = ranks.apply_curve(curve, values).mean()
            scaling[:, place] = mean, 1, curve["knots"][0], curve["knots"][-1]
        else:
            mean, spread = values.mean(dtype=np.float64), values.std(dtype=np.float64)
            reach = ranks.CLIP * spread
            scaling[:, place] = mean, spread or 1, mean - reach, mean + reach
    means, deviations, *bounds = scaling.tolist()
    return replace(plain, mean=means, deviation=deviations, bounds=bounds, curves=curves)


def _as_indicators(sample: Array) -> Array:
    """`(4, inputs)`: the mean, deviation, lowest and highest value of 0/1 inputs."""
    mean = sample.mean(0, dtype=np.float64)
    # The mean of an indicator that almost nobody has, or lacks, would count those few.
    rare = np.minimum(mean, 1 - mean) * len(sample) < FEWEST_PEOPLE - 0.5
    mean, low, high = (np.where(rare, mean.round(), usual) for usual in (mean, 0, 1))
    return np.stack([mean, np.ones_like(mean), low, high])


def _as_vector(sample: Array) -> Array:
    """The same for the places of one vector. They share a scale, which keeps its geometry."""
    middle = np.median(sample, axis=0)
    lengths = np.linalg.norm((sample - middle).astype(float), axis=1)
    typical = np.median(lengths[lengths > 0]) if lengths.any() else 0.0
    sample = middle + (sample - middle).clip(-ranks.CLIP * typical, ranks.CLIP * typical)
    mean, spread = sample.mean(0, dtype=np.float64), sample.std(0, dtype=np.float64)
    shared = np.full_like(mean, np.sqrt(np.mean(spread**2)) or 1)
    reach = np.maximum(ranks.CLIP * spread, np.linalg.norm(spread))  # sparse vectors stay whole
    return np.stack([mean, shared, mean - reach, mean + reach])

"""How a graph differs from the one that a model was trained on."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from ..encoding.plain import Columns
from ..encoding.profile import Sampled, sample_columns, shared_mean, smoothed_shares
from ..encoding.sketch import overlap
from ..graph.graph import Graph
from ..graph.schema import FEWEST_PEOPLE
from .metrics import Array

#: The population stability indices at which a shift is customarily called moderate and large.
#: A column is flagged at the first, and degrees and scores at the second.
MODERATE_SHIFT, LARGE_SHIFT = 0.1, 0.25
#: The rise in a column's share of empty or unseen cells that is flagged.
LARGE_RISE = 0.05
#: With more of a column's values moved than this, it no longer holds what it did in training.
_REPLACED = 0.75
_FALSE_ALARMS = 1e-4  # the chance of flagging anything in a graph that is like the training graph
_UNSHIFTED_SHOWN = 5


def drift(profile: dict[str, Any], graph: Graph, columns: Columns, scores: Array) -> dict[str, Any]:
    """The shifts of degrees, scores and columns since the training graph's `profile`.

    `features` has the columns that have shifted and the next few, most shifted first. It is empty
    for a model of format version 1, which kept no histogram of them. `broken` names the columns
    that hardly overlap with training's, as after a change of unit, if the scores have shifted too.
    """
    sampled = list(sample_columns(graph, columns))
    margin = LARGE_RISE + 1 / len(scores) ** 0.5
    cells = [
        {"column": column.name, "cells": kind, "training": then, "now": now}
        | {"shifted": now - then > margin}
        for column in sampled
        for kind, now in column.cells.items()
        if (then := profile["columns"][column.name][kind]) + now > 0
    ]
    histograms = profile.get("features", {})
    features = [
        _column_shift(histograms[column.name], column, _FALSE_ALARMS / len(sampled))
        for column in sampled
        if column.name in histograms
    ]
    features.sort(key=lambda row: (not row["shifted"], -(row["index"] or 0)))
    of_nodes = {"degrees": np.diff(graph.indptr)[graph.target_rows], "scores": scores[:, -1]}
    shifts = {
        name: _shift({"people": profile["nodes"]} | profile[name], values, LARGE_SHIFT)
        for name, values in of_nodes.items()
    }
    replaced = [row["column"] for row in features if row["shifted"] and row["moved"] > _REPLACED]
    replaced += [
        row["column"]
        for row in cells
        if row["shifted"] and row["now"] - row["training"] > _REPLACED
    ]
    dates = {column.name for column in sampled if column.kind == "date"}
    broken = [name for name in dict.fromkeys(replaced) if name not in dates]  # time does move on
    return shifts | {
        "columns": cells,
        "features": features[: sum(row["shifted"] for row in features) + _UNSHIFTED_SHOWN],
        "broken": broken if shifts["scores"]["shifted"] else [],
    }


def trained_on(profile: dict[str, Any], graph: Graph, columns: Columns) -> float | None:
    """About what fraction of the graph's targets training used; `None` where that is not known."""
    stored = profile.get("sketch")
    if graph.digest == profile["sha256"] and (not stored or stored["people"] == graph.num_nodes):
        return 1.0
    return overlap(stored, graph, columns) if stored else None


def _column_shift(then: dict[str, Any], column: Sampled, chance: float) -> dict[str, Any]:
    row: dict[str, Any] = {
        "column": column.name,
        "kind": column.kind,
        "training": None,
        "now": None,
    }
    if column.kind == "category":
        return row | _index(then, column.values, MODERATE_SHIFT, chance)
    row |= _shift(then, column.values, MODERATE_SHIFT, chance)
    return row | {
        key: row[key] + column.center for key in ("training", "now") if row[key] is not None
    }


def _shift(
    then: dict[str, Any], values: Array, limit: float, chance: float = _FALSE_ALARMS
) -> dict[str, Any]:
    counts = np.bincount(np.searchsorted(then["edges"], values), minlength=len(then["shares"]))
    means = {"training": then["mean"] if then["people"] else None, "now": shared_mean(values)}
    return means | _index(then, counts, limit, chance)


def _index(then: dict[str, Any], counts: Array, limit: float, chance: float) -> dict[str, Any]:
    """The population stability `index`, and the share of people that have `moved` between bins.

    The values have `shifted` if the index is past `limit`, and `chance` does not explain it.
    """
    if min(counts.sum(), then["people"]) < FEWEST_PEOPLE:
        return {"index": None, "moved": None, "shifted": False}
    before, now = np.array(then["shares"]), smoothed_shares(counts)
    index, freedom = (now - before) @ np.log(now / before), len(now) - 1
    # Between two samples of one population, the index is a chi-square times this.
    noise = 1 / counts.sum() + 1 / then["people"]
    beyond_noise = float(max(index - freedom * noise, 0))
    shifted = beyond_noise > limit and chdtrc(freedom, index / noise) < chance
    return {
        "index": beyond_noise,
        "moved": np.abs(now - before).sum() / 2,
        "shifted": bool(shifted),
    }

"""Another model's scores, from an array, a frame or a file, matched to a graph's nodes."""

import math
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..errors import InputError
from ..graph.columns import category_keys
from ..graph.graph import Graph
from ..graph.ids import find_ids
from ..reading.cells import parse
from ..reading.tables import Expected, read_chunks
from .metrics import Array, quantile
from .privacy import each_once, with_weight

_SCORE, _PREDICTION, _OF_CLASS = "score", "prediction", "score_"


class GivenScores(NamedTuple):
    """Scores for the targets of a graph, whose schema has their classes even if it has no label."""

    graph: Graph
    scores: Array  #: `(targets, classes)`
    predictions: Array | None  #: where the table had them

    def decide(self, threshold: Any, positive_rate: float | None) -> tuple[Array, float | None]:
        """Each target's class, and the threshold that gave it if one did."""
        binary, score = self.scores.shape[1] == 2, self.scores[:, 1]
        if threshold is None and positive_rate is None:
            if self.predictions is not None:
                return self.predictions, None
            if not binary:
                return self.scores.argmax(1), None
            if score.min() < 0 or score.max() > 1:
                raise InputError(
                    "The scores do not lie between 0 and 1, so say above which of them the "
                    "prediction is positive, with --threshold or --positive-rate."
                )
            threshold = 0.5
        if not binary:
            raise InputError(
                f"threshold and positive_rate need two classes, not {self.scores.shape[1]}."
            )
        if positive_rate is not None:
            if threshold is not None:
                raise InputError("Give threshold or positive_rate, not both.")
            threshold = quantile(score, 1 - positive_rate, self.graph.target_weights)
        if not isinstance(threshold, Real) or not math.isfinite(threshold):
            raise InputError(f"threshold must be a number, not {threshold!r}.")
        return (score > float(threshold)).astype(int), float(threshold)


def read_scores(graph: Graph, source: Any, only: Any) -> GivenScores:
    """Match `source` to the graph's nodes. The arguments are those of `audit_scores`."""
    rows, said, classes = None, None, graph.schema.classes
    if isinstance(source, str | Path) or hasattr(source, "columns"):
        names = [name for name in (graph.schema.id, "id") if name]
        expected = Expected("score", spellings=[*names, _SCORE, _PREDICTION])
        table = pl.concat(read_chunks(source, expected), how="vertical_relaxed")
        if id_column := next((name for name in names if name in table.columns), None):
            rows, table = _rows_of(graph, table[id_column]), table.drop(id_column)
        elif graph.schema.id and table.width > 1:
            raise InputError(f"The scores have no column {graph.schema.id!r} or 'id' for the ids.")
        values, classes = _table_scores(table, classes)
        said = table[_PREDICTION] if _PREDICTION in table.columns else None
    else:
        values = _array_scores(source)
    scores = _by_class(values, classes)
    if said is not None and len(classes) < 2:
        classes = _classes_of(said, scores[:, -1], scores.shape[1])
    classes = classes if len(classes) > 1 else list(range(scores.shape[1]))
    predictions = None if said is None else _places(said, classes)
    if len(graph.schema.classes) == 1:
        raise InputError(
            f"The label {graph.schema.label!r} has only the value {graph.schema.classes[0]!r}, so "
            "it is not known which class that is. Audit without the label."
        )
    graph = replace(graph, schema=replace(graph.schema, classes=classes))
    graph, places = _matched(graph, rows, len(scores), only)
    if (weights := graph.target_weights) is not None:
        graph, places = with_weight(graph), places[weights > 0]
    if len(bad := np.flatnonzero(~np.isfinite(scores[places]).all(1))):
        raise InputError(
            f"Row {places[bad[0]] + 1:,} of the scores is empty or not finite. Correct it, or name "
            "the nodes to audit with --only."
        )
    return GivenScores(graph, scores[places], None if predictions is None else predictions[places])


def _rows_of(graph: Graph, ids: pl.Series) -> Array:
    rows = find_ids(graph.ids, ids)
    if len(repeated := np.flatnonzero(np.bincount(rows)[rows] > 1)):
        raise InputError(f"The id {ids[int(repeated[0])]!r} has more than one score. Keep one.")
    return rows


def _matched(graph: Graph, rows: Array | None, count: int, only: Any) -> tuple[Graph, Array]:
    """The graph with the nodes to audit as its targets, and each one's place among the scores."""
    audited = each_once(graph if only is None else graph.only(only))
    if rows is None:
        orders = [audited.target_rows, np.arange(graph.num_nodes)]
        rows = next((order for order in orders[::-1] if len(order) == count), None)
        if rows is None:
            raise InputError(
                f"There are {count:,} scores for {len(orders[0]):,} nodes. Give one for each node "
                "in the graph's order, or a table with their ids."
            )
    if audited.targets is None:
        return replace(graph, targets=rows), np.arange(count)
    place = np.full(graph.num_nodes, -1)
    place[rows] = np.arange(count)
    if len(lacking := audited.targets[place[audited.targets] < 0]):
        raise InputError(f"The id {graph.ids[int(lacking[0])]} is to be audited, but has no score.")
    return audited, place[audited.targets]


def _array_scores(source: Any) -> Array:
    try:
        values = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The scores must be numbers, a frame or a file: {error}") from error
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"The scores must be (nodes,) or (nodes, classes), not {values.shape}.")
    return values.reshape(len(values), -1)


def _table_scores(table: pl.DataFrame, classes: list[Any]) -> tuple[Array, list[Any]]:
    """`(rows, 1)` scores or one column for each class, and the classes."""
    of_classes = [name for name in table.columns if name.startswith(_OF_CLASS)]
    others = [name for name in table.columns if name != _PREDICTION]
    known = classes or [name.removeprefix(_OF_CLASS) for name in of_classes]
    wanted = [f"{_OF_CLASS}{value}" for value in known]
    if len(wanted) > 1 and set(wanted) <= set(of_classes) and (classes or len(wanted) > 2):
        names, classes = wanted, known
    elif len(classes) > 2:
        raise InputError(f"With {len(classes)} classes the scores need the columns {wanted}.")
    elif _SCORE in others or len(others) == 1:
        names = [_SCORE if _SCORE in others else others[0]]
    else:
        raise InputError(f"The scores need a column named {_SCORE!r}, and have {table.columns}.")
    columns = [parse(table[name], "number").cast(pl.Float64).to_numpy() for name in names]
    return np.stack(columns, axis=1), classes


def _by_class(values: Array, classes: list[Any]) -> Array:
    scores = np.hstack([1 - values, values]) if values.shape[1] == 1 else values
    if len(classes) > 1 and scores.shape[1] != len(classes):
        raise InputError(
            f"The label has the {len(classes)} classes {classes}, so the scores need a column for "
            f"each in that order, not {values.shape[1]}."
        )
    return scores


def _classes_of(said: pl.Series, score: Array, count: int) -> list[Any]:
    """Without labels, the two predictions name the classes: the positive one has higher scores."""
    means = pl.DataFrame([said, pl.Series(_SCORE, score)]).group_by(_PREDICTION).mean()
    classes = means.sort(_SCORE)[_PREDICTION].drop_nulls().to_list()
    return classes if len(classes) == count == 2 else []


def _places(said: pl.Series, classes: list[Any]) -> Array:
    """Each prediction's place among the classes. Of two, 0 and 1 or false and true also do."""
    keys = category_keys(pl.Series([str(value) for value in classes]))
    usual = {"0": 0, "1": 1, "false": 0, "true": 1} if len(classes) == 2 else {}
    named = usual | {key: place for place, key in enumerate(keys)}
    places = category_keys(said).replace_strict(named, default=None, return_dtype=pl.Int64)
    if places.has_nulls():
        row = places.is_null().arg_true()[0]
        raise InputError(
            f"Row {row + 1:,} of the scores has the prediction {said[row]!r}, which is not one of "
            f"{classes}. Correct it, or drop that column and give --threshold."
        )
    return places.to_numpy()

"""Two tables to a `Graph`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError, suggest
from ..graph.columns import kind_of
from ..graph.csc import to_csc
from ..graph.features import packed
from ..graph.frames import bounded
from ..graph.graph import Graph
from ..graph.schema import Schema
from .cells import infer, parse, tidy
from .ids import read_ids
from .labels import read_groups, read_labels, read_roles
from .links import read_links
from .tables import Expected, describe, is_unnamed, read_chunks

Names = str | Sequence[str]


def read_graph(
    nodes: Any,
    edges: Any = None,
    *,
    id: str | None = None,
    label: str | None = None,
    sensitive: Names = (),
    drop: Names = (),
    categorical: Names = (),
    positive: Any = None,
    unlabeled: Any = (),
    cut: Mapping[str, Sequence[float]] | None = None,
    directed: bool = False,
    similarity: float | None = None,
    split_column: str | None = None,
    schema: Schema | None = None,
) -> Graph:
    """Read a node table and an edge table: CSV, TSV, text, gzip, Parquet, xlsx or frames.

    A path may be a pattern that matches a table's parts, such as `people/*.parquet`.

    Args:
        id: The column that edges refer to. Without it, a node's id is its row number from 0.
        label: The column to predict. Empty cells are unlabelled nodes.
        sensitive: The column, or columns, whose values make the groups.
        drop: Columns that are not features.
        categorical: Columns in which every non-empty cell is a category, even `3` or `NA`.
        positive: Which of two classes is the positive one. By default the later in sort order.
        unlabeled: Label values that mean "no label".
        cut: For a numeric sensitive column, the points at which groups begin: `{"age": [25, 60]}`.
        directed: Whether an edge only lets its second node hear from its first.
        similarity: Link similar rows with this threshold, instead of reading `edges`.
        split_column: A column of train, validation and test, which `Graph.split` then follows.
        schema: A model's `schema`, to read new tables exactly as its training tables were read.
            They then need no label or sensitive column.
    """
    saved = schema is not None
    if schema is None:
        schema = Schema(
            id=id,
            label=label,
            sensitive=_listed(sensitive),
            unlabeled=[str(value) for value in _listed(unlabeled)],
            categorical=_listed(categorical),
            cuts={name: sorted(set(map(float, points))) for name, points in (cut or {}).items()},
            directed=directed,
            similarity=similarity,
        )
    elif edges is not None or id is not None:
        kept = None if edges is not None else schema.similarity
        schema = replace(schema, id=id or schema.id, similarity=kept)
    if (edges is None) == (schema.similarity is None):
        raise InputError("Give either an edge table (--edges) or a threshold (--similarity).")

    where, notes = describe(nodes, "node"), list[str]()
    table, schema = _node_table(nodes, schema, saved, [*_listed(drop), *_listed(split_column)])
    ids = read_ids(table[schema.id], where) if schema.id else pl.Series("", np.arange(len(table)))
    labels = groups = np.full(len(table), -1, np.int32)
    classes, names = list[Any](), list[str]()
    if schema.label:
        labels, classes = read_labels(table[schema.label], schema, positive, notes)
    if schema.sensitive:
        groups, names = read_groups(table, schema, notes)
    if saved:
        features = pl.DataFrame([_as(table[n], k, schema) for n, k in schema.features.items()])
    else:
        others = [schema.id, schema.label, *schema.sensitive, *_listed(drop), split_column]
        features = _infer_features(table.drop({name for name in others if name}), schema, notes)
    schema = replace(
        schema, classes=classes, groups=names, features={c.name: kind_of(c) for c in features}
    )

    roles = read_roles(table[split_column]) if split_column else None
    matrix = packed(features) if features.width else np.empty((len(table), 0), np.float32)
    del table
    if schema.similarity is None:
        del features
        structure = to_csc(read_links(edges, ids, notes), len(ids), directed=schema.directed)
    else:
        from ..graph.similarity import similarity_graph

        structure = similarity_graph(features, schema.similarity)
    return Graph(matrix, labels, groups, *structure, schema, ids, roles=roles, notes=tuple(notes))


def _listed(values: Any) -> list[Any]:
    return (
        list(values) if isinstance(values, list | tuple | set) else [values] * (values is not None)
    )


def _node_table(
    source: Any, schema: Schema, saved: bool, others: list[str]
) -> tuple[pl.DataFrame, Schema]:
    """The table with every column that is named, and the schema less what new tables may lack."""
    where = describe(source, "node")
    roles = [name for name in (schema.id, schema.label, *schema.sensitive) if name]
    if repeated := [name for name in roles if roles.count(name) > 1]:
        raise InputError(
            f"Column {repeated[0]!r} is given twice as the id, label or sensitive one."
        )
    if wrong := [n for n, points in schema.cuts.items() if n not in schema.sensitive or not points]:
        raise InputError(f"--cut needs a sensitive column and some points, unlike {wrong[0]!r}.")
    needed = [*_listed(schema.id), *schema.features] if saved else roles + schema.categorical
    text = {*roles, *schema.categorical, *others}
    text |= {name for name, kind in schema.features.items() if kind != "number"}
    expected = Expected(
        "node",
        needed + others,
        number_type=lambda name: None if name in text else pl.Float64,
        spellings=[*text, *schema.features],
    )
    chunks = read_chunks(source, expected)
    first = next(chunks)
    if not first.width:
        raise InputError(f"{where} is empty.")
    for name in needed + others:
        if name not in first.columns:
            raise InputError(f"{where} has no column {name!r}. {suggest(name, first.columns)}")
    table = pl.concat(bounded(chain([first], chunks)), how="vertical_relaxed", rechunk=False)
    if table.is_empty():
        raise InputError(f"{where} has no rows.")
    last = table.row(-1)
    if None in last and re.fullmatch(r"(?i)\s*(grand )?(totals?|sum):?\s*", str(last[0])):
        raise InputError(f"The last row of {where} is a {last[0]!r}, not a node. Remove it.")
    if schema.label not in table.columns:
        schema = replace(schema, label=None)
    if not set(schema.sensitive) <= set(table.columns):
        schema = replace(schema, sensitive=[], cuts={})
    return table, schema


def _as(cells: pl.Series, kind: str, schema: Schema) -> pl.Series:
    if cells.name in schema.categorical:
        return tidy(cells, literal=True).cast(pl.String)
    return parse(cells, kind)


def _infer_features(table: pl.DataFrame, schema: Schema, notes: list[str]) -> pl.DataFrame:
    columns = []
    for cells in table:
        if cells.name in schema.categorical:
            columns.append(_as(cells, "category", schema))
        elif is_unnamed(cells.name):
            notes.append(
                f"Column {table.columns.index(cells.name) + 1} has no name and is left out."
            )
        elif _is_identifier(typed := infer(cells)):
            notes.append(f"Column {cells.name!r} looks like an id, so it is not a feature.")
        else:
            columns.append(typed)
    return pl.DataFrame(columns)


def _is_identifier(cells: pl.Series) -> bool:
    """Whether no two cells are alike, and they are text, a counter, or whole and named like ids."""
    if len(cells) < 20 or cells.has_nulls() or cells.head(1000).is_duplicated().any():
        return False
    if cells.dtype == pl.String:
        return cells.is_unique().all()
    if not cells.dtype.is_numeric() or (cells.head(1000) % 1 != 0).any():
        return False
    counter = cells.max() - cells.min() < 1.05 * len(cells)  # type: ignore[operator]
    named = pl.Series([cells.name]).str.contains(r"(?i:(^|[^a-z])(id|key|index)$)|[a-z]I[dD]$")[0]
    return bool(named or (counter and cells.is_unique().all()))

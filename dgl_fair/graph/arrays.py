"""A `Graph` from arrays of NumPy, torch or SciPy."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .array_edges import array_links
from .array_groups import Coded, coded, combined, copies_of, read_attributes
from .links import edge_fields
from .masks import roles_from_masks
from .schema import MAX_CLASSES, EdgeTable, Schema
from .tensors import as_array, as_sparse, as_weights, is_sparse


def from_arrays(
    x: Any,
    edges: Any,
    *,
    labels: Mapping[str, Any],
    sensitive: Any,
    weight: Any,
    sample_weight: Any,
    masks: Mapping[str, Any],
    directed: bool,
) -> dict[str, Any]:
    """The fields of a `Graph`. `labels` holds the label under its name, or nothing."""
    values = feature_matrix(x)
    count, label = len(values), next(iter(labels), None)
    attributes, taken = read_attributes(sensitive, values)
    taken = sorted(
        {*taken, *(c for found in attributes.values() for c in copies_of(found, values))}
    )
    check_finite(values, taken)
    groups, group_values = combined(list(attributes.values()), count)
    classes = Coded(np.full(count, -1, np.int32), [])
    if label is not None:
        classes = coded(labels[label], f"The label {label!r}", count, MAX_CLASSES)
    links, directed = array_links(edges, weight, count, directed=directed)
    schema = Schema(
        label=label,
        sensitive=list(attributes),
        classes=classes.values,
        groups=[" & ".join(own) for own in group_values],
        group_values=group_values if len(attributes) > 1 else [],
        directed=directed,
        dropped=[f"feature {column}" for column in taken],
    )
    fields: dict[str, Any] = {"indptr": links.indptr, "indices": links.indices}
    if links.weights is not None:
        tables = [EdgeTable(name=None, ends=[], via=None, weight="weight")]
        fields = edge_fields([links], tables)
        schema = replace(schema, weight=["weight"], tables=tables)
    if sample_weight is not None:
        fields["sample_weights"] = as_weights(sample_weight, "sample_weight", count)
        schema = replace(schema, sample_weight="sample_weight")
    return fields | {
        "features": np.delete(values, taken, axis=1) if taken else values,
        "labels": classes.codes,
        "groups": groups,
        "schema": schema,
        "ids": np.arange(count),
        "roles": roles_from_masks(masks, count),
        "notes": tuple(f"Column {c} of x holds the group, so it is no feature." for c in taken),
    }


def feature_matrix(x: Any) -> NDArray[np.float32]:
    """`(nodes, width)` float32, in the memory of `x` if it is that already."""
    try:
        values = as_sparse(x).astype(np.float32).toarray("C") if is_sparse(x) else as_array(x)
        with np.errstate(over="ignore"):  # `check_finite` names the cell
            values = np.require(values, np.float32, ["C", "W"])
    except (TypeError, ValueError) as error:
        raise InputError(f"x must hold numbers ({error}). For a table, use read_graph.") from error
    if values.ndim not in (1, 2) or not len(values):
        raise InputError(f"x needs a row for each node, but has the shape {values.shape}.")
    return values[:, None] if values.ndim == 1 else values


def check_finite(values: NDArray[np.float32], unused: list[int]) -> None:
    """Refuse NaN and infinity, except in the `unused` columns."""
    with np.errstate(over="ignore", invalid="ignore"):
        suspects = np.flatnonzero(~np.isfinite(values.sum(0)))
    for column in np.setdiff1d(suspects, unused):
        if len(rows := np.flatnonzero(~np.isfinite(values[:, column]))):
            raise InputError(
                f"x holds {values[rows[0], column]} at node {rows[0]:,}, column {column}. Features "
                "must be finite: fill such cells, or pass a frame to read_graph."
            )


def taken_columns(schema: Schema) -> list[int]:
    """The columns that were taken out of an array of features, in ascending order."""
    names = [] if schema.features else schema.dropped
    return [int(name.split()[1]) for name in names if re.fullmatch(r"feature \d+", name)]


def array_names(schema: Schema, width: int) -> list[str]:
    """What to call the `width` features of an array: by their places before any was taken out."""
    taken = taken_columns(schema)
    return [f"feature {place}" for place in range(width + len(taken)) if place not in taken]


def without_taken(graph: Any, trained: Schema, width: int) -> Any:
    """A `Graph` less the columns that the training graph lost, which left it `width` wide.

    New people's groups need not be given, so their array may still have those columns.
    """
    own, wanted = taken_columns(graph.schema), taken_columns(trained)
    if graph.schema.features or trained.features:
        return graph
    if graph.features.shape[1] + len(own) != width + len(wanted):
        return graph  # they were taken out by hand, or the encoding will refuse the width
    if extra := sorted({*own} - {*wanted}):
        raise InputError(
            f"Column {extra[0]} of x was taken out as this graph's group, but the model reads it. "
            "Train with the same sensitive attribute, or leave that out here."
        )
    kept = [place not in wanted for place in range(width + len(wanted)) if place not in own]
    features = np.ascontiguousarray(graph.features[:, kept])
    return replace(graph, features=features, schema=replace(graph.schema, dropped=trained.dropped))

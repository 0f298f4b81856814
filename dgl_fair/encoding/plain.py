"""The user's own columns as numbers, without the ranks and effects that the network is given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.arrays import array_names
from ..graph.features import as_table
from ..graph.graph import Graph
from ..kernels.pages import allocate

#: As in `Scaling.columns`: how each column becomes numbers, or `None` for array features.
Columns = list[dict[str, Any]] | None
CHUNK = 1 << 15  # rows


def plain_inputs(graph: Graph, columns: Columns, rows: NDArray[Any]) -> NDArray[np.float32]:
    """`(rows, inputs)`: each number as it is, and indicators for categories and empty cells."""
    if columns is None or is_packed(graph, columns):
        return np.asarray(graph.features[rows])
    width = len(plain_names(graph, columns))
    out = allocate((len(rows), width), np.float32, spill=graph.mapped and len(rows) > CHUNK)
    for start in range(0, len(rows), CHUNK):
        features = graph.features[rows[start : start + CHUNK]]
        out[start : start + CHUNK] = encode_rows(features, graph, columns)
    return np.asarray(out)


def encode_rows(features: Any, graph: Graph, columns: list[dict[str, Any]]) -> NDArray[np.float32]:
    """The plain inputs of some rows of a graph's table."""
    from ..graph.columns import encode_columns, kind_of
    from ..reading.cells import parse

    table = as_table(features, graph.schema.features)
    # A graph that was read without the model's schema may hold a column as another kind.
    kinds = {column["name"]: column["kind"] for column in columns if column["kind"] != "category"}
    other = [cells for cells in table if kind_of(cells) != kinds.get(cells.name, kind_of(cells))]
    return encode_columns(table.with_columns(parse(c, kinds[c.name]) for c in other), columns)


def plain_names(graph: Graph, columns: Columns) -> list[tuple[str, str]]:
    """For each of `plain_inputs`, the column that it comes from and its own name."""
    if columns is None:
        return [(name, name) for name in array_names(graph.schema, graph.features.shape[1])]
    from ..graph.columns import input_names

    return [(column["name"], name) for column in columns for name in input_names(column)]


def is_packed(graph: Graph, columns: list[dict[str, Any]]) -> bool:
    """Whether the graph's features are already the matrix that these columns make."""
    return (
        isinstance(graph.features, np.ndarray)
        and list(graph.schema.features) == [column["name"] for column in columns]
        and all(c.get("center") == 0 and not c["empty"] for c in columns)
    )

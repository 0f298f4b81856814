"""The user's own columns as numbers, without the ranks and effects that the network is given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.features import as_table
from ..graph.graph import Graph
from ..kernels.pages import allocate

#: As in `Scaling.columns`: how each column becomes numbers, or `None` for array features.
Columns = list[dict[str, Any]] | None
_CHUNK = 1 << 15  # rows


def plain_inputs(graph: Graph, columns: Columns, rows: NDArray[Any]) -> NDArray[np.float32]:
    """`(rows, inputs)`: each number as it is, and indicators for categories and empty cells."""
    if columns is None or _is_packed(graph, columns):
        return np.asarray(graph.features[rows])
    from ..graph.columns import encode_columns, kind_of
    from ..reading.cells import parse

    kinds = {column["name"]: column["kind"] for column in columns if column["kind"] != "category"}
    width = len(plain_names(graph, columns))
    out = allocate((len(rows), width), np.float32, spill=graph.mapped and len(rows) > _CHUNK)
    for start in range(0, len(rows), _CHUNK):
        table = as_table(graph.features[rows[start : start + _CHUNK]], graph.schema.features)
        # A graph that was read without the model's schema may hold a column as another kind.
        other = [c for c in table if c.name in kinds and kind_of(c) != kinds[c.name]]
        table = table.with_columns(parse(cells, kinds[cells.name]) for cells in other)
        out[start : start + _CHUNK] = encode_columns(table, columns)
    return np.asarray(out)


def plain_names(graph: Graph, columns: Columns) -> list[tuple[str, str]]:
    """For each of `plain_inputs`, the column that it comes from and its own name."""
    if columns is None:
        return [(f"feature {place}",) * 2 for place in range(graph.features.shape[1])]
    from ..graph.columns import input_names

    return [(column["name"], name) for column in columns for name in input_names(column)]


def _is_packed(graph: Graph, columns: list[dict[str, Any]]) -> bool:
    """Whether the graph's features are already the matrix that these columns make."""
    return (
        isinstance(graph.features, np.ndarray)
        and list(graph.schema.features) == [column["name"] for column in columns]
        and all(c.get("center") == 0 and not (c["empty"] or c.get("too_few")) for c in columns)
    )

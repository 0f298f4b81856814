"""A node table and edge tables to a `Graph`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from .._fork import check_polars_works
from ..graph.csc import CSC, to_csc
from ..graph.features import packed
from ..graph.graph import Graph
from ..graph.ids import Index
from ..graph.schema import Schema
from .ends import ExpectedEdges
from .ids import check_rivals
from .keywords import Request, listed, make_request
from .links import LinkReader
from .nodes import Nodes, read_nodes
from .notes import Notes

Names = str | Sequence[str]
Columns = str | int | Sequence[str | int]


def read_graph(
    nodes: Any,
    edges: Any = None,
    *,
    id: str | None = None,
    label: str | None = None,
    sensitive: Names = (),
    source: Columns = (),
    target: Columns = (),
    absent: Literal["refuse", "skip"] | None = None,
    drop: Names = (),
    categorical: Names = (),
    positive: Any = None,
    unlabeled: Any = (),
    cut: Mapping[str, Sequence[float]] | None = None,
    directed: bool | None = None,
    similarity: float | None = None,
    split_column: str | None = None,
    schema: Schema | None = None,
) -> Graph:
    """Read the graph that a node table and edge tables describe, or refuse to guess at it.

    A table is delimited text (gzipped or not), Parquet or xlsx; a folder of such parts, or a
    pattern such as `people/*.parquet`; or a Polars or pandas frame.

    Args:
        nodes: A table with a row for each node. Without a header, its columns are `column 1` and
            so on.
        edges: A table with a row for each edge, or a list of tables, whose edges are joined.
        id: The column that edges refer to. Without it, a node's id is its row number from 0.
        label: The column to predict. Empty cells are unlabelled nodes.
        sensitive: The column, or columns, whose values make the groups.
        source: The column of each edge's first node, by name or by position from 1. Of a list,
            each table uses the name that it has. Needed only where the table leaves a doubt.
        target: The same for each edge's second node.
        absent: Whether to `refuse` edges to ids that the node table lacks, which is the default,
            or to `skip` them.
        drop: Columns that are not features.
        categorical: Columns in which every non-empty cell is a category, even `3` or `NA`.
        positive: Which of two classes is the positive one. By default the later in sort order.
        unlabeled: Label values that mean "no label". `"None"` here also means "no known group".
        cut: For a numeric sensitive column, the points at which groups begin: `{"age": [25, 60]}`.
        directed: Whether an edge only lets its second node hear from its first. By default not.
        similarity: Link similar rows with this threshold, instead of reading `edges`.
        split_column: A column of train, validation and test, which `Graph.split` then follows.
        schema: A model's `schema`, to read new tables exactly as its training tables were read.
            They then need no label or sensitive column. Other keywords may say what differs in
            these tables, and are refused if they would change the model's inputs.

    Returns:
        The graph. Its `schema` says what each column became, and its `notes` what was left out.

    Raises:
        InputError: A table is damaged, or could mean two things. The message names the remedy.

    Warns:
        DataWarning: For each note that changes results and may not be what was meant.
    """
    keywords = dict(locals())
    tables, notes = listed(edges), Notes()
    check_polars_works("read_graph")
    request = make_request(keywords, schema, has_edges=bool(tables))
    people = read_nodes(nodes, request, notes)
    no_features = np.empty((len(people.ids), 0), np.float32)
    features = packed(people.features) if people.features.width else no_features
    if tables:
        people = people._replace(features=people.features.clear())  # memory for the edges
        structure, schema = _from_tables(tables, people, request, notes)
        check_rivals(people.rivals, structure)
    else:
        structure, schema = _from_similarity(people, request)
    return Graph(
        features,
        people.labels,
        people.groups,
        *structure,
        schema,
        people.ids,
        roles=people.roles,
        notes=notes.finish(),
    )


def _from_tables(
    tables: list[Any], people: Nodes, request: Request, notes: Notes
) -> tuple[CSC, Schema]:
    """The edges, and the schema with the names of their ends."""
    schema = people.schema
    expected = ExpectedEdges(
        index=Index(people.ids),
        sources=schema.source,
        targets=schema.target,
        required=request.names_ends,
    )
    reader = LinkReader(expected, schema.absent == "skip", notes)
    structure = to_csc(reader.read(tables), len(people.ids), directed=schema.directed)
    if reader.used:
        sources, targets = map(list, zip(*reader.used, strict=True))
        schema = replace(schema, source=sources, target=targets)
    return structure, schema


def _from_similarity(people: Nodes, request: Request) -> tuple[CSC, Schema]:
    """The edges between similar rows, and the schema with the size of the training table."""
    from ..graph.similarity import check_enough_rows, similarity_graph

    schema = people.schema
    if request.saved:
        check_enough_rows(len(people.ids), schema.similarity_rows)
    else:
        schema = replace(schema, similarity_rows=len(people.ids))
    assert schema.similarity is not None
    return similarity_graph(people.features, schema.similarity), schema

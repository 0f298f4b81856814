"""A node table and edge tables to a `Graph`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from .._fork import check_polars_works
from ..graph.csc import to_csc
from ..graph.features import packed
from ..graph.graph import Graph
from ..graph.ids import Index
from ..graph.links import Links, edge_fields
from ..graph.schema import Schema
from .ends import ExpectedEdges
from .ids import check_rivals
from .keywords import Request, listed, make_request
from .links import LinkReader
from .nodes import Nodes, read_nodes
from .notes import Notes
from .relations import check_named, read_relations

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
    weight: Columns = (),
    via: Columns = (),
    time: Columns = (),
    sample_weight: str | None = None,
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
        edges: A table with a row for each edge, or a list of tables. Their edges are joined, and
            a model knows how many links a node has in each.
        id: The column that edges refer to. Without it, a node's id is its row number from 0.
        label: The column to predict. Empty cells are unlabelled nodes.
        sensitive: The column, or columns, whose values make the groups.
        source: The column of each edge's first node, by name or by position from 1. Of a list,
            each table uses the name that it has. Needed only where the table leaves a doubt.
        target: The same for each edge's second node.
        weight: The column of the edges' weights. Repeated pairs add up, and the unit changes
            nothing. Of a list, each table uses the name that it has, as with `via` and `time`.
        via: A column of things, such as devices, in an edge table or in the node table. People who
            share one are linked through it.
        time: The column of dates or numbers that says when a node or an edge became known, for
            `Graph.split`. It is no feature.
        sample_weight: The node table's column that says how much each node counts in the loss,
            the budget and an audit. It is no feature.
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
    features: Any = people.features if people.features.width else no_features
    # Whether float32 will do depends on every row, and no later row may affect training.
    if people.features.width and not people.schema.time:
        features = packed(features)
    if people.schema.similarity is None:
        people = people._replace(features=people.features.clear())  # memory for the edges
        fields, schema = _from_tables(tables, people, request, notes)
    else:
        fields, schema = _from_similarity(people, request)
    return Graph(
        features=features,
        labels=people.labels,
        groups=people.groups,
        schema=schema,
        ids=people.ids,
        roles=people.roles,
        sample_weights=people.sample_weights,
        times=people.times,
        notes=notes.finish(),
        **fields,
    )


def _from_tables(
    tables: list[Any], people: Nodes, request: Request, notes: Notes
) -> tuple[dict[str, Any], Schema]:
    """The graph's fields for its edges, and the schema with how the tables were read."""
    schema = people.schema
    expected = ExpectedEdges(
        index=Index(people.ids),
        sources=schema.source,
        targets=schema.target,
        required=request.names_ends,
        via=schema.via,
        weight=schema.weight,
        time=schema.time,
        owners=[name for table in schema.tables if table["via"] for name in table["ends"]],
    )
    reader = LinkReader(expected, schema.absent == "skip", notes)
    if schema.tables or request.named or (len(tables) > 1 and not request.saved):
        links, schema = read_relations(tables, reader, people, request)
        fields = edge_fields(links, schema.tables)
    else:  # plain edges are sorted as they come, and need not fit into memory
        indptr, indices = to_csc(reader.read(tables), len(people.ids), directed=schema.directed)
        links, fields = [Links(indptr, indices)], {"indptr": indptr, "indices": indices}
    check_rivals(people.rivals, links)
    if reader.used:
        sources, targets = map(list, zip(*reader.used, strict=True))
        schema = replace(schema, source=sources, target=targets)
    return fields, schema


def _from_similarity(people: Nodes, request: Request) -> tuple[dict[str, Any], Schema]:
    """The edges between similar rows, and the schema with the size of the training table."""
    from ..graph.similarity import check_enough_rows, similarity_graph

    schema = people.schema
    check_named(request, people, [])
    if request.saved:
        check_enough_rows(len(people.ids), schema.similarity_rows)
    else:
        schema = replace(schema, similarity_rows=len(people.ids))
    assert schema.similarity is not None
    indptr, indices = similarity_graph(people.features, schema.similarity)
    return {"indptr": indptr, "indices": indices}, schema

"""The inputs that a person's links give: a count for each table, and the means of shared things."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.graph import Graph
from ..graph.links import Links
from ..graph.matching import match_tables, table_name
from ..graph.schema import FEWEST_PEOPLE, EdgeTable
from ..graph.things import ValuesOf, count_sharers, fill_sharers_means

Array = NDArray[Any]

#: A table of people gives a person's links in it over their degree, which holds in a denser graph.
PART = "part"
#: A table of things gives how many a person has, how many others share them, and those others'
#: mean of each of the columns' own inputs.
COUNT, SHARERS, MEANS = "count", "sharers", "means"


class LinkInput(NamedTuple):
    """One input, or for `MEANS` as many as the columns have. Saved, it is a list."""

    table: int  #: the place among the training graph's tables
    kind: str


def possible_link_inputs(graph: Graph) -> Iterator[LinkInput]:
    """All that the graph's tables can give beside the degree."""
    for place, links in enumerate(graph.links):
        if links.things is not None:
            yield from (LinkInput(place, kind) for kind in (COUNT, SHARERS, MEANS))
        elif links.indptr is not graph.indptr:  # the count of the only table is the degree
            yield LinkInput(place, PART)


def choose_link_inputs(graph: Graph) -> Iterator[LinkInput]:
    """Those that vary in training: for any other, the network would keep its random weights."""
    for place, kind in possible_link_inputs(graph):
        values = counts(
            graph.links[place], SHARERS if kind == MEANS else kind, graph.target_rows, graph.indptr
        )
        usual = 0 if kind == MEANS else np.partition(values, len(values) // 2)[len(values) // 2]
        if np.count_nonzero(values != usual) >= FEWEST_PEOPLE:
            yield LinkInput(place, kind)


def log_degrees(indptr: Array, rows: Array | None, fraction: float = 1) -> NDArray[np.float32]:
    """log(1 + links) of these rows, or of all, if `indptr` holds this fraction of their links."""
    degrees = np.diff(indptr) if rows is None else indptr[rows + 1] - indptr[rows]
    return np.log1p(degrees / fraction).astype(np.float32)


def counts(links: Links, kind: str, rows: Array, indptr: Array) -> NDArray[np.float32]:
    """These people's `PART`, or log(1 + `COUNT` or `SHARERS`). `indptr` is the whole graph's."""
    if kind == SHARERS:
        return np.log1p(count_sharers(links.memberships(rows), links.sizes)).astype(np.float32)
    if kind == COUNT:
        return log_degrees(links.indptr, rows)
    own, degrees = (offsets[rows + 1] - offsets[rows] for offsets in (links.indptr, indptr))
    return (own / degrees.clip(min=1)).astype(np.float32)


def matched_links(graph: Graph, trained: list[EdgeTable]) -> list[Links]:
    """The graph's links for each of a model's tables."""
    tables, links = graph.schema.tables, graph.links
    if tables == trained:
        return list(links)
    if not tables:  # one plain table
        tables = [EdgeTable(name=None, ends=[], via=None, weight=None)]
        links = (Links(graph.indptr, graph.indices),)
    found = {}
    for place, table, own in zip(match_tables(tables, trained), tables, links, strict=True):
        if place is None:
            continue
        if place in found or (
            trained[place]["weight"] and not table["weight"] and len(own.indices)
        ):
            what = "is one table" if place in found else "has weights"
            raise InputError(
                f"In the model, {table_name(trained[place])} {what}, unlike in this graph. Read "
                "the graph with schema=model.schema, or make it with weights."
            )
        found[place] = own
    return [found[place] for place in range(len(trained))]


def fill_link_inputs(
    inputs: list[LinkInput],
    links: list[Links],
    indptr: Array,
    rows: Array,
    own_inputs: ValuesOf,
    own_means: Array,
    out: Array,
) -> None:
    """Fill `(rows, link inputs)`. `own_inputs` gives the columns' own inputs of any people."""
    start = 0
    for table, kind in inputs:
        if kind == MEANS:
            stop = start + len(own_means)
            fill_sharers_means(links[table], rows, own_inputs, own_means, out[:, start:stop])
            start = stop
        else:
            out[:, start], start = counts(links[table], kind, rows, indptr), start + 1


def link_input_names(
    table: EdgeTable, kind: str, own: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    """As `own` has them for the columns: what each input is a part of, and its own name."""
    name = table_name(table)
    if kind == MEANS:
        others = f"of those with the same {name}"
        return [(f"{source} {others}", f"{own_name} {others}") for source, own_name in own]
    if kind == SHARERS:
        return [(f"the number of others with the same {name}",) * 2]
    if kind == PART:
        return [(f"the share of links in {name}",) * 2]
    return [(f"the number of links via {name}",) * 2]

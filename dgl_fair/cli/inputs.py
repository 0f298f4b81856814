"""From flags to a graph, showing how each column was read."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

from ..errors import DataWarning, InputError
from .flags import Flags, given
from .output import announce_compiling, say

if TYPE_CHECKING:
    from ..graph.graph import Graph
    from ..graph.schema import Schema

#: The flags that are keywords of `read_graph`.
_READING = (
    *("id", "label", "sensitive", "cut", "drop", "categorical", "positive", "unlabeled"),
    *("edges", "source", "target", "absent", "directed", "similarity", "split_column"),
    *("weight", "via", "time", "sample_weight"),
)
_KINDS = {"number": "Numbers", "boolean": "Booleans", "date": "Dates", "category": "Categories"}


def has_source(flags: Flags) -> bool:
    """Whether the flags name a graph."""
    return any(flags[name] for name in ("nodes", "edges", "graph", "dataset"))


def read(flags: Flags, schema: "Schema | None" = None, *, shown: bool = True) -> "Graph":
    """The graph that the flags name, with the nodes of `--only` as its targets.

    Args:
        schema: A model's, by which tables are then read.
        shown: Whether to say how each column was read.
    """
    import dgl_fair

    sources = [name for name in ("nodes", "graph", "dataset") if flags[name]]
    if len(sources) != 1:
        raise InputError("Give one of --nodes (with --edges), --graph and --dataset.")
    reading = given(flags, _READING)
    if reading and not flags["nodes"]:
        flag = next(iter(reading)).replace("_", "-")
        raise InputError(f"--{flag} goes with --nodes: --{sources[0]} is already read.")
    announce_compiling()
    if "cut" in reading:
        reading["cut"] = dict(map(_cut, reading["cut"]))
    if schema is not None:  # a model's new tables are never split, so their times do not matter
        schema = replace(schema, time=[])
    if flags["nodes"]:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # shown as notes
            graph = dgl_fair.read_graph(flags["nodes"], **reading, schema=schema)
    elif flags["graph"]:
        graph = dgl_fair.open_graph(flags["graph"])
    else:
        graph = dgl_fair.load_dataset(flags["dataset"])
    if shown:
        _show(graph)
    if flags.get("only"):
        from ..reading.ids import read_id_list

        return graph.only(read_id_list(flags["only"], graph.ids, graph.schema.id))
    return graph


def _cut(text: str) -> tuple[str, list[float]]:
    name, _, points = text.rpartition("=")
    try:
        return name, [float(point) for point in points.split(",")]
    except ValueError as error:
        raise InputError(
            f"--cut takes a column and points, as in age=25,60, not {text!r}."
        ) from error


def _show(graph: "Graph") -> None:
    import numpy as np

    from ..graph.matching import table_name

    def counted(codes: np.ndarray, values: list[object]) -> str:
        unknown, *counts = np.bincount(codes + 1, minlength=len(values) + 1)
        parts = [f"{value!r} {count:,}" for value, count in zip(values, counts, strict=True)]
        return ", ".join(parts + [f"unknown {unknown:,}"] * bool(unknown))

    schema = graph.schema
    places = schema.vector_places
    say(f"{graph.num_nodes:,} nodes and {graph.num_edges:,} edges")
    say(f"  Id: {schema.id!r}" if schema.id else "  Id: the row number")
    if schema.label:
        positive = f"; {schema.classes[1]!r} is positive" if len(schema.classes) == 2 else ""
        say(f"  Label {schema.label!r}: {counted(graph.labels, schema.classes)}{positive}")
    if schema.sensitive:
        say(f"  Groups {' & '.join(schema.sensitive)!r}: {counted(graph.groups, [*schema.groups])}")
    for kind, title in _KINDS.items():
        names = [
            name for name, own in schema.features.items() if own == kind and name not in places
        ]
        if names:
            say(f"  {title}: {', '.join(map(repr, names))}")
    for name, length in schema.vectors.items():
        say(f"  List of {length:,} numbers: {name!r}")
    if schema.sample_weight:
        say(f"  Sample weights: {schema.sample_weight!r}")
    if schema.time_kind:
        say(f"  Time, in {schema.time_kind}s: {', '.join(map(repr, schema.time))}")
    for table, links in zip(schema.tables, graph.links, strict=True):
        count = len(links.indices) // (1 if table["via"] or schema.directed else 2)
        what = "edges" if links.things is None else f"links to {len(links.things):,} things"
        weighted = f", weighted by {table['weight']!r}" * bool(table["weight"])
        title = f"{'Via' if table['via'] else 'Table'} {table_name(table)}"
        say(f"  {title}: {count:,} {what}{weighted}")
    for note in graph.notes:
        say(f"  Note: {note}")

"""A few newcomers' links to a known graph, as a request brings them."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataWarning, InputError
from ..graph.graph import Graph
from ..graph.links import Rows
from ..graph.lookup import Lookup, id_text
from ..graph.matching import table_name
from ..graph.schema import EdgeTable
from .ends import named_columns
from .few_cells import is_empty, read_numbers
from .new_rows import Cells, frame_rows, is_frame

_PLAIN = EdgeTable(name=None, ends=[], via=None, weight=None)


class _Link(NamedTuple):
    """One link's cells."""

    table: int
    first: Any  #: a person
    second: Any  #: a person or a thing
    weight: Any
    row: int  #: from 0
    where: str

    @property
    def place(self) -> str:
        return f"row {self.row + 1:,} of {self.where}"


class NewLinks:
    """Reads links into a graph's tables. Newcomers and new things are numbered after its own."""

    def __init__(self, graph: Graph, people: Lookup, *, skip_absent: bool) -> None:
        self.schema, self.num_nodes, self.people = graph.schema, graph.num_nodes, people
        self.tables, self.skip_absent = graph.schema.tables or [_PLAIN], skip_absent
        self.things = {
            place: Lookup(links.things)
            for place, links in enumerate(graph.links)
            if links.things is not None
        }

    def __call__(self, given: Any, nodes: Cells, ids: list[int | str]) -> list[Rows]:
        """The edges for each table, from links in any form and from the `nodes`' own things."""
        links = [link for part in _parts(given) for link in self._links(*part)]
        for place, table in enumerate(self.tables):
            in_nodes = table["via"] and not table["ends"] and all(x.table != place for x in links)
            if table["via"] and (in_nodes or nodes.has(table["via"])):
                cells = enumerate(zip(ids, nodes.column(table["via"]), strict=True))
                links += [_Link(place, *ends, None, row, nodes.where) for row, ends in cells]
        numbers = {key: number for number, key in enumerate(ids, self.num_nodes)}
        return [
            self._rows(place, [link for link in links if link.table == place], numbers)
            for place in range(len(self.tables))
        ]

    def _links(self, rows: Sequence[Any], position: int | None) -> Iterator[_Link]:
        """Of one table, which has this `position` if it was one of a list."""
        where = "the edge table" if position is None else f"edge table {position + 1}"
        layouts: dict[tuple[Any, ...], list[tuple[int, list[str]]]] = {}
        by_order = None
        for number, row in enumerate(rows):
            if isinstance(row, (tuple, list, np.ndarray)) and len(row) in (2, 3):
                by_order = self._by_order(position, where) if by_order is None else by_order
                weight = row[2] if len(row) == 3 else None
                yield _Link(by_order, row[0], row[1], weight, number, where)
            elif isinstance(row, Mapping):
                if tuple(row) not in layouts:
                    layouts[tuple(row)] = self._columns([*map(str, row)], position, where)
                for place, names in layouts[tuple(row)]:
                    first, second, weight = (row.get(name) for name in names)
                    yield _Link(place, first, second, weight, number, where)
            else:
                raise InputError(
                    f"Row {number + 1:,} of {where} is {row!r}. A link is two ids with any weight, "
                    "or a dictionary with an edge table's columns."
                )

    def _by_order(self, position: int | None, where: str) -> int:
        """The table of links whose columns do not tell."""
        if position is None:
            places = [p for p in range(len(self.tables)) if p not in self.things] or [*self.things]
            if len(places) == 1:
                return places[0]
        elif position < len(self.tables):
            return position
        raise InputError(
            f"Cannot tell which of the graph's edge tables {where} is. Give a list of these, in "
            f"this order: {', '.join(map(table_name, self.tables))}."
        )

    def _columns(
        self, names: list[str], position: int | None, where: str
    ) -> list[tuple[int, list[str]]]:
        """The tables that a row with these columns adds to, each with its two ends and weight."""
        tables = self.tables
        places = [place for place in self.things if _among(names, [tables[place]["via"]])]
        of_people = [
            place
            for place, table in enumerate(tables)
            if place not in self.things and len(_among(names, table["ends"])) == 2
        ]
        if len(of_people) == 1:
            places += of_people
        elif of_people or not places:
            places.append(self._by_order(position, where))
        return [(place, self._ends_and_weight(tables[place], names, where)) for place in places]

    def _ends_and_weight(self, table: EdgeTable, names: list[str], where: str) -> list[str]:
        """Ends are named as in the graph's table, or else are the only columns that are left."""
        schema, via = self.schema, [table["via"]] * bool(table["via"])
        usual: list[Any] = [*zip(schema.source, schema.target, strict=True), ["source", "target"]]
        if via:
            usual = [[schema.id or "id"]]
        choices = [[*ends, *via] for ends in (table["ends"], *usual) if ends]
        taken = _among(names, [*schema.weight, *schema.time, *schema.via])
        for choice in [*choices, [name for name in names if name not in taken] + via]:
            if len(ends := _among(names, choice)) == len(choice) == 2:
                return ends + (_among(names, [table["weight"]]) or [""])
        raise InputError(f"Cannot tell the ends among {names} in {where}. Name them {choices[0]}.")

    def _rows(self, place: int, links: list[_Link], numbers: dict[int | str, int]) -> Rows:
        """Each edge of one table once, with its total weight, in the order of the targets."""
        things, new_things = self.things.get(place), dict[str, int]()
        links = links if things is None else [link for link in links if not is_empty(link.second)]
        name = self.tables[place]["weight"]
        weights = [1.0] * len(links) if name is None else _weights(links, name)
        totals, absent = defaultdict[tuple[int, int], float](float), []
        for link, weight in zip(links, weights, strict=True):
            first = self._person(link.first, numbers)
            second = self._person(link.second, numbers) if things is None else first
            if first < 0 or second < 0:
                absent.append(f"{link.place} names {link.first if first < 0 else link.second!r}")
            elif first < self.num_nodes and second < self.num_nodes:
                raise InputError(
                    f"The link in {link.place} has no newcomer at either end. Leave it out, or "
                    "add it to the graph and make a new scorer."
                )
            elif things is not None and weight:
                if (thing := things.row(key := id_text(link.second))) < 0:
                    thing = new_things.setdefault(key, things.next_number + len(new_things))
                totals[first, thing] += weight
            elif first != second and weight:
                totals[second, first] += weight
                if not self.schema.directed:
                    totals[first, second] += weight
        if absent:
            self._report_absent(absent, len(links))
        pairs = sorted(totals)
        targets, sources = (np.array([pair[end] for pair in pairs], np.int32) for end in (0, 1))
        return Rows(sources, targets, None if name is None else np.array([*map(totals.get, pairs)]))

    def _person(self, cell: Any, numbers: dict[int | str, int]) -> int:
        key = self.people.key(cell)
        return numbers[key] if key in numbers else self.people.row(key)

    def _report_absent(self, absent: list[str], count: int) -> None:
        found = (
            f"{len(absent):,} of {count:,} edges {'has' if len(absent) == 1 else 'have'} an end "
            f"that is absent: {absent[0]}, which is not in the node table."
        )
        if not self.skip_absent:
            raise InputError(f'{found} Add the nodes, or make the scorer with absent="skip".')
        warnings.warn(f"{found} Such edges are left out.", DataWarning, stacklevel=2)


def _weights(links: list[_Link], name: str) -> list[float]:
    weights = read_numbers([link.weight for link in links], name, "number", None)
    for link, weight in zip(links, weights, strict=True):
        if weight is None or weight < 0:
            found = "is empty" if weight is None else f"has {link.weight!r}"
            raise InputError(
                f"Column {name!r} {found} in {link.place}. A weight is a number from 0 to 1e18. "
                "Give it under that name, or after a link's two ids."
            )
    return weights


def _among(columns: list[str], names: Sequence[str | None]) -> list[str]:
    """The columns that have these names, in any letter case."""
    return list(named_columns([name for name in names if name], columns).values())


def _parts(given: Any) -> list[tuple[Sequence[Any], int | None]]:
    """The rows of each table, and its position if a list of tables was given."""
    rows = _listed(given)
    if rows and (is_frame(rows[0]) or _is_table(rows[0])):
        return [(_listed(table), position) for position, table in enumerate(rows)]
    return [(rows, None)]


def _listed(table: Any) -> Sequence[Any]:
    if is_frame(table):
        return frame_rows(table)
    table = [] if table is None else table.tolist() if hasattr(table, "tolist") else table
    if not isinstance(table, list | tuple):
        raise InputError(f"Give the links as a list or a frame, not as {type(table).__name__}.")
    return table


def _is_table(item: Any) -> bool:
    """Whether an item of a list is a table of links, and not one link."""
    if isinstance(item, list | tuple):
        return not item or isinstance(item[0], list | tuple | Mapping)
    return getattr(item, "ndim", 0) == 2

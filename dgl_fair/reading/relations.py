"""Edge tables to `Links`: each on its own, with its weights, times and things."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError, suggest
from ..graph.ids import spelled
from ..graph.links import Links, Rows
from ..graph.matching import match_tables
from ..graph.schema import EdgeTable, Schema
from .cells import tidy
from .ends import named_columns
from .keywords import Request
from .links import LinkReader, TableRows
from .measures import Column, Measure, read_times, read_weights
from .nodes import Nodes
from .notes import Notes
from .sources import is_path

_PLAIN = EdgeTable(name=None, ends=[], via=None, weight=None)


class _Part(NamedTuple):
    """What one table gives to one `Links`."""

    about: EdgeTable
    where: str
    people: list[NDArray[np.int32]]  #: the sources and targets, or the people who have the things
    things: pl.Series | None = None
    weight: Column | None = None
    time: Column | None = None


def read_relations(
    tables: Sequence[Any], reader: LinkReader, people: Nodes, request: Request
) -> tuple[list[Links], Schema]:
    """Each table's links, or with a saved schema each of the model's, and the schema with them."""
    schema, everyone = people.schema, np.arange(len(people.ids), dtype=np.int32)
    parts = [part for rows in reader.read_each(tables) for part in _parts(rows)]
    for via, cells in people.things.items():
        parts.append(_Part(_PLAIN | {"via": via}, "the node table", [everyone], cells))
    check_named(request, people, reader.headers)
    if request.saved:
        kept = schema.tables or [_PLAIN]
        renamed = dict(zip(schema.via, (t["via"] for t in kept if t["via"]), strict=True))
        given = [part.about | {"via": renamed.get(part.about["via"] or "")} for part in parts]
        places = match_tables(given, kept)
    else:
        kept, places = _distinct_tables(parts)
        _note_lacking(parts, schema, reader.notes)
    styles = (request.schema.styles or {}) | (schema.styles or {})
    builder = _Builder(schema, len(everyone), reader.notes, styles, schema.time_kind)
    links = [
        builder.links(
            [p for p, own in zip(parts, places, strict=True) if own == place], table, place
        )
        for place, table in enumerate(kept)
    ]
    kinds = [table["via"] for table in kept if table["via"]]
    return links, replace(
        schema, tables=kept, via=kinds, time_kind=builder.time_kind, styles=styles
    )


def _parts(rows: TableRows) -> Iterator[_Part]:
    columns = rows.columns
    weight, time = (
        next((rows.column(name) for name in named.values()), None)
        for named in (columns.weight, columns.time)
    )
    about = EdgeTable(
        name=Path(rows.source).name.split(".")[0] if is_path(rows.source) else None,
        ends=list(columns.people) if rows.has_header else [],
        via=None,
        weight=next(iter(columns.weight), None),
    )
    if len(columns.people) == 2 or not columns.things:
        yield _Part(about, rows.where, rows.people(2), None, weight, time)
    for via, name in columns.things.items():
        of_things = about | {"via": via, "ends": about["ends"][:1]}
        yield _Part(of_things, rows.where, rows.people(1), rows.column(name).cells, weight, time)


def check_named(request: Request, people: Nodes, headers: list[list[str]]) -> None:
    """Refuse a name that neither the node table nor the edge tables' `headers` have."""
    for flag, name in request.named:
        in_nodes = name in people.things or name in people.time_names
        if not (in_nodes or any(named_columns([name], header) for header in headers)):
            known = [column for header in headers for column in header]
            known += [] if flag == "--weight" else people.schema.features
            raise InputError(
                f"No {'edge ' * (flag == '--weight')}table has the column {name!r}, which {flag} "
                f"names. {suggest(name, dict.fromkeys(known))}"
            )


def _distinct_tables(parts: list[_Part]) -> tuple[list[EdgeTable], list[int | None]]:
    """The tables, of which those with one kind of thing are one, and each part's place in them."""
    first = {part.about["via"] or number: part for number, part in reversed([*enumerate(parts)])}
    keys = [part.about["via"] or number for number, part in enumerate(parts)]
    order = list(dict.fromkeys(keys))
    for key, part in zip(keys, parts, strict=True):
        if part.about["weight"] != first[key].about["weight"]:
            raise InputError(
                f"{first[key].where} and {part.where} both link people through {key!r}, but not "
                "with the same weight column. Give the things of one another column name."
            )
    return [first[key].about for key in order], [order.index(key) for key in keys]


def _note_lacking(parts: list[_Part], schema: Schema, notes: Notes) -> None:
    for where, part in {part.where: part for part in parts if part.about["ends"]}.items():
        if schema.weight and part.weight is None:
            notes.add(f"{where} has no weight column, so its links all count alike.")
        if schema.time and part.time is None:
            notes.add(f"{where} has no time column, so its links are as old as their people.")


@dataclass
class _Builder:
    """Reads the weights, times and things of the parts of each table."""

    schema: Schema
    num_nodes: int
    notes: Notes
    styles: dict[str, str]  #: gains those that the tables show
    time_kind: str | None

    def links(self, parts: list[_Part], table: EdgeTable, place: int) -> Links:
        """The links of the table at this `place` of the schema's tables."""
        weights = times = things = None
        if table["weight"]:
            weights = _joined([self._weights(part, table, place) for part in parts])
        if any(part.time is not None for part in parts):
            times = _joined([self._times(part, place) for part in parts])
        targets = _joined([part.people[-1] for part in parts])
        if table["via"]:
            sources, things = self._things(parts)
            rows = Rows(sources, targets, weights, times).take(sources >= 0)
        else:
            rows = Rows(_joined([part.people[0] for part in parts]), targets, weights, times)
        return Links.of(rows, self.num_nodes, directed=self.schema.directed, things=things)

    def _weights(self, part: _Part, table: EdgeTable, place: int) -> NDArray[np.float64]:
        if not len(part.people[0]):
            return np.empty(0)
        if part.weight is None:
            raise InputError(
                f"{part.where} has no column {table['weight']!r}, which the model reads as its "
                "weights. Add it, or give its new name with --weight."
            )
        key = f"the weights of edge table {place + 1}"
        return self._remembered(read_weights(part.weight, self.styles.get(key)), key)

    def _times(self, part: _Part, place: int) -> NDArray[np.float64]:
        if part.time is None or not len(part.people[0]):
            return np.full(len(part.people[0]), -np.inf)
        key = f"the times of edge table {place + 1}"
        times = read_times(part.time, self.styles.get(key))
        if self.time_kind not in (None, times.kind):
            advice = f"These are {times.kind}s, but the other tables' times are {self.time_kind}s."
            raise part.time.refusal(0, advice)
        self.time_kind = times.kind
        return self._remembered(times, key)

    def _remembered(self, measure: Measure, key: str) -> NDArray[np.float64]:
        if measure.style:
            self.styles.setdefault(key, measure.style)
        return measure.values

    def _things(self, parts: list[_Part]) -> tuple[NDArray[np.int32], pl.Series]:
        """Each row's place among the sorted ids of the things, or -1, and those ids."""
        columns = []
        for part in parts:
            assert part.things is not None
            columns.append(tidy(spelled(part.things)).rename(""))
            if empty := columns[-1].null_count():
                self.notes.add(
                    f"Column {part.things.name!r} of {part.where} is empty in {empty:,} of "
                    f"{len(part.things):,} rows, which link nobody."
                )
        cells = pl.concat(columns)
        ids = cells.drop_nulls().unique().sort().rename("id")
        places = cells.cast(pl.Enum(ids)).to_physical().cast(pl.Int32).fill_null(-1)
        return places.to_numpy(), ids


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

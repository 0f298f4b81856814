"""Edge tables to pairs of rows of the node table."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from .edge_columns import EdgeColumns, find_columns
from .ends import ExpectedEdges
from .measures import Column
from .notes import Notes
from .sources import describe, is_path, list_parts
from .tables import Chunk, Mask, read_rows
from .text import MARKED, PROSE

People = list[NDArray[np.int32]]  #: for each column of people, their rows in the node table
_NO_COLUMNS = EdgeColumns((), {}, {}, {})


class TableRows(NamedTuple):
    """The rows of one edge table whose people are all known."""

    source: Any
    where: str
    columns: EdgeColumns
    has_header: bool
    chunks: list[tuple[People, Chunk]]  #: each `Chunk` has only the columns other than the people's

    def people(self, count: int) -> People:
        """The node table's rows that the first `count` columns of people name."""
        ends = ([people[end] for people, _ in self.chunks] for end in range(count))
        return [np.concatenate([np.empty(0, np.int32), *parts]) for parts in ends]

    def column(self, name: str) -> Column:
        """One of the other columns."""
        parts = [chunk.table[name] for _, chunk in self.chunks] or [pl.Series(name, [], pl.String)]
        if len({part.dtype for part in parts}) > 1:
            parts = [part.cast(pl.String) for part in parts]
        starts = np.cumsum([0, *map(len, parts)])

        def place(row: int) -> str:
            number = starts.searchsorted(row, "right") - 1
            return self.chunks[number][1].place(row - starts[number])

        return Column(pl.concat(parts), place)


@dataclass
class LinkReader:
    """Reads edge tables. Edges to absent nodes are refused, or skipped."""

    expected: ExpectedEdges
    skip_absent: bool
    notes: Notes
    #: The source's and target's column of each table that has a header, or whose ends were named.
    used: list[tuple[str, ...]] = field(default_factory=list)
    headers: list[list[str]] = field(default_factory=list)  #: each table's columns
    _columns: EdgeColumns = _NO_COLUMNS  #: of the table that is being read
    _edges: int = 0
    _absent: int = 0
    _first_absent: str = ""

    def read(self, tables: Sequence[Any]) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
        """The sources and the targets of all the tables, a chunk at a time."""
        for table, where in _described(tables):
            for (sources, targets), _ in self._read_table(table, where):
                yield sources, targets
        self._report_absent()

    def read_each(self, tables: Sequence[Any]) -> Iterator[TableRows]:
        """Each table whole."""
        for table, where in _described(tables):
            chunks = [
                (people, replace(chunk, table=chunk.table[self._columns.others]))
                for people, chunk in self._read_table(table, where)
            ]
            has_header = all(chunk.has_header for _, chunk in chunks)
            yield TableRows(table, where, self._columns, has_header, chunks)
        self._report_absent()

    def _read_table(self, table: Any, where: str) -> Iterator[tuple[People, Chunk]]:
        """All parts of a table have the columns of the first that has rows."""
        self._columns, settled = _NO_COLUMNS, False
        for part in list_parts(table) if is_path(table) else [table]:
            chunks = read_rows(
                part, str(part) if is_path(part) else where, self.expected, self.notes
            )
            started = False
            for chunk in _one_ahead(chunks):
                if not started and chunk.is_text and chunk.starts(r"^\s*$").all():
                    chunk = chunk.without_blanks(chunk.starts(MARKED), self.notes)
                if not settled:
                    self._columns = find_columns(chunk, self.expected, self.notes)
                    self.headers.append(chunk.table.columns)
                if not started and chunk.table.is_empty():  # a header alone means no links
                    continue
                if not started:
                    self._start_part(chunk)
                started = settled = True
                yield self._read_chunk(chunk, self._columns)

    def _start_part(self, chunk: Chunk) -> None:
        columns = self._columns
        if not set(needed := [*columns.people, *columns.others]) <= set(chunk.table.columns):
            raise InputError(
                f"{chunk.where} lacks the columns {needed} of the parts before it. Give tables "
                "that differ each with its own --edges."
            )
        is_named = len(columns.people) == 2 and (chunk.has_header or self.expected.required)
        if is_named and columns.people not in self.used:
            self.used.append(columns.people)

    def _read_chunk(self, chunk: Chunk, columns: EdgeColumns) -> tuple[People, Chunk]:
        """The rows whose people are known."""
        names = columns.people
        people = [self.expected.index(chunk.table[name]) for name in names]
        if chunk.widths is None and min(rows.min(initial=0) for rows in people) >= 0:
            self._edges += len(chunk.table)
            return people, chunk
        known = np.minimum.reduce(people) >= 0
        # Cells that come and go after the ends do not move them.
        if columns.others or set(names) != set(chunk.table.columns[:2]):
            chunk.refuse_uneven(known & ~chunk.starts(PROSE))
            known &= ~chunk.uneven()
        self._count_absent(chunk.take(~known), names)
        self._edges += int(known.sum())
        return [rows[known] for rows in people], chunk.take(known)

    def _count_absent(self, chunk: Chunk, names: tuple[str, ...]) -> None:
        """Of rows that are no edge between known nodes, all but empty lines and comments."""
        if chunk.is_text:
            chunk = chunk.without_blanks(self._comments(chunk, names), self.notes)
            if chunk.widths is not None:
                chunk.refuse_uneven(chunk.widths <= max(map(chunk.table.columns.index, names)))
        if len(chunk.table) and not self._absent:
            name = next(n for n in names if self.expected.index(chunk.table[n][:1])[0] < 0)
            value = chunk.table[name][0]
            named = "no node" if value is None else f"{value!r}, which is not in the node table"
            self._first_absent = f"{chunk.place(0)} names {named}"
        self._absent += len(chunk.table)

    def _comments(self, chunk: Chunk, names: tuple[str, ...]) -> Mask:
        """Prose, and edges that a mark has put out of use. `#N/A,7` is an edge to no node."""
        marked = chunk.starts(MARKED)
        if not marked.any():
            return marked
        bare = chunk.table.with_columns(pl.first().str.strip_chars_start("#% "))
        known = np.minimum.reduce([self.expected.index(bare[name]) for name in names]) >= 0
        return chunk.starts(PROSE) | (marked & (chunk.uneven() | known))

    def _report_absent(self) -> None:
        if not self._absent:
            return
        found = (
            f"{self._absent:,} of {self._absent + self._edges:,} edges "
            f"{'has' if self._absent == 1 else 'have'} an end that is absent: {self._first_absent}."
        )
        has_ids = bool(self.expected.index.ids.name)
        if self.skip_absent and (has_ids or self._edges):
            self.notes.add(f"{found} Such edges are left out.", warn=True)
        elif has_ids:
            raise InputError(f"{found} Add the nodes, or leave such edges out with --absent skip.")
        else:
            raise InputError(
                f"{found} Without --id, a node's id is its row number from 0. Name the id column, "
                "add the nodes, or leave such edges out with --absent skip."
            )


def _described(tables: Sequence[Any]) -> Iterator[tuple[Any, str]]:
    """Each table, and what messages call it."""
    for number, table in enumerate(tables, 1):
        one_of_frames = len(tables) > 1 and not is_path(table)
        yield table, f"edge table {number}" if one_of_frames else describe(table, "edge")


def _one_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Read the next chunk while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk

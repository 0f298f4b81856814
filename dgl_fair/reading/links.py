"""Edge tables to pairs of rows of the node table."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from .ends import ExpectedEdges, find_ends
from .notes import Notes
from .sources import describe, is_path, list_parts
from .tables import Chunk, Mask, read_rows
from .text import MARKED, PROSE

Ends = tuple[NDArray[np.int32], NDArray[np.int32]]


@dataclass
class LinkReader:
    """Reads edge tables as one list of edges. Those to absent nodes are refused, or skipped."""

    expected: ExpectedEdges
    skip_absent: bool
    notes: Notes
    #: The source's and target's column of each table that has a header, or whose ends were named.
    used: list[tuple[str, str]] = field(default_factory=list)
    _ends: tuple[str, str] | None = None  #: those of the table that is being read
    _edges: int = 0
    _absent: int = 0
    _first_absent: str = ""

    def read(self, tables: Sequence[Any]) -> Iterator[Ends]:
        """The rows of the sources and of the targets, a chunk at a time."""
        for number, table in enumerate(tables, 1):
            self._ends = None
            for part in list_parts(table) if is_path(table) else [table]:
                one_of_frames = len(tables) > 1 and not is_path(part)
                where = f"edge table {number}" if one_of_frames else describe(part, "edge")
                yield from self._read_part(part, where)
        if self._absent:
            self._report_absent()

    def _read_part(self, part: Any, where: str) -> Iterator[Ends]:
        names = None
        for chunk in _one_ahead(read_rows(part, where, self.expected, self.notes)):
            if names is None:
                if chunk.is_text and chunk.starts(r"^\s*$").all():
                    chunk = chunk.without_blanks(chunk.starts(MARKED), self.notes)
                # A header alone means no links, but one word is no header.
                if chunk.table.is_empty() and chunk.table.width != 1:
                    continue
                names = self._find_ends(chunk)
            yield self._read_chunk(chunk, names)

    def _find_ends(self, chunk: Chunk) -> tuple[str, str]:
        """The ends in a part that starts with `chunk`. All parts of a table have the same."""
        if self._ends is None:
            self._ends = find_ends(chunk, self.expected, self.notes)
            if (chunk.has_header or self.expected.required) and self._ends not in self.used:
                self.used.append(self._ends)
        elif not set(self._ends) <= set(chunk.table.columns):
            raise InputError(
                f"{chunk.where} lacks the columns {[*self._ends]} of the parts before it. Give "
                "tables that differ each with its own --edges."
            )
        return self._ends

    def _read_chunk(self, chunk: Chunk, names: tuple[str, str]) -> Ends:
        sources, targets = (self.expected.index(chunk.table[name]) for name in names)
        if chunk.widths is None and min(sources.min(initial=0), targets.min(initial=0)) >= 0:
            self._edges += len(sources)
            return sources, targets
        known = (sources >= 0) & (targets >= 0)
        # Cells that come and go after the ends do not move them.
        if set(names) != set(chunk.table.columns[:2]):
            chunk.refuse_uneven(known & ~chunk.starts(PROSE))
            known &= ~chunk.uneven()
        self._count_absent(chunk.take(~known), names)
        self._edges += int(known.sum())
        return sources[known], targets[known]

    def _count_absent(self, chunk: Chunk, names: tuple[str, str]) -> None:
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

    def _comments(self, chunk: Chunk, names: tuple[str, str]) -> Mask:
        """Prose, and edges that a mark has put out of use. `#N/A,7` is an edge to no node."""
        marked = chunk.starts(MARKED)
        if not marked.any():
            return marked
        bare = chunk.table.with_columns(pl.first().str.strip_chars_start("#% "))
        sources, targets = (self.expected.index(bare[name]) for name in names)
        return chunk.starts(PROSE) | (marked & (chunk.uneven() | ((sources >= 0) & (targets >= 0))))

    def _report_absent(self) -> None:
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


def _one_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Read the next chunk while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk

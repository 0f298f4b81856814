"""From files or a frame to chunks of named columns. Each line is read, reported or refused."""

import csv
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.schema import MAX_COLUMNS
from .layout import Expected, Layout, counts_from_zero, find_layout, is_marked, is_unnamed
from .notes import Notes
from .sources import as_polars, describe, is_path, list_parts
from .text import FORMATS, HEAD_LINES, MARKED, PROSE, Line, Rows, TextFile

__all__ = ["Chunk", "Expected", "explained", "read_chunks", "read_rows"]

Mask = NDArray[np.bool_]
_PARQUET_CELLS = 1 << 24  # of a chunk
_OTHER_FORMATS = {
    ".graphml": "GraphML",
    ".gexf": "GEXF",
    ".gml": "GML",
    ".json": "JSON",
    ".jsonl": "JSON",
    ".npy": "a NumPy array",
    ".npz": "a NumPy archive",
    ".xls": "an old Excel file",
    ".zip": "a zip archive",
}


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one file or frame, with any empty lines and comments among them."""

    table: pl.DataFrame
    where: str
    numbers: NDArray[np.int64]  #: each row's line in a text file or sheet, or else its row from 1
    has_header: bool
    is_text: bool = False
    widths: NDArray[np.int64] | None = None  #: the cells that each line had, unless all are even
    split_at_blanks: bool = False

    def place(self, row: int) -> str:
        """Where a row is, as in `line 12 of links.csv`."""
        return f"{'line' if self.is_text else 'row'} {self.numbers[row]:,} of {self.where}"

    def take(self, wanted: Mask) -> "Chunk":
        """The rows that are `wanted`."""
        widths = None if self.widths is None else self.widths[wanted]
        table = self.table.filter(wanted)
        return replace(self, table=table, numbers=self.numbers[wanted], widths=widths)

    def starts(self, pattern: str) -> Mask:
        """Which rows' first cell matches `pattern`."""
        first = self.table.to_series().cast(pl.String).fill_null("")
        return first.str.contains(pattern).to_numpy()

    def uneven(self) -> Mask:
        """Which lines had more or fewer cells than the table has columns."""
        if self.widths is None:
            return np.zeros(len(self.table), np.bool_)
        return self.widths != self.table.width

    def without_blanks(self, comments: Mask, notes: Notes) -> "Chunk":
        """The chunk less its empty rows and `comments`, which are reported."""
        empty = self.starts(r"^\s*$")
        if empty.any():
            blank = pl.all().cast(pl.String).fill_null("").str.strip_chars() == ""
            empty = self.table.select(pl.all_horizontal(blank)).to_series().to_numpy()
        if comments.any():
            row = int(comments.argmax())
            text = " ".join(str(cell) for cell in self.table.row(row) if cell is not None)
            first = _quoted(self.numbers[row], text)
            notes.skip(self.where, "comment line", int(comments.sum()), first, warn=True)
        if empty.any():
            first = f"line {self.numbers[empty.argmax()]:,}"
            notes.skip(self.where, "empty line", int(empty.sum()), first, warn=False)
        return self.take(~(empty | comments)) if (empty | comments).any() else self

    def refuse_uneven(self, rows: Mask) -> None:
        """Raise an error if one of `rows` had another number of cells, and so may be shifted."""
        if self.widths is not None and (wrong := rows & self.uneven()).any():
            row, width = int(wrong.argmax()), self.table.width
            raise InputError(
                f"Line {self.numbers[row]:,} of {self.where} has "
                + (
                    f"more cells than the table's {width}. Put quotes around cells that hold the "
                    "separator, and give every column a name."
                    if self.widths[row] > width
                    else f"only {self.widths[row]} of the table's {width} cells. Complete the line "
                    "with the separator that the others use, or remove it."
                )
            )


def read_chunks(
    source: Any, expected: Expected, notes: Notes | None = None
) -> Iterator[pl.DataFrame]:
    """A table whose rows are all as wide as its header, as frames with the same columns.

    Args:
        source: A frame, a file, a folder of parts, or a pattern such as `parts/*.parquet`.
        expected: What is known of the table.
        notes: Where skipped lines are reported. Without it, they are raised as warnings.
    """
    own, columns = notes or Notes(), list[str]()
    parts: dict[Any, dict[str, str | None]]
    parts = list_parts(source) if is_path(source) else {None: {}}
    for part, from_folders in parts.items():
        in_file = replace(expected, names=[n for n in expected.names if n not in from_folders])
        one = part or source
        for chunk in read_rows(one, describe(one, expected.what), in_file, own):
            table = _even_rows(chunk, own).table if chunk.is_text else chunk.table
            table = table.with_columns(
                pl.lit(value, pl.String).alias(name)
                for name, value in from_folders.items()
                if name not in table.columns
            )
            table = _respelled(table, expected)
            columns = columns or table.columns
            if odd := set(columns) ^ set(table.columns):
                raise InputError(f"{part} differs from the parts before it in {sorted(odd)}.")
            yield table if table.columns == columns else pl.DataFrame([table[n] for n in columns])
    if notes is None:
        own.finish()


def read_rows(source: Any, where: str, expected: Expected, notes: Notes) -> Iterator[Chunk]:
    """One frame or file as it is, in at least one chunk. Lines above the table go to `notes`."""
    with explained(where):
        if not is_path(source):
            yield _typed(as_polars(source, expected.what), where, 0)
            return
        path = Path(source)
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix in _OTHER_FORMATS:
            raise InputError(f"{path} is {_OTHER_FORMATS[suffix]}. {FORMATS}")
        if suffix in (".parquet", ".pq"):
            yield from _parquet(path)
            return
        blanks = expected.cells_have_blanks
        file = _Sheet(path) if suffix == ".xlsx" else TextFile(path, cells_have_blanks=blanks)
        layout = find_layout(file.head, expected)
        _check(layout, file.head, where, expected)
        for line in layout.skipped:
            kind = "comment line" if is_marked(line) else "title line"
            notes.skip(where, kind, 1, _quoted(line.number, line.text), warn=not is_marked(line))
        for rows in file.rows(layout.start, layout.names, whole_numbers=expected.whole_numbers):
            yield Chunk(
                rows.table,
                where,
                rows.numbers,
                layout.has_header,
                is_text=True,
                widths=rows.widths,
                split_at_blanks=isinstance(file, TextFile) and file.separator == " ",
            )


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn a library's error about the file `where` into an `InputError`."""
    from fastexcel import FastExcelError

    damaged = EOFError, zlib.error, csv.Error, clevercsv.Error, FastExcelError
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, pl.exceptions.PolarsError, *damaged) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot read {where}: {cause}") from error


class _Sheet:
    """The first sheet of an xlsx file, as text, read like a `TextFile`."""

    def __init__(self, path: Path) -> None:
        self._cells = pl.read_excel(
            path, has_header=False, infer_schema_length=0, drop_empty_rows=False
        )
        rows = [[(cell or "").strip() for cell in row] for row in self._cells[:HEAD_LINES].rows()]
        self.head = [Line(n, " ".join(cells).strip(), cells) for n, cells in enumerate(rows, 1)]

    def rows(self, start: int, names: list[str], *, whole_numbers: bool) -> Iterable[Rows]:
        table = self._cells[start - 1 :, : len(names)]
        table.columns = names[: table.width]
        return [Rows(table, np.arange(start, start + len(table)))]


def _check(layout: Layout, head: list[Line], where: str, expected: Expected) -> None:
    if not layout.names:
        no_links = " For a graph without links, give a file with only the header source,target."
        raise InputError(
            f"{where} is empty{' but for comments' * bool(layout.skipped)}."
            + no_links * (expected.what == "edge")
        )
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(
            f"{where} has {len(layout.names):,} columns; the limit is {MAX_COLUMNS:,}. A table "
            f"has one row for each {expected.what}."
        )
    if not layout.has_header:
        expected.check([line for line in head[layout.start - 1 :] if any(line.cells)], where)


def _parquet(path: Path) -> Iterator[Chunk]:
    path.stat()  # Polars' own message for a missing file is long
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    size = _PARQUET_CELLS // max(len(scan.collect_schema()), 1)
    for start in range(0, max(scan.select(pl.len()).collect().item(), 1), size):
        yield _typed(scan.slice(start, size).collect(), str(path), start)


def _typed(table: pl.DataFrame, where: str, start: int) -> Chunk:
    """The names that pandas and Polars make up for a frame's columns are no header."""
    names = [name for name in table.columns if not is_unnamed(name)]
    made_up = counts_from_zero(names) or all(re.fullmatch(r"column_\d+", name) for name in names)
    return Chunk(table, where, np.arange(start + 1, start + 1 + len(table)), not made_up)


def _even_rows(chunk: Chunk, notes: Notes) -> Chunk:
    """A line of the table's width is a row even if it starts with a mark, as `#12` or `#N/A` does.

    The exception is a start like `# some words`, unless most rows start so.
    """
    if chunk.widths is None and not chunk.starts(rf"{MARKED}|^\s*$").any():
        return chunk
    uneven, prose = chunk.uneven(), chunk.starts(PROSE)
    if not chunk.split_at_blanks:  # a mark that is a whole cell, such as the unit %, is a value
        prose = prose & ~chunk.starts(r"^\s*[#%]+\s*$")
    comments = chunk.starts(MARKED) & uneven
    if (prose & ~uneven).sum() <= (~prose & ~uneven).sum():
        comments |= prose
    chunk = chunk.without_blanks(comments, notes)
    chunk.refuse_uneven(chunk.uneven())
    return chunk


def _respelled(table: pl.DataFrame, expected: Expected) -> pl.DataFrame:
    known = {*expected.names, *expected.spellings}
    lacking = {name.casefold(): name for name in known - set(table.columns)}
    others = [name for name in table.columns if name not in known]
    return table.rename({n: lacking.pop(n.casefold()) for n in others if n.casefold() in lacking})


def _quoted(number: int, text: str) -> str:
    return f"line {number:,}, {text[:40] + '…' * (len(text) > 40)!r}"

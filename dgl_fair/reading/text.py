"""Delimited text to cells, a block at a time, with each row's line number.

chardet finds the encoding and CleverCSV the separator. Python's `csv` defines how a block is split,
and keeps count of each line's cells. A block in which every line has the table's width is split
many times faster by Arrow or, if it is all whole numbers, by Polars.
"""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import numpy as np
import polars as pl
import pyarrow
import pyarrow.csv
from clevercsv import Detector
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.schema import MAX_LINE

FORMATS = "dgl-fair reads tables: delimited text such as CSV (gzipped or not), Parquet and xlsx."
_SEPARATORS = [",", ";", "\t", "|"]
#: How a comment or a Markdown fence starts. So may an id, or a cell such as `#N/A`.
MARKED = r"^\s*([#%]|```)"
#: How a line starts that is a comment, unless ids show otherwise: the mark stands apart.
PROSE = r"^\s*([#%]+(\s|$)|```)"
HEAD_LINES = 50  #: lines that tell where a table starts, not counting leading comments
_BLOCK = 1 << 23  # characters: few enough that the allocator uses a block's pages again
_SNIFFED = 1 << 25  # bytes from which the encoding is told
_LONGEST_CELL_OF_LINES = 1 << 16
#: How text starts that is no table, whatever its file is called.
_OTHER_FORMATS = {
    "XML, such as GraphML or GEXF": r"\s*<(\?xml|graphml|gexf)",
    "JSON": r'\s*(\[\s*[\[{]|\{\s*")',
}


class Line(NamedTuple):
    """One of a file's first lines."""

    number: int  #: from 1
    text: str
    cells: list[str]


class Rows(NamedTuple):
    """Consecutive rows of a file, cut or padded to the table's width. Empty cells are null."""

    table: pl.DataFrame
    numbers: NDArray[np.int64]  #: each row's line
    widths: NDArray[np.int64] | None = None  #: the cells that each line had, unless all are even


class TextFile:
    """A file of delimited text. `head` is its first lines, and `rows` reads it once."""

    def __init__(self, path: Path, *, cells_have_blanks: bool) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        self._path, self._blocks = path, _blocks(path)
        self._first_block = next(self._blocks, "")
        lines = _first_lines(self._first_block)
        if any(len(line) > MAX_LINE for line in lines):
            raise _too_long(path)
        for name, opening in _OTHER_FORMATS.items():
            if re.match(opening, self._first_block):
                raise InputError(f"{path} is {name}. {FORMATS}")
        self.separator = _separator(lines, cells_have_blanks)
        self.head = [
            Line(number, line, [cell.strip() for cell in next(self._reader([self._even(line)]))])
            for number, line in enumerate(lines, 1)
        ]

    def rows(self, start: int, names: list[str], *, whole_numbers: bool) -> Iterator[Rows]:
        """The rows from line `start` on, as text or, with `whole_numbers`, Int64 where possible."""
        body = "".join(self._first_block.split("\n", start - 1)[start - 1 :])
        for block in map(self._even, chain([body], self._blocks)):
            table = self._split_whole_numbers(block, names) if whole_numbers else None
            table = self._split_evenly(block, names) if table is None else table
            if table is not None:
                yield Rows(table, np.arange(start, start + len(table)))
                start += len(table)
            else:
                yield self._split_line_by_line(block, names, start)
                start += block.count("\n")

    def _even(self, text: str) -> str:
        """Where blanks are the separator, columns may be lined up with any number of them."""
        if self.separator != " " or not (
            text.startswith(" ")
            or text.endswith(" ")
            or any(blanks in text for blanks in ("  ", "\t", "\n ", " \n"))
        ):
            return text
        return (
            re.sub(r"[ \t]{2,}|\t", " ", text).replace("\n ", "\n").replace(" \n", "\n").strip(" ")
        )

    def _reader(self, lines: Any, *, strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _split_whole_numbers(self, block: str, names: list[str]) -> pl.DataFrame | None:
        """The block's cells, or `None` unless each line has a whole number for each name."""
        if not re.match(r"[-0-9,;\t| ]+(\n|$)", block):  # so most other tables fail at no cost
            return None
        schema = dict.fromkeys(names, pl.Int64)
        try:
            raw = block.encode()
            table = pl.read_csv(raw, has_header=False, separator=self.separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        return None if any(cells.has_nulls() for cells in table) else table

    def _split_evenly(self, block: str, names: list[str]) -> pl.DataFrame | None:
        """The block's cells, or `None` unless each line is one row with a cell for each name."""
        quoted = '"' in block
        if quoted and f'{self.separator} "' in block:  # Arrow would keep these quotes
            return None
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=quoted, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pyarrow.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pyarrow.ArrowInvalid:
            return None
        if quoted and len(table) != block.count("\n") + (not block.endswith("\n")):
            return None
        return pl.DataFrame(table)

    def _split_line_by_line(self, block: str, names: list[str], start: int) -> Rows:
        lines = list(io.StringIO(block))
        reader, rows, numbers, done = self._reader(lines), [], [], 0
        try:
            for cells in reader:
                if reader.line_num > done + 1:  # a cell of several lines, or a stray quote
                    next(self._reader(lines[done : reader.line_num], strict=True))
                while len(cells) > len(names) and not cells[-1].strip():
                    cells.pop()
                rows.append(cells)
                numbers.append(start + done)
                done = reader.line_num
        except csv.Error as error:
            raise InputError(
                f'Line {start + done:,} of {self._path} opens a quote (") that is not closed. '
                "Close it, or put the cell in quotes and double the quote inside."
            ) from error
        lists = pl.Series(pyarrow.array(rows, pyarrow.list_(pyarrow.string())))
        columns = {name: lists.list.get(at, null_on_oob=True) for at, name in enumerate(names)}
        table = pl.DataFrame(columns).select(pl.all().replace("", None))
        return Rows(
            table, np.array(numbers, np.int64), lists.list.len().to_numpy().astype(np.int64)
        )


def likely_rows(lines: list[str]) -> list[int]:
    """The places of those of a file's first lines that are neither empty nor likely comments.

    Where the last of them starts with a mark, ids may start so, and such lines count.
    """
    places = [n for n, line in enumerate(lines) if line.strip() and not re.match(PROSE, line)]
    if places and re.match(MARKED, lines[places[-1]]):
        return places
    return [place for place in places if not re.match(MARKED, lines[place])]


def _first_lines(block: str) -> list[str]:
    most, lines, unmarked = 20 * HEAD_LINES, list[str](), 0
    for line in block.split("\n", most)[:most]:
        lines.append(line)
        unmarked += not re.match(MARKED, line)
        if unmarked == HEAD_LINES:
            break
    return lines


def _separator(lines: list[str], cells_have_blanks: bool) -> str:
    sample = [lines[place].strip(" ") for place in likely_rows(lines)] or lines
    text = "\n".join(sample[-20:])
    blank = [] if cells_have_blanks and '"' not in text else [" "]
    dialect = Detector().detect(text, delimiters=_SEPARATORS + blank)
    return (dialect and dialect.delimiter) or ","


def _blocks(path: Path) -> Iterator[str]:
    """Decoded text with `\\n` for every kind of line end, cut between rows."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        encoding = chardet.detect(file.read(_SNIFFED), max_bytes=_SNIFFED)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not text. {FORMATS}")
    with opener(path, "rt", encoding=encoding.replace("ascii", "utf-8")) as file:
        while block := file.read(_BLOCK):
            tail = file.readline(MAX_LINE + 1)
            if len(tail) > MAX_LINE:
                raise _too_long(path)
            quotes = block.count('"') if '"' in block else 0
            while (quotes + tail.count('"')) % 2 and len(tail) < _LONGEST_CELL_OF_LINES:
                if not (line := file.readline(MAX_LINE)):
                    break
                tail += line
            yield block + tail


def _too_long(path: Path) -> InputError:
    return InputError(
        f"{path} has a line of more than {MAX_LINE:,} characters. A table has one line for each "
        "node or edge."
    )

"""Delimited text, a block at a time: where its table starts, and its rows."""

import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import chardet
import polars as pl
from clevercsv import Detector, reader

from ..errors import InputError
from ..graph.schema import MAX_COLUMNS, MAX_LINE

HEAD_LINES = 50
_BLOCK = 1 << 23  # characters: few enough that the allocator uses a block's pages again
_SNIFFED = 1 << 25  # bytes from which the encoding is told


class TextFile:
    """`first` is the first block's rows as text, any header included, and `rest` the others."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path, self._blocks = path, _blocks(path)
        block = next(self._blocks, "")
        self._end = "\n" if "\n" in block[:MAX_LINE] else "\r"
        lines = block.split(self._end, HEAD_LINES)[:HEAD_LINES]
        if max(map(len, lines)) > MAX_LINE:
            raise _too_long(path)
        sample = [line.strip(" \r") for line in lines if line.strip() and not line.startswith("#")]
        dialect = Detector().detect("\n".join(sample[-20:]), delimiters=list(",;\t| "))
        self._separator = separator = (dialect and dialect.delimiter) or ","
        lines = [" ".join(line.split()) if separator == " " else line.strip("\r") for line in lines]
        head = [next(reader([line], delimiter=separator, quotechar='"'), []) for line in lines]
        start = first_row(head, names)
        self._width, self._rows = len(head[start]) if start < len(head) else 0, 0
        if self._width > MAX_COLUMNS:
            raise InputError(f"{path} has {self._width:,} columns; the limit is {MAX_COLUMNS:,}.")
        self.first = self._as_text(self._bytes(block), start) if self._width else pl.DataFrame()
        self.whole = len(block) < _BLOCK // 4

    def rest(self, types: Sequence[Any]) -> Iterator[pl.DataFrame]:
        """Blocks in these column types, which is several times faster, or else as text."""
        for block in map(self._bytes, self._blocks):
            try:
                rows = self._parse(block, types)
                self._rows += len(rows)
            except pl.exceptions.PolarsError:
                yield self._as_text(block)
            else:
                yield without_empty_rows(rows, first_block=False)

    def _bytes(self, block: str) -> bytes:
        raw = block.encode()
        lined_up = self._separator == " " and (
            raw.startswith(b" ") or any(blanks in raw for blanks in (b"  ", b"\t", b"\n "))
        )
        return re.sub(rb"(?m)^ ", b"", re.sub(rb"[ \t]+", b" ", raw)) if lined_up else raw

    def _parse(self, raw: bytes, types: Sequence[Any], **options: Any) -> pl.DataFrame:
        schema = {f"column {place + 1}": kind for place, kind in enumerate(types)}
        return pl.read_csv(
            raw, has_header=False, separator=self._separator, eol_char=self._end, schema=schema,
            **options,
        )  # fmt: skip

    def _as_text(self, raw: bytes, skip: int = 0) -> pl.DataFrame:
        """Read with one spare column, which only a row with too many cells fills."""
        rows = self._parse(
            raw, [pl.String] * (self._width + 1), skip_lines=skip, missing_columns="insert",
            extra_columns="ignore", truncate_ragged_lines=True,
        )  # fmt: skip
        spare, comment = rows[:, -1].str.strip_chars() != "", rows[:, 0].str.starts_with("#")
        if len(long := (spare & ~comment.fill_null(False)).arg_true()):
            raise InputError(
                f"Line {self._rows + skip + long[0] + 1:,} of {self.path} has more cells than the "
                "first. Put quotes around cells that hold the separator."
            )
        first_block, self._rows = self._rows == 0, self._rows + skip + len(rows)
        return without_empty_rows(rows[:, :-1], first_block=first_block)


def _blocks(path: Path) -> Iterator[str]:
    """Decoded text, cut between rows."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        encoding = chardet.detect(file.read(_SNIFFED), max_bytes=_SNIFFED)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not text. Save it as CSV, TSV, Parquet or xlsx.")
    with opener(path, "rt", encoding=encoding.replace("ascii", "utf-8"), newline="") as file:
        while block := file.read(_BLOCK):
            tail = file.readline(MAX_LINE + 1)
            if len(tail) > MAX_LINE:
                raise _too_long(path)
            quotes = block.count('"') if '"' in block else 0
            while (quotes + tail.count('"')) % 2 and len(tail) < 1 << 16:  # a cell of many lines
                if not (line := file.readline(MAX_LINE)):
                    break
                tail += line
            yield block + tail


def _too_long(path: Path) -> InputError:
    return InputError(f"{path} has a line of more than {MAX_LINE:,} characters.")


def first_row(head: list[list[str]], names: Sequence[str]) -> int:
    """Where the table starts, below any title and comments. Its header would have `names`."""
    filled = [{cell.strip() for cell in row} - {""} for row in head]
    for place, cells in enumerate(filled):
        if names and cells >= set(names):
            return place
    rows = [place for place, row in enumerate(head) if filled[place] and not row[0].startswith("#")]
    width = Counter(len(head[place]) for place in rows[::-1]).most_common(1)[0][0] if rows else 0
    for place in rows:
        if len(head[place]) >= width and sum(bool(cell) for cell in head[place]) >= min(width, 2):
            return place
    return rows[0] if rows else len(head)


def without_empty_rows(rows: pl.DataFrame, *, first_block: bool) -> pl.DataFrame:
    """Also without comment lines, which begin with `# ` as a header may, and code fences."""
    if rows.dtypes[0] != pl.String and not rows[:, 0].has_nulls():
        return rows
    first = pl.first().cast(pl.String).fill_null("").str.strip_chars()
    comment = first.str.contains("^# |^```$") & (pl.int_range(pl.len()) >= int(first_block))
    if not rows.select((first == "") | comment).to_series().any():
        return rows
    empty = pl.all_horizontal(pl.all().cast(pl.String).fill_null("").str.strip_chars() == "")
    return rows.filter(~(empty | comment))

"""From a file or a frame to named columns. A text file's cells stay text."""

import gzip
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet
import polars as pl
from clevercsv import Detector, reader

from ..errors import InputError
from .schema import MAX_COLUMNS

MAX_LINE = 1 << 20
_HEAD_LINES = 50


def describe(source: Any, what: str) -> str:
    return str(source) if isinstance(source, str | Path) else f"the {what} table"


def read_rows(source: Any, what: str, names: Sequence[str] = ()) -> tuple[pl.DataFrame, bool]:
    """The table, and whether its columns are named. If not, any header is its first row.

    `names` are columns that the header is known to have, which tells it from a title.
    """
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect(), True
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        named = any(name is not None for name in source.index.names)
        with _explained(f"the {what} table"):
            return pl.from_pandas(source.rename(columns=str), include_index=named), True
    if not isinstance(source, str | Path):
        raise InputError(
            f"The {what} table must be a path or a frame, not {type(source).__name__}."
        )
    path = Path(source).expanduser()
    with _explained(str(path)):
        if path.suffix.lower() in (".parquet", ".pq"):
            return pl.read_parquet(path, glob=False), True
        if path.suffix.lower() == ".xlsx":
            sheet = pl.read_excel(path, has_header=False, infer_schema_length=0)
            head = [[cell or "" for cell in row] for row in sheet.head(_HEAD_LINES).rows()]
            return _without_empty_rows(sheet[_first_row(head, names) :]), False
        return _read_text(path, names), False


def with_header(rows: pl.DataFrame, where: str) -> pl.DataFrame:
    """Take the first row for the names. Columns without one, such as pandas' index, get `""`."""
    if rows.is_empty():
        raise InputError(f"{where} is empty.")
    names = [(cell or "").strip() for cell in rows.row(0)]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{where} has more than one column named {repeated[0]!r}. Rename one.")
    names = [name or f"Unnamed: {place}" for place, name in enumerate(names)]
    return rows[1:].rename(dict(zip(rows.columns, names, strict=True)))


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?", name) is not None


@contextmanager
def _explained(where: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        zlib.error,
        ValueError,
        TypeError,
        pl.exceptions.PolarsError,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().splitlines()[0]
        raise InputError(f"Cannot read {where}: {cause}") from error


def _read_text(path: Path, names: Sequence[str]) -> pl.DataFrame:
    raw = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    encoding = chardet.detect(raw, max_bytes=len(raw) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not text. Save it as CSV, TSV, Parquet or xlsx.")
    raw = raw.decode(encoding).encode()
    end = "\n" if b"\n" in raw[:MAX_LINE] else "\r"
    lines = raw[: 4 * MAX_LINE].decode(errors="ignore").split(end, _HEAD_LINES)[:_HEAD_LINES]
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"{path} has a line of more than {MAX_LINE:,} characters.")
    sample = [line.strip(" \r") for line in lines if line.strip() and not line.startswith("#")]
    dialect = Detector().detect("\n".join(sample[-20:]), delimiters=list(",;\t| "))
    separator = (dialect and dialect.delimiter) or ","
    if separator == " ":  # columns may be lined up with runs of blanks
        lines = [" ".join(line.split()) for line in lines]
        if any(blanks in raw for blanks in (b"  ", b"\t", b"\n ")) or raw.startswith(b" "):
            raw = re.sub(rb"(?m)^[ \t]+", b"", re.sub(rb"[ \t]+", b" ", raw))
    head = [
        next(reader([line.strip("\r")], delimiter=separator, quotechar='"'), []) for line in lines
    ]
    first = _first_row(head, names)
    width = max((len(row) for row in head[first : first + 1]), default=0)
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if not any(any(row) for row in head[first:]):
        return pl.DataFrame()
    rows = pl.read_csv(
        raw, has_header=False, separator=separator, eol_char=end, skip_lines=first,
        schema={f"column {place + 1}": pl.String for place in range(width + 1)},
        missing_columns="insert",
    )  # fmt: skip
    return _without_empty_rows(_without_overflow(rows, path))


def _first_row(head: list[list[str]], names: Sequence[str]) -> int:
    """Where the table starts, below any title and comments."""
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


def _without_overflow(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Drop the spare last column, which only a row with too many cells fills."""
    spare, comment = rows[:, -1].str.strip_chars() != "", rows[:, 0].str.starts_with("#")
    if len(long := (spare & ~comment.fill_null(False)).arg_true()):
        raise InputError(
            f"Line {long[0] + 1:,} of the table in {path} has more cells than the first. "
            "Put quotes around cells that hold the separator."
        )
    return rows[:, :-1]


def _without_empty_rows(rows: pl.DataFrame) -> pl.DataFrame:
    first = pl.first().fill_null("").str.strip_chars()
    rest = pl.all_horizontal(
        True, pl.exclude(rows.columns[0]).fill_null("").str.strip_chars() == ""
    )
    comment = first.str.starts_with("# ") & (pl.int_range(pl.len()) > 0)
    doubtful = rows.select((first == "") | comment).to_series().any()
    return rows.filter(~(((first == "") & rest) | comment)) if doubtful else rows

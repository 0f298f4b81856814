"""From files or a frame to chunks of named columns."""

import glob
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import clevercsv
import polars as pl

from ..errors import InputError
from .cells import plain_numbers
from .text import HEAD_LINES, TextFile, first_row, without_empty_rows

_CELLS = 1 << 24  # of a chunk of Parquet


class Expected(NamedTuple):
    """What the caller knows about a table before reading it."""

    what: str  #: "node" or "edge"
    names: Sequence[str] = ()  #: columns that the header has, which tells it from a title
    is_header: Callable[[pl.DataFrame], bool] = lambda first_row: True
    #: The type that a column of a large text file may be read as, instead of as text.
    number_type: Callable[[str], Any] = lambda name: None
    spellings: Sequence[str] = ()  #: names that a column takes if only its letter case differs


def describe(source: Any, what: str) -> str:
    return str(source) if isinstance(source, str | Path) else f"the {what} table"


def read_chunks(source: Any, expected: Expected) -> Iterator[pl.DataFrame]:
    """A frame, a file, or the files that match a pattern such as `parts/*.parquet`."""
    if not isinstance(source, str | Path):
        with explained(describe(source, expected.what)):
            yield _respelled(_frame(source, expected.what), expected)
        return
    path, columns = Path(source).expanduser(), None
    for part in [path] if path.exists() else sorted(map(Path, glob.glob(str(path)))) or [path]:
        with explained(str(part)):
            for chunk in _file(part, expected):
                columns = columns or chunk.columns
                if odd := set(columns) ^ set(chunk.columns):
                    raise InputError(f"{part} differs from the parts before it in {sorted(odd)}.")
                yield chunk.select(*map(pl.nth, map(chunk.columns.index, columns)))


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?", name) is not None


def _frame(source: Any, what: str) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        named = any(name is not None for name in source.index.names)
        return pl.from_pandas(source.rename(columns=str), include_index=named)
    raise InputError(f"The {what} table must be a path or a frame, not {type(source).__name__}.")


def _file(path: Path, expected: Expected) -> Iterator[pl.DataFrame]:
    if path.suffix.lower() in (".parquet", ".pq"):
        path.stat()  # Polars' own message for a missing file is long
        scan = pl.scan_parquet(path, glob=False)
        size = _CELLS // max(len(scan.collect_schema()), 1)
        for start in range(0, max(scan.select(pl.len()).collect().item(), 1), size):
            yield _respelled(scan.slice(start, size).collect(), expected)
    elif path.suffix.lower() == ".xlsx":
        sheet = pl.read_excel(path, has_header=False, infer_schema_length=0)
        head = [[cell or "" for cell in row] for row in sheet.head(HEAD_LINES).rows()]
        rows = without_empty_rows(sheet[first_row(head, expected.names) :], first_block=True)
        yield _named(rows, path, expected)
    else:
        text = TextFile(path, expected.names)
        first = _named(text.first, path, expected)
        if not text.whole:
            first = _narrowed(first, [expected.number_type(name) for name in first.columns])
        yield first
        for chunk in text.rest(first.dtypes):
            chunk.columns = first.columns
            yield _narrowed(chunk, first.dtypes)


def _narrowed(chunk: pl.DataFrame, types: Sequence[Any]) -> pl.DataFrame:
    """Each text column as its type of number, where that changes no cell's meaning."""
    columns = []
    for cells, kind in zip(chunk, types, strict=True):
        numbers = None if kind in (None, pl.String) else plain_numbers(cells, kind)
        columns.append(cells if numbers is None else numbers)
    return pl.DataFrame(columns)


def _named(rows: pl.DataFrame, path: Path, expected: Expected) -> pl.DataFrame:
    """Take a header's names. A column without one, such as pandas' index, is named as by pandas."""
    if rows.is_empty() or not expected.is_header(rows[:1]):
        return rows
    names = [(cell or "").strip() for cell in rows.row(0)]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]!r}. Rename one.")
    rows = rows[1:]
    rows.columns = [name or f"Unnamed: {place}" for place, name in enumerate(names)]
    return _respelled(rows, expected)


def _respelled(table: pl.DataFrame, expected: Expected) -> pl.DataFrame:
    have = table.columns
    lacking = {name.casefold(): name for name in set(expected.spellings) - set(have)}
    others = [
        name for name in have if name.casefold() in lacking and name not in expected.spellings
    ]
    return table.rename({name: lacking[name.casefold()] for name in others})


@contextmanager
def explained(where: str) -> Iterator[None]:
    from fastexcel import FastExcelError

    damaged = EOFError, zlib.error, clevercsv.Error, FastExcelError, pl.exceptions.PolarsError
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, *damaged) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot read {where}: {cause}") from error

"""What a table can be given as: a frame, a file, a folder of parts or a pattern of them."""

import glob
import os
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ..errors import InputError
from .layout import distinct

#: The column in which a pandas frame's unnamed index is kept.
INDEX = "__index_level_0__"


def is_path(source: Any) -> bool:
    """Whether a table is given as a file, folder or pattern, and not as a frame."""
    return isinstance(source, str | os.PathLike)


def describe(source: Any, what: str) -> str:
    """What messages call a table: its path, or else `the {what} table`."""
    return str(source) if is_path(source) else f"the {what} table"


def list_parts(source: str | os.PathLike[str]) -> dict[Path, dict[str, str | None]]:
    """A table's files in order, each with the columns that Hive's `name=value` folders give it."""
    path = Path(source).expanduser()
    matches = [path] if path.exists() else [*map(Path, glob.glob(str(path), recursive=True))]
    if path.is_file() or not matches or (path.exists() and not path.is_dir()):
        return {path: {}}
    if (path / "_delta_log").exists():
        raise InputError(
            f"{path} is a Delta table, whose folder also holds deleted rows. Export it as Parquet."
        )
    root = next(folder for folder in (path, *path.parents) if folder.exists())
    files = {file for match in matches for file in (match, *match.rglob("*")) if file.is_file()}
    parts = {}
    for file in sorted(files, key=_in_natural_order):
        steps = file.relative_to(root).parts
        # Spark leaves _SUCCESS, checksums and empty parts beside the data.
        if file.stat().st_size and not any(re.match(r"[._][^=]*$", step) for step in steps):
            pairs = (unquote(step).split("=", 1) for step in steps[:-1] if "=" in step)
            parts[file] = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs}
    if not parts:
        raise InputError(f"{path} holds no file with any content.")
    return parts


def as_polars(source: Any, what: str) -> pl.DataFrame:
    """A Polars or pandas frame as the former. An index becomes columns, unless it counts rows."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(source, pandas.DataFrame):
        raise InputError(
            f"The {what} table must be a path or a frame, not {type(source).__name__}."
        )
    index, columns = source.index, [(str(name), cells) for name, cells in source.items()]
    if any(name is not None for name in index.names):
        levels = index.to_frame().items()
        columns = [(str(name), cells) for name, cells in levels if name not in source] + columns
    elif index.dtype.kind in "iu" and not index.equals(pandas.RangeIndex(len(index))):
        columns.append((INDEX, index.to_series()))
    names = distinct(name for name, _ in columns)
    converted = [_from_pandas(cells, pandas) for _, cells in columns]
    return pl.DataFrame(dict(zip(names, converted, strict=True)))


def _from_pandas(cells: Any, pandas: Any) -> pl.Series:
    """Intervals, such as `pandas.cut` makes, and cells of mixed types become their text."""
    kind = cells.cat.categories.dtype if cells.dtype == "category" else cells.dtype
    if not isinstance(kind, pandas.IntervalDtype | pandas.PeriodDtype):
        try:
            return pl.Series(cells.rename(None))
        except (TypeError, ValueError, OverflowError):
            pass
    cells = cells.cat.rename_categories(str) if cells.dtype == "category" else cells
    texts = [None if empty else str(cell) for cell, empty in zip(cells, cells.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)


def _in_natural_order(path: Path) -> list[Any]:
    """A sort key that puts `part-2` before `part-10`."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

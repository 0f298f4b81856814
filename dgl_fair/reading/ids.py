"""Node ids: the id column, row numbers in its place, and a file that lists some ids."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError
from ..graph.ids import Index, spelled
from ..graph.links import Links
from .cells import tidy
from .layout import Expected, is_unnamed
from .notes import Notes
from .sources import INDEX
from .tables import read_chunks

_FEWEST_ROWS = 20  # in a shorter table, a feature's values may all differ by chance
_SAMPLE = 1000
_NAMED_LIKE_IDS = re.compile(r"(?i:(^|[^a-z])(id|key|index)$)|[a-z]I[dD]$")


def read_ids(cells: pl.Series, where: str) -> pl.Series:
    """Whole numbers where that loses nothing, else text: `007` is not `7`."""
    ids = cells
    if not cells.dtype.is_integer():
        ids = _as_integers(cells) if cells.dtype == pl.String else cells
        ids = ids if ids.dtype.is_integer() else _as_integers(spelled(cells))
    if ids.has_nulls():
        row = ids.is_null().arg_true()[0] + 1
        raise InputError(f"Row {row:,} of {where} has no id in column {cells.name!r}.")
    if ids.n_unique() < len(ids):
        repeated = ids.filter(~ids.is_first_distinct())[0]
        first, second = ((ids == repeated).arg_true() + 1).head(2)
        raise InputError(
            f"The id {repeated!r} is repeated in column {cells.name!r} of {where}: rows {first:,} "
            f"and {second:,}. Each node needs its own."
        )
    return ids


def looks_like_ids(cells: pl.Series, kind: str) -> bool:
    """Whether no two cells are alike, and they are text, a counter, or whole and named like ids."""
    if len(cells) < _FEWEST_ROWS or kind not in ("number", "category"):
        return False
    if kind == "category":
        text = tidy(cells.head(_SAMPLE))
        text = tidy(cells) if text.is_unique().all() else text
        return not text.has_nulls() and text.is_unique().all()
    numbers = _distinct_whole_numbers(cells)
    if numbers is None:
        return False
    return bool(np.ptp(numbers) < 1.05 * len(numbers) or _NAMED_LIKE_IDS.search(cells.name))


def numbers_the_rows(cells: pl.Series) -> bool:
    """Whether a column is 0, 1, 2 and so on, in that order."""
    numbers = _distinct_whole_numbers(cells)
    return numbers is not None and np.array_equal(numbers, np.arange(len(cells)))


def rival_ids(columns: Iterable[pl.Series]) -> dict[str, np.ndarray]:
    """Of a table that is read without an id column, the columns of numbers that may be its ids.

    One that is the row numbers in another order is refused at once.
    """
    rivals = {}
    for cells in columns:
        numbers = _distinct_whole_numbers(cells)
        if numbers is None or numbers_the_rows(cells):
            continue
        low, high, count = numbers.min(), numbers.max(), len(numbers)
        if low == 0 and high == count - 1:
            raise _forgotten_id(cells.name, "holds the row numbers in another order")
        if count >= _FEWEST_ROWS or is_unnamed(cells.name) or _NAMED_LIKE_IDS.search(cells.name):
            if low == 1 and high == count and (np.diff(numbers) < 0).any():
                raise _forgotten_id(cells.name, "holds the row numbers from 1 in another order")
            rivals[cells.name] = numbers
    return rivals


def check_rivals(rivals: dict[str, np.ndarray], links: Sequence[Links]) -> None:
    """Refuse row numbers as ids where one of `rival_ids` fits the edges just as well."""
    if rivals and any(len(table.indices) for table in links):
        linked = np.logical_or.reduce([np.diff(table.indptr) > 0 for table in links])
        for table in links:
            if table.things is None:
                linked[table.indices] = True
        for name, numbers in rivals.items():
            if np.isin(np.flatnonzero(linked), numbers).all():
                raise _forgotten_id(name, "holds every number that the edges name")


def read_id_list(source: Any, ids: Any, name: str | None) -> pl.Series:
    """The ids in a file: one a line, or a table with the column `name` or `id`.

    Args:
        ids: The graph's, which tell a first id from a header.
    """
    index, notes, names = Index(pl.Series(ids)), Notes(), [name or "id", "id"]
    expected = _ExpectedIds(
        "id", spellings=names, cells_have_blanks=index.has_blanks(), index=index
    )
    table = pl.concat(read_chunks(source, expected, notes))
    column = next((column for column in names if column in table.columns), table.columns[0])
    if column not in names and table.width > 1:
        raise InputError(f"{source} has several columns, and none is named {names[0]!r}.")
    if column not in (*names, "column 1"):
        notes.add(f"{column!r} in {source} is no node's id, and is read as a header.", warn=True)
    notes.finish()
    return table[column]


@dataclass(kw_only=True)
class _ExpectedIds(Expected):
    index: Index

    def is_header(self, cells: list[str]) -> bool:
        first = cells[0].removeprefix("'")
        is_id = (self.index(pl.Series([cells[0], first])) >= 0).any()
        return len(cells) > 1 or first in self.spellings or not (is_id or re.search(r"\d", first))


def _as_integers(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(text) else text


def _distinct_whole_numbers(cells: pl.Series) -> np.ndarray | None:
    """A column's values, if they are all whole numbers and no two are alike."""
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String) or cells.has_nulls():
        return None
    for part in (cells.head(_FEWEST_ROWS), cells.head(_SAMPLE), cells):  # most fail early
        numbers = part.cast(pl.Float64, strict=False).to_numpy()
        if not np.isfinite(numbers).all() or (numbers % 1).any() or not part.is_unique().all():
            return None
    return numbers


def _forgotten_id(name: str, reason: str) -> InputError:
    if name == INDEX:
        return InputError(
            f"The node table's index {reason}, so the edges may refer to it or to the rows. For "
            'the index, pass frame.rename_axis("id") with id="id". For the rows, pass '
            "frame.reset_index(drop=True)."
        )
    return InputError(
        f"Column {name!r} {reason}, so the edges may refer to it or to the rows. For the column, "
        f"pass --id {name!r}. For the rows, pass --drop {name!r}."
    )

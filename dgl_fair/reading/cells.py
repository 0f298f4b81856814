"""A column's cells as numbers, booleans, dates or categories, and which of them are missing."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import polars as pl

from ..errors import InputError
from ..graph.columns import category_keys
from .dates import DATE_ORDERS, are_dates, plain_dates, read_dates
from .numbers import (
    CLEAR_POINT,
    DECIMAL_MARKS,
    LEADING_ZERO,
    are_addresses,
    are_codes,
    read_numbers,
    usual_mark,
)

#: What a spreadsheet leaves where a formula failed. Like `MISSING`, in lower case.
_FORMULA_ERRORS = ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"]
MISSING = [
    *["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "nil"],
    *["\\n", "?", "-", "--", ".", *_FORMULA_ERRORS],
]
BOOLEANS = dict.fromkeys(["true", "yes", "t", "y"], True) | dict.fromkeys(
    ["false", "no", "f", "n"], False
)
LARGEST = 1e18  # past this, a square no longer fits a float32
_SAMPLE = 1000  # cells that tell a column's kind


class CellError(InputError):
    """A cell cannot be read. With `row` and `doubt`, a caller can say so in its own words."""

    def __init__(self, message: str, row: int = 0, doubt: str = "") -> None:
        super().__init__(message)
        self.row, self.doubt = row, doubt


class _Notation(NamedTuple):
    """The two ways in which a kind of cell is written."""

    styles: tuple[str, str]
    read: Callable[[pl.Series, str], pl.Series]
    usual: Callable[[pl.Series], str | None]
    advice: str


_NOTATIONS = {
    "number": _Notation(
        DECIMAL_MARKS, read_numbers, usual_mark, "Save it without thousands marks, with a point."
    ),
    "date": _Notation(DATE_ORDERS, read_dates, lambda _: None, "Save its dates as 2024-01-31."),
}


class Parsed(NamedTuple):
    """A column as one kind, in each style in which all of its cells can be read."""

    cells: pl.Series
    kind: str
    #: By decimal mark or date order. The one key is `None` where the style makes no difference.
    readings: Mapping[str | None, pl.Series]

    @property
    def style(self) -> str | None:
        """The style that the column itself shows, as `1,5` or `31/01/2024` does."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None

    def choose(self, style: str | None) -> str | None:
        """The column's own style, or else `style`, or else the usual one. Failing all, an error."""
        if len(self.readings) == 1:
            return self.style
        notation = _NOTATIONS[self.kind]
        if style := style or notation.usual(self.cells):
            return style
        one, other = self.readings.values()
        row = (one != other).arg_true()[0]
        doubt = (
            f"could be {one[row]} or {other[row]}, and no other cell shows which. {notation.advice}"
        )
        cell = f"Column {self.cells.name!r} has {self.cells[row]!r} in row {row + 1:,}"
        raise CellError(f"{cell}, which {doubt}", row, f"That {doubt}")


def tidy(cells: pl.Series, *, literal: bool = False) -> pl.Series:
    """Strip text and make missing cells null. If `literal`, only empty ones are missing."""
    if cells.dtype.is_float():
        return cells.fill_nan(None) if math.isnan(cells.sum()) else cells
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime):
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(
            f"Column {cells.name!r} is of type {cells.dtype}. Convert it, or --drop it."
        )
    text = cells.cast(pl.String).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in([""] if literal else MISSING), None)


def kind_of_text(cells: pl.Series) -> str:
    """The kind that most cells of a text column have. `parse` then refuses the others."""
    sample = cells.gather_every(max(len(cells) // _SAMPLE, 1))
    if (plain := plain_numbers(sample)) is not None and plain.count() > len(sample) / 2:
        return "number"
    present = tidy(sample).drop_nulls()
    if len(present) < min(len(cells), _SAMPLE) / 10:  # a column that is nearly empty
        present = tidy(cells).drop_nulls().head(_SAMPLE)
    if present.is_empty():
        return "number"
    if present.str.to_lowercase().is_in(list(BOOLEANS)).all():
        text = tidy(cells)
        return "boolean" if _booleans(text).count() == text.count() else "category"
    if are_codes(present) or are_addresses(present):
        return "category"
    if are_dates(present):
        return "date"
    numbers = max(read_numbers(present, mark).count() for mark in DECIMAL_MARKS)
    return "number" if numbers > len(present) / 2 else "category"


def parse(cells: pl.Series, kind: str) -> pl.Series:
    """A column on its own as `kind`, or an error that names the first cell that is not."""
    parsed = parse_each_way(cells, kind)
    return parsed.readings[parsed.choose(None)]


def parse_each_way(cells: pl.Series, kind: str) -> Parsed:
    """The same, but leaving the choice of decimal mark or date order to the whole table."""
    if kind == "number" and (numbers := plain_numbers(cells)) is not None:
        style = "." if numbers.dtype.is_float() else None
        return Parsed(cells, kind, {style: _finite(numbers.cast(pl.Float64))})
    if kind == "date" and (times := plain_dates(cells)) is not None:
        return Parsed(cells, kind, {None: times})
    cells = tidy(cells)
    if kind == "category":
        return Parsed(cells, kind, {None: cells.cast(pl.String)})
    if cells.dtype != pl.String and cells.dtype.is_temporal() == (kind == "date"):
        return Parsed(cells, kind, {None: _finite(cells)})
    text = cells.cast(pl.String)
    tries: dict[str | None, pl.Series]
    if kind == "boolean":
        tries = {None: _booleans(text)}
    else:
        tries = {style: _NOTATIONS[kind].read(text, style) for style in _NOTATIONS[kind].styles}
    whole = {style: _finite(read) for style, read in tries.items() if read.count() == text.count()}
    if not whole:
        best = max(tries.values(), key=pl.Series.count)
        row = (best.is_null() & text.is_not_null()).arg_true()[0]
        raise CellError(
            f"Column {cells.name!r} holds {kind}s, but row {row + 1:,} has {text[row]!r}. "
            f"Correct the cell, or train with --categorical or --drop for this column.",
            row,
        )
    first, *others = whole.values()
    return Parsed(text, kind, {None: first} if others and first.equals(others[0]) else whole)


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The common case, in one pass: Int64 or Float64 from text that can be nothing else."""
    if cells.dtype != pl.String:
        return None
    if cells.head(_SAMPLE).str.contains(CLEAR_POINT).any():
        numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    elif cells.str.contains(LEADING_ZERO).any():
        return None
    else:
        numbers = cells.cast(pl.Int64, strict=False)
    if numbers.null_count() > cells.null_count():
        failed = cells.filter(numbers.is_null() & cells.is_not_null())
        if tidy(failed.head(100)).count() or tidy(failed).count():
            return None
    return numbers


def formula_errors(cells: pl.Series, values: pl.Series) -> list[str]:
    """Those of `cells` that are like `#DIV/0!`, and so are null among their `values`."""
    if cells.dtype != pl.String or values.null_count() == cells.null_count():
        return []
    lost = cells.filter(values.is_null())
    return lost.filter(lost.str.to_lowercase().is_in(_FORMULA_ERRORS)).to_list()


def _finite(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float() and len(bad := (~(cells.abs() <= LARGEST)).arg_true()):
        raise CellError(
            f"Column {cells.name!r} has {cells[bad[0]]} in row {bad[0] + 1:,}. Numbers must be "
            "finite and below 1e18: correct or empty the cell, or --drop the column.",
            bad[0],
        )
    return cells


def _booleans(text: pl.Series) -> pl.Series:
    spellings = BOOLEANS | {"1": True, "0": False}
    return category_keys(text).replace_strict(spellings, default=None, return_dtype=pl.Boolean)

"""What a column's cells mean: numbers, booleans, dates or categories, and which are missing."""

import math
from typing import Any

import polars as pl

from ..errors import InputError
from ..graph.columns import category_keys

MISSING = [
    "",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "nat",
    "null",
    "none",
    "nil",
    "\\n",
    "?",
    "-",
    "--",
    ".",
]
_BOOLEANS = dict.fromkeys(["true", "yes", "t", "y"], True) | dict.fromkeys(
    ["false", "no", "f", "n"], False
)
_LEADING_ZERO = r"^0\d+$"
_DATE = r"^(\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})([ T].*)?$"  # noqa: E501
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%b-%Y", "%B %d, %Y"]
_DAYS += [f"%{a}{sep}%{b}{sep}%Y" for a, b in ("dm", "md") for sep in "/-"]
_TIMES = ["", " %H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.f", "T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z"]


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


def infer(cells: pl.Series) -> pl.Series:
    """The column in the kind that its cells have. Text that is mostly numbers is an error."""
    if (numbers := plain_numbers(cells)) is not None:
        cells = numbers
    cells = tidy(cells)
    if cells.dtype != pl.String:
        return _finite(cells)
    present = cells.drop_nulls()
    if present.is_empty():
        return cells.cast(pl.Float64)
    if present.head(1000).str.to_lowercase().is_in(list(_BOOLEANS)).all():
        return parse(cells, "boolean") if _booleans(cells).count() == len(present) else cells
    if present.head(1000).str.contains(_DATE).mean() > 0.5:  # type: ignore[operator]
        return parse(cells, "date")
    numeric = present.str.contains(
        r"^[-+−(]?\p{Sc}? ?[-+]?[\d.,'\s]*\d[\d.,]*([eE][-+]?\d+)? ?[%\p{Sc})]?$"
    )
    if numeric.mean() > 0.5 and not present.str.contains(_LEADING_ZERO).any():  # type: ignore[operator]
        return parse(cells, "number")
    return cells


def parse(cells: pl.Series, kind: str) -> pl.Series:
    """The column as `kind`, or an error that names the first cell that is not."""
    if kind == "number" and (numbers := plain_numbers(cells)) is not None:
        cells = numbers
    cells = tidy(cells)
    if kind == "category":
        return cells.cast(pl.String)
    if cells.dtype != pl.String and cells.dtype.is_temporal() == (kind == "date"):
        return _finite(cells)
    text = cells.cast(pl.String)
    parsed = {"number": _numbers, "boolean": _booleans, "date": _dates}[kind](text)
    if len(bad := (parsed.is_null() & text.is_not_null()).arg_true()):
        raise InputError(
            f"Column {cells.name!r} holds {kind}s, but row {bad[0] + 1:,} has {text[bad[0]]!r}. "
            f"Correct the cell, or train with --categorical or --drop for this column."
        )
    return _finite(parsed)


def plain_numbers(cells: pl.Series, kind: Any = pl.Float64) -> pl.Series | None:
    """The common case, in one pass: text in which every cell is a number as Python writes it."""
    if cells.dtype != pl.String or cells.head(10_000).str.contains(_LEADING_ZERO).any():
        return None
    numbers = cells.cast(kind, strict=False)
    failed = cells.filter(numbers.is_null()) if numbers.null_count() > cells.null_count() else None
    if failed is not None and (tidy(failed.head(100)).count() or tidy(failed).count()):
        return None
    return numbers


def _finite(cells: pl.Series) -> pl.Series:
    # Past 1e18 a square no longer fits a float32.
    if cells.dtype.is_float() and len(bad := (~cells.is_between(-1e18, 1e18)).arg_true()):
        raise InputError(
            f"Column {cells.name!r} has {cells[bad[0]]} in row {bad[0] + 1:,}. Numbers must be "
            "finite and below 1e18: correct or empty the cell, or --drop the column."
        )
    return cells


def _booleans(text: pl.Series) -> pl.Series:
    spellings = _BOOLEANS | {"1": True, "0": False}
    return category_keys(text).replace_strict(spellings, default=None, return_dtype=pl.Boolean)


def _numbers(text: pl.Series) -> pl.Series:
    """Numbers with a decimal point or comma, thousands marks, a currency sign or a percent sign."""
    bare = text.str.normalize("NFKC").str.replace(r"^\((.*)\)$", "-$1").str.replace("−", "-")
    bare = bare.str.replace_all(r"[\p{Sc}%'\s]", "")
    readings = []
    for decimal, mark in ((".", ","), (",", ".")):
        grouped = bare.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?$")
        ungrouped = bare.set(bare.str.contains(mark, literal=True) & ~grouped, None)
        plain = ungrouped.str.replace_all(mark, "", literal=True).str.replace(",", ".")
        readings.append(plain.cast(pl.Float64, strict=False))
    point, comma = readings
    if point.count() == comma.count() and bare.str.contains(",").any():
        _refuse_if_different(
            text, point, comma, "Save it without thousands marks, with a decimal point."
        )
    numbers = point if point.count() >= comma.count() else comma
    return numbers.zip_with(~text.str.ends_with("%").fill_null(False), numbers / 100)


def _dates(text: pl.Series) -> pl.Series:
    def read(cells: pl.Series, day: str) -> pl.Series:
        tries = (cells.str.to_datetime(day + time, strict=False, time_unit="us") for time in _TIMES)
        parsed = pl.select(pl.coalesce([t.dt.replace_time_zone(None) for t in tries])).to_series()
        return parsed.set(parsed.dt.year() < 1000, None).rename(
            text.name
        )  # two digits name no year

    sample = text.drop_nulls().head(20)
    readings = [read(text, day) for day in _DAYS if read(sample, day).count()] or [
        read(text, _DAYS[0])
    ]
    best, *others = sorted(readings, key=pl.Series.null_count)
    if others and others[0].count() == best.count():
        _refuse_if_different(text, best, others[0], "Save its dates as 2024-01-31.")
    return best


def _refuse_if_different(text: pl.Series, one: pl.Series, other: pl.Series, advice: str) -> None:
    if len(differ := (one != other).arg_true()):
        row = differ[0]
        raise InputError(
            f"Column {text.name!r} has {text[row]!r} in row {row + 1:,}, which could be "
            f"{one[row]} or {other[row]}. {advice}"
        )

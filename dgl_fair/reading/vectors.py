"""Columns that hold a list of numbers in each cell, such as an embedding."""

import polars as pl

from ..errors import InputError
from .cells import tidy

_BRACKETED = r"(?s)^(\[.*\]|\(.*\)|\{.*\})$"
_SAMPLE = 100


def is_list(cells: pl.Series) -> bool:
    """Whether a column's type is a list or an array of numbers."""
    if not isinstance(cells.dtype, pl.List | pl.Array):
        return False
    return cells.dtype.inner.is_numeric() or cells.dtype.inner == pl.Boolean


def is_written_list(cells: pl.Series) -> bool:
    """Whether text that is no number or date is lists of numbers: `[1, 2]`, `0.1 0.2` or `1;2`.

    Without brackets, lists of several lengths are categories, as ticked boxes are, and so are a
    few groups of digits, as telephone numbers are.
    """
    text = tidy(cells.drop_nulls().head(_SAMPLE)).drop_nulls()
    items = _items(text)
    numbers = items.explode().drop_nulls().cast(pl.Float64, strict=False)
    if numbers.is_empty() or numbers.count() < 0.9 * len(numbers):
        return False
    lengths = items.list.len().unique()
    shortest = 5 if text.str.contains(r"^[+0-9 ]+$").all() else 2
    return text.str.contains(_BRACKETED).all() or (len(lengths) == 1 and lengths[0] >= shortest)


def spread(cells: pl.Series, length: int | None = None) -> list[pl.Series]:
    """A column of numbers, named like `name[0]`, for each place in lists of one `length`."""
    name = cells.name
    items = cells.cast(pl.List(pl.Float64)) if is_list(cells) else _items(tidy(cells).cast(str))
    lengths = items.list.len().replace(0, None)
    length = length or int(lengths.drop_nulls().mode().min() or 0)  # type: ignore[arg-type]
    if len(odd := (lengths != length).arg_true()):
        raise InputError(
            f"Column {name!r} holds lists of {length} numbers, but row {odd[0] + 1:,} has "
            f"{lengths[odd[0]]}. Give them all one length, or --drop the column."
        )
    columns = []
    for place in range(length):
        written = items.list.get(place, null_on_oob=True)
        numbers = written.cast(pl.Float64, strict=False)
        if numbers.null_count() > written.null_count():
            for row in (numbers.is_null() & tidy(written).is_not_null()).arg_true().head(1):
                raise InputError(
                    f"Column {name!r} holds lists of numbers, but row {row + 1:,} has "
                    f"{written[row]!r}. Write the list in full, or --drop the column."
                )
        columns.append(numbers.alias(f"{name}[{place}]"))
    return columns


def _items(text: pl.Series) -> pl.Series:
    inner = text.zip_with(
        ~text.str.contains(_BRACKETED).fill_null(False), text.str.slice(1).str.head(-1)
    )
    return inner.str.extract_all(r"[^,;|\s]+")

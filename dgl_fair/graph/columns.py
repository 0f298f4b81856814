"""Typed columns to numbers: values, indicators of empty cells, and indicators of categories."""

import re
import unicodedata
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._fork import check_polars_works
from ..errors import InputError, suggest
from .features import far_from_zero, filled
from .schema import FEWEST_PEOPLE, MAX_INPUTS

#: A column's commonest values get an input each.
MOST_CATEGORIES = 64
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


def fit_columns(table: pl.DataFrame, *, center: bool, robust: bool = False) -> list[dict[str, Any]]:
    """How each column becomes numbers. No figure in it rests on fewer than five people.

    An empty cell takes the mean or, if `robust`, the mean of the middle half.
    """
    check_polars_works("Fitting to a table")
    columns = []
    for cells in table:
        kind = kind_of(cells)
        column = {"name": cells.name, "kind": kind, "empty": cells.null_count() > 0}
        if kind == "category":
            column["categories"] = common_categories(cells)[:MOST_CATEGORIES]
        else:
            column |= _fit_number(cells, center=center, robust=robust)
        columns.append(column)
    if (width := sum(len(input_names(column)) for column in columns)) > MAX_INPUTS:
        raise InputError(f"The columns make {width:,} inputs, past {MAX_INPUTS:,}. Drop some.")
    return columns


def _fit_number(cells: pl.Series, *, center: bool, robust: bool) -> dict[str, Any]:
    numbers = _numbers(cells).drop_nulls()
    if len(numbers) < min(FEWEST_PEOPLE, len(cells)):
        return {"too_few": True}  # so only whether a cell is empty counts
    if robust:
        skipped = max(min(len(numbers) // 4, (len(numbers) - FEWEST_PEOPLE) // 2), 0)
        numbers = numbers.sort()[skipped : len(numbers) - skipped]
    typical = float(numbers.mean())  # type: ignore[arg-type]
    far = center and far_from_zero(numbers.min(), numbers.max())
    return {"fill": typical, "center": typical if far else 0.0}


def common_categories(cells: pl.Series) -> list[str]:
    """The values that at least five nodes share, commonest first."""
    counts = category_keys(cells).drop_nulls().rename("key").value_counts()
    common = counts.filter(pl.col("count") >= FEWEST_PEOPLE)
    return common.sort("count", "key", descending=[True, False])["key"].to_list()


def category_places(cells: pl.Series, categories: list[str]) -> NDArray[np.int32]:
    """Each cell's place in `categories`, or -1."""
    places = category_keys(cells).cast(pl.Enum(categories), strict=False).to_physical()
    return filled(places.cast(pl.Int32), -1).to_numpy()


def category_keys(cells: pl.Series) -> pl.Series:
    """One spelling for each value, whatever its letter case or the type that it was read as."""
    text = cells.cast(pl.String)
    spellings = text.drop_nulls().unique()
    keys = pl.Series(
        cells.name, [category_key(spelling) for spelling in spellings.to_list()], pl.String
    )
    return keys.gather(text.cast(pl.Enum(spellings)).to_physical().cast(pl.UInt32))


def category_key(spelling: str) -> str:
    """The same for one value."""
    key = unicodedata.normalize("NFC", spelling.lower())
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else {"yes": "true", "no": "false"}.get(key, key)


def kind_of(cells: pl.Series) -> str:
    if cells.dtype == pl.Boolean:
        return "boolean"
    return (
        "date"
        if cells.dtype.is_temporal()
        else "number"
        if cells.dtype.is_numeric()
        else "category"
    )


def input_names(column: dict[str, Any]) -> list[str]:
    name = column["name"]
    values = (
        [f"{name} = {key}" for key in column["categories"]] if "categories" in column else [name]
    )
    return values + [f"{name} is empty"] * column["empty"]


def encode_columns(table: pl.DataFrame, columns: list[dict[str, Any]]) -> NDArray[np.float32]:
    """`(rows, inputs)`, with each input's values side by side in memory."""
    out = np.empty((sum(len(input_names(c)) for c in columns), len(table)), np.float32)
    inputs = iter(out)
    for column in columns:
        values, missing = _source(table, column)
        for place in range(len(column["categories"])) if "categories" in column else [None]:
            next(inputs)[:] = values if place is None else values == place
        if column["empty"]:
            next(inputs)[:] = missing
    return out.T


def _source(table: pl.DataFrame, column: dict[str, Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """A column's values or category numbers, and which cells are empty."""
    name = column["name"]
    if name not in table.columns:
        raise InputError(f"The model needs the column {name!r}. {suggest(name, table.columns)}")
    cells = table[name]
    if "categories" in column:
        values = category_places(cells, column["categories"])
    elif column.get("too_few"):
        values = np.zeros(len(cells), np.int32)
    else:
        centered = filled(_numbers(cells), column["fill"]) - column["center"]
        values = centered.cast(pl.Float32).to_numpy()
    return values, cells.is_null().to_numpy()


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.dt.epoch("s") / 86_400 if cells.dtype.is_temporal() else cells.cast(pl.Float64)

"""Typed columns to numbers: values, indicators of empty cells, and indicators of categories."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError, suggest
from .features import far_from_zero
from .schema import MAX_INPUTS

#: A column's commonest values get an input each, if this many training nodes share them.
MOST_CATEGORIES, FEWEST_NODES = 64, 5


def fit_columns(table: pl.DataFrame, *, center: bool) -> list[dict[str, Any]]:
    columns = []
    for cells in table:
        kind = kind_of(cells)
        column = {"name": cells.name, "kind": kind, "empty": cells.null_count() > 0}
        if kind == "category":
            counts = category_keys(cells).drop_nulls().rename("key").value_counts()
            common = counts.filter(pl.col("count") >= FEWEST_NODES)
            ranked = common.sort("count", "key", descending=[True, False])
            column["categories"] = ranked["key"].head(MOST_CATEGORIES).to_list()
        else:
            numbers = _numbers(cells)
            mean = float(numbers.mean() or 0)  # type: ignore[arg-type]
            far = center and numbers.count() and far_from_zero(numbers.min(), numbers.max())
            column |= {"fill": mean, "center": mean if far else 0.0}
        columns.append(column)
    if (width := sum(len(input_names(column)) for column in columns)) > MAX_INPUTS:
        raise InputError(f"The columns make {width:,} inputs, past {MAX_INPUTS:,}. Drop some.")
    return columns


def category_keys(cells: pl.Series) -> pl.Series:
    """One spelling for each value, whatever its letter case or the type that it was read as."""
    text = cells.cast(pl.String)
    spellings = text.drop_nulls().unique()
    keys = spellings.str.to_lowercase().str.normalize("NFC").str.replace(r"^(-?\d+)[.,]0+$", "$1")
    keys = keys.replace({"yes": "true", "no": "false"})
    return text.replace_strict(spellings, keys, default=None, return_dtype=pl.String)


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
        keys = column["categories"]
        values = category_keys(cells).replace_strict(
            keys, range(len(keys)), default=-1, return_dtype=pl.Int16
        )
    else:
        values = (_numbers(cells).fill_null(column["fill"]) - column["center"]).cast(pl.Float32)
    return values.to_numpy(), cells.is_null().to_numpy()


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.dt.epoch("s") / 86_400 if cells.dtype.is_temporal() else cells.cast(pl.Float64)

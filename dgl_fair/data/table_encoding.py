"""Typed columns to numbers: values, indicators of empty cells, and indicators of categories."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError, suggest
from ..kernels.memory import empty
from .cells import category_keys, parse

#: A column's commonest values get an input each, if this many training nodes share them.
MOST_CATEGORIES, FEWEST_NODES = 64, 5
_ROWS = 1 << 15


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
            # Centring in float64 keeps the digits of large values, such as timestamps.
            indicator = numbers.drop_nulls().is_in([0.0, 1.0]).all()
            column |= {"fill": mean, "center": mean if center and not indicator else 0.0}
        columns.append(column)
    return columns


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


def encode_columns(
    table: pl.DataFrame, columns: list[dict[str, Any]], spare: int
) -> NDArray[np.float32]:
    """The inputs, followed by `spare` columns that are left for the caller to fill."""
    out = empty(len(table), sum(len(input_names(c)) for c in columns) + spare).numpy()
    sources = [_source(table, column) for column in columns]
    for start in range(0, len(table), _ROWS):  # a few rows at a time stay in cache
        rows, at = out[start : start + _ROWS], 0
        for column, (values, missing) in zip(columns, sources, strict=True):
            part = values[start : start + _ROWS, None]
            if "categories" in column:
                part = part == np.arange(len(column["categories"]))
            rows[:, at : at + part.shape[1]] = part
            at += part.shape[1]
            if column["empty"]:
                rows[:, at] = missing[start : start + _ROWS]
                at += 1
    return out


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
        cells = parse(cells, column["kind"])
        values = (_numbers(cells).fill_null(column["fill"]) - column["center"]).cast(pl.Float32)
    return values.to_numpy(), cells.is_null().to_numpy()


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.dt.epoch("s") / 86_400 if cells.dtype.is_temporal() else cells.cast(pl.Float64)

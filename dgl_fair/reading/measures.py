"""Columns of weights and of times, in which every cell must count."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from .cells import CellError, kind_of_text, parse_each_way

_WEIGHT_RULE = "A weight is a number from 0 to 1e18. Correct the cell, or remove the row."
_TIME_RULE = "Every row needs a date, or every row a number. Correct the cell, or remove the row."


class Column(NamedTuple):
    """Cells, and where each of them stands."""

    cells: pl.Series
    place: Callable[[int], str]  #: from a cell's number to words such as `line 12 of links.csv`

    def refusal(self, row: int, advice: str) -> InputError:
        """The error about one cell."""
        cell = self.cells[row]
        found = "is empty" if cell is None or cell != cell else f"has {cell!r}"
        return InputError(f"Column {self.cells.name!r} {found} in {self.place(row)}. {advice}")


class Measure(NamedTuple):
    """A column as numbers."""

    values: NDArray[np.float64]
    kind: str  #: `number`, or `date` for seconds since 1970
    style: str | None  #: the decimal mark or date order that it was read in


def read_weights(column: Column, style: str | None) -> Measure:
    """Numbers of 0 or more. `style` is the decimal mark for cells that could have either."""
    if column.cells.dtype.is_temporal() or column.cells.dtype.is_nested():
        raise column.refusal(0, _WEIGHT_RULE)
    weights = _read(column, "number", style, _WEIGHT_RULE)
    if len(negative := np.flatnonzero(weights.values < 0)):
        raise column.refusal(int(negative[0]), _WEIGHT_RULE)
    return weights


def read_times(column: Column, style: str | None) -> Measure:
    """Dates or numbers. `style` is the date order or decimal mark for cells that show none."""
    cells = column.cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Time, pl.Boolean):
        raise column.refusal(0, _TIME_RULE)
    is_date = cells.dtype.is_temporal() or not (
        cells.dtype.is_numeric() or kind_of_text(cells.cast(pl.String)) == "number"
    )
    return _read(column, "date" if is_date else "number", style, _TIME_RULE)


def _read(column: Column, kind: str, style: str | None, rule: str) -> Measure:
    try:
        parsed = parse_each_way(column.cells, kind)
        style = parsed.choose(style if style in parsed.readings else None)
    except CellError as error:
        raise column.refusal(error.row, error.doubt or rule) from error
    values = parsed.readings[style]
    if values.has_nulls():
        raise column.refusal(values.is_null().arg_true()[0], rule)
    values = values.dt.epoch("us") if kind == "date" else values
    numbers = values.cast(pl.Float64).to_numpy(writable=True)
    return Measure(numbers / 1e6 if kind == "date" else numbers, kind, style)

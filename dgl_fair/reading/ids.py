"""Reading node ids: the id column, and a file that lists some of them."""

from typing import Any

import polars as pl

from ..errors import InputError
from ..graph.ids import Index, spelled
from .tables import Expected, read_chunks


def read_ids(cells: pl.Series, where: str) -> pl.Series:
    """Whole numbers where that loses nothing, else text: `007` is not `7`."""
    ids = cells if cells.dtype.is_integer() else spelled(cells)
    if ids.dtype == pl.String:
        numbers = ids.cast(pl.Int64, strict=False)
        ids = numbers if numbers.cast(pl.String).equals(ids) else ids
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


def read_id_list(source: Any, ids: Any, name: str | None) -> pl.Series:
    """A file of ids: one a line, or a table with the id column."""
    index = Index(pl.Series(ids))

    def is_header(first: pl.DataFrame) -> bool:
        cells = first.transpose().to_series()
        return len(cells) > 1 or (index(cells)[0] < 0 and not cells.str.contains(r"\d").any())

    table = pl.concat(read_chunks(source, Expected("id", is_header=is_header)))
    columns = [column for column in (name, "id") if column in table.columns]
    if not columns and table.width > 1:
        raise InputError(f"{source} has several columns, and none is named {name or 'id'!r}.")
    return table[columns[0]] if columns else table.to_series() if table.width else pl.Series()

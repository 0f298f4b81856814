"""Node ids: reading them, and finding the rows that they name."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from .cells import tidy


def read_ids(cells: pl.Series, where: str) -> pl.Series:
    """Whole numbers where that loses nothing, else text: `007` is not `7`."""
    ids = cells if cells.dtype.is_integer() else _spelled(cells)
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


def locate(ids: pl.Series, cells: pl.Series) -> NDArray[np.int32]:
    """The row that each cell names, or -1."""
    if not ids.dtype.is_integer() or ids.dtype in (pl.UInt64, pl.Int128):
        return _joined(ids.cast(pl.String), _spelled(cells))
    ids = ids.cast(pl.Int64)
    numbers = cells.cast(pl.Int64, strict=False) if not cells.dtype.is_float() else None
    if numbers is None or numbers.has_nulls():
        numbers = _whole_numbers(cells)
    low, high = int(ids.min()), int(ids.max())  # type: ignore[arg-type]
    if high - low > 4 * len(ids):
        return _joined(ids, numbers)
    table = np.full(high - low + 3, -1, np.int32)  # a slot for "unknown" at each end
    table[ids.to_numpy() - (low - 1)] = np.arange(len(ids))
    return table.take(numbers.fill_null(low - 1).to_numpy() - (low - 1), mode="clip")


def find_ids(ids: Any, wanted: Any) -> NDArray[np.int64]:
    """The rows of ids given as a list, an array, a tensor or a column."""
    if isinstance(wanted, str | int):
        wanted = [wanted]
    if not isinstance(wanted, pl.Series):
        wanted = wanted.tolist() if hasattr(wanted, "tolist") else list(wanted)
        wanted = pl.Series([str(value) for value in wanted], dtype=pl.String)
    if wanted.is_empty():
        raise InputError("The list of ids is empty.")
    rows = locate(pl.Series(ids), wanted)
    if len(unknown := np.flatnonzero(rows < 0)):
        raise InputError(
            f"The id {wanted[int(unknown[0])]!r} is not in the node table ({len(unknown):,} of "
            f"{len(rows):,} are not)."
        )
    return rows.astype(np.int64)


def _spelled(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float() and _whole_numbers(cells).null_count() == cells.null_count():
        return _whole_numbers(cells).cast(pl.String)
    text = tidy(cells, literal=True).cast(pl.String)
    exported = text.str.contains(r"^-?\d+\.0+$").all()  # as pandas writes a column that had gaps
    return text.str.replace(r"\.0+$", "") if exported else text


def _whole_numbers(cells: pl.Series) -> pl.Series:
    """Also from `8.38e+02`, but never from a float so large that it has lost digits."""
    text = cells.cast(pl.String).str.strip_chars()
    floats = text.cast(pl.Float64, strict=False)
    exact = (floats == floats.round()) & (
        floats.abs() < 2 ** (24 if cells.dtype == pl.Float32 else 53)
    )
    whole = floats.set(~exact.fill_null(False), None).cast(pl.Int64)
    return text.cast(pl.Int64, strict=False).fill_null(whole)


def _joined(ids: pl.Series, cells: pl.Series) -> NDArray[np.int32]:
    rows = pl.int_range(len(ids), dtype=pl.Int32, eager=True)
    return cells.replace_strict(ids, rows, default=-1).to_numpy(writable=True)

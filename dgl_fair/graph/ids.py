"""Finding the rows that node ids name."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError


class Index:
    """Finds the row that each cell names, or -1."""

    def __init__(self, ids: pl.Series) -> None:
        self.numeric = ids.dtype.is_integer() and ids.dtype not in (pl.UInt64, pl.Int128)
        self._table: NDArray[np.int32] | None = None
        if self.numeric:
            values = ids.cast(pl.Int64).to_numpy()
            self._before, span = int(values.min()) - 1, int(values.max()) - int(values.min())
            if span <= 4 * len(ids):
                self._table = np.full(span + 3, -1, np.int32)  # a slot for "unknown" at each end
                self._table[values - self._before] = np.arange(len(ids))
                return
        self._names = pl.Enum(ids.cast(pl.String))  # a hash table that is built only once

    def __call__(self, cells: pl.Series) -> NDArray[np.int32]:
        if self.numeric:
            numbers = cells.cast(pl.Int64, strict=False) if not cells.dtype.is_float() else None
            cells = _whole_numbers(cells) if numbers is None or numbers.has_nulls() else numbers
        if self._table is not None:
            places = cells.fill_null(self._before).to_numpy() - self._before
            return self._table.take(places, mode="clip")
        text = cells.cast(pl.String) if self.numeric else spelled(cells)
        rows = text.cast(self._names, strict=False).to_physical().cast(pl.Int32)
        return rows.fill_null(-1).to_numpy(writable=True)


def find_ids(ids: Any, wanted: Any) -> NDArray[np.int64]:
    """The rows of ids given as a list, an array, a tensor or a column."""
    if isinstance(wanted, str | int):
        wanted = [wanted]
    if not isinstance(wanted, pl.Series):
        wanted = wanted.tolist() if hasattr(wanted, "tolist") else list(wanted)
        wanted = pl.Series([str(value) for value in wanted], dtype=pl.String)
    if wanted.is_empty():
        raise InputError("The list of ids is empty.")
    rows = Index(pl.Series(ids))(wanted)
    if len(unknown := np.flatnonzero(rows < 0)):
        raise InputError(
            f"The id {wanted[int(unknown[0])]!r} is not in the node table ({len(unknown):,} of "
            f"{len(rows):,} are not)."
        )
    return rows.astype(np.int64)


def spelled(cells: pl.Series) -> pl.Series:
    """Ids as text, in which `7` and `7.0` are the same."""
    if cells.dtype.is_float() and _whole_numbers(cells).null_count() == cells.null_count():
        return _whole_numbers(cells).cast(pl.String)
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"Column {cells.name!r} is of type {cells.dtype}, so it holds no ids.")
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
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

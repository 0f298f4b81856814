"""Finding the rows that node ids name."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._fork import polars_works
from ..errors import InputError
from .features import filled


class Index:
    """Finds the row that each cell of a column names among `ids`, or -1."""

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids
        self.numeric = ids.dtype.is_integer() and ids.dtype not in (pl.UInt64, pl.Int128)
        self._table: NDArray[np.int32] | None = None
        if self.numeric:
            values = ids.cast(pl.Int64).to_numpy()
            self._before, span = int(values.min()) - 1, int(values.max()) - int(values.min())
            if span <= 4 * len(ids):
                self._table = np.full(span + 3, -1, np.int32)  # a slot for "unknown" at each end
                self._table[values - self._before] = np.arange(len(ids))
                return
        # A hash table of our own, which lasts as long as this column and numbers each new text.
        self._coded = ids.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
        codes = self._coded.to_physical().to_numpy()
        self._row_of_code = np.full(int(codes.max()) + 2, -1, np.int32)  # the last is "unknown"
        self._row_of_code[codes] = np.arange(len(ids))

    def has_blanks(self) -> bool:
        """Whether some id has a blank in it."""
        return not self.numeric and self.ids.cast(pl.String).str.contains(" ", literal=True).any()

    def __call__(self, cells: pl.Series) -> NDArray[np.int32]:
        if self.numeric:
            numbers = cells.cast(pl.Int64, strict=False) if not cells.dtype.is_float() else None
            cells = whole_numbers(cells) if numbers is None or numbers.has_nulls() else numbers
        return self.exactly(cells if self.numeric else spelled(cells))

    def exactly(self, cells: pl.Series) -> NDArray[np.int32]:
        """The same for text or whole numbers that are written just as the ids are."""
        if self._table is not None:
            numbers = cells.cast(pl.Int64, strict=False)
            places = filled(numbers, self._before).to_numpy() - self._before
            return self._table.take(places, mode="clip")
        codes = cells.cast(pl.String).cast(self._coded.dtype).to_physical()
        codes = filled(codes, len(self._row_of_code))
        return self._row_of_code.take(codes.to_numpy(), mode="clip")


def find_ids(ids: Any, wanted: Any) -> NDArray[np.int64]:
    """The rows of some of a graph's `ids`, in the order asked for.

    Args:
        wanted: An id, or a list, array, tensor or column of ids or of one boolean for each node.
    """
    if isinstance(wanted, str | int | np.integer):
        wanted = [wanted]
    if not isinstance(wanted, pl.Series):
        values = wanted.tolist() if hasattr(wanted, "tolist") else list(wanted)
        values = [value.item() if hasattr(value, "item") else value for value in values]
        if any(isinstance(value, bool) for value in values):
            wanted = pl.Series([v if isinstance(v, bool) else None for v in values])
        else:
            wanted = pl.Series([str(value) for value in values], dtype=pl.String)
    if wanted.is_empty():
        raise InputError("The list of ids is empty.")
    if wanted.dtype == pl.Boolean:
        return _rows_of_mask(wanted, len(ids))
    index = Index(pl.Series(ids))
    rows = index(wanted) if polars_works() else index.exactly(wanted.cast(pl.String))
    if polars_works() and wanted.dtype == pl.String and rows.min() < 0:
        # In a CSV file that we wrote, an apostrophe keeps `@alice` from being read as a formula.
        rows = np.where(rows < 0, index(wanted.str.strip_prefix("'")), rows)
    if len(unknown := np.flatnonzero(rows < 0)):
        raise InputError(
            f"The id {wanted[int(unknown[0])]!r} is not in the node table ({len(unknown):,} of "
            f"{len(rows):,} are not)."
        )
    return rows.astype(np.int64)


def _rows_of_mask(mask: pl.Series, count: int) -> NDArray[np.int64]:
    if len(mask) != count:
        raise InputError(
            f"A mask needs one value for each of the graph's {count:,} nodes, not {len(mask):,}."
        )
    if mask.has_nulls():
        raise InputError(f"Value {mask.is_null().arg_true()[0] + 1:,} of the mask is no boolean.")
    if not mask.any():
        raise InputError("The mask selects no node.")
    return np.flatnonzero(mask.to_numpy())


def spelled(cells: pl.Series) -> pl.Series:
    """Ids as text, in which `7` and `7.0` are the same."""
    if cells.dtype.is_float() and whole_numbers(cells).null_count() == cells.null_count():
        return whole_numbers(cells).cast(pl.String)
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"Column {cells.name!r} is of type {cells.dtype}, so it holds no ids.")
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    exported = text.str.contains(r"^-?\d+\.0+$").all()  # as pandas writes a column that had gaps
    return text.str.replace(r"\.0+$", "") if exported else text


def whole_numbers(cells: pl.Series) -> pl.Series:
    """Int64, also from `8.38e+02`, or null for a fraction or a float that has lost digits."""
    text = cells.cast(pl.String).str.strip_chars()
    floats = text.cast(pl.Float64, strict=False)
    exact = (floats == floats.round()) & (
        floats.abs() < 2 ** (24 if cells.dtype == pl.Float32 else 53)
    )
    whole = floats.set(~exact.fill_null(False), None).cast(pl.Int64)
    return text.cast(pl.Int64, strict=False).fill_null(whole)

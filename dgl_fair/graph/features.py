"""A graph's features: a float32 matrix where they are plain numbers, else typed columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.pages import allocate

if TYPE_CHECKING:
    import polars as pl

    Features = pl.DataFrame | NDArray[np.float32]

_ROWS = 1 << 14  # so many at a time stay in cache


def far_from_zero(low: Any, high: Any) -> bool:
    """Whether float32 would blur the values between these, as it would timestamps."""
    return bool(max(abs(low), abs(high)) > max(100 * (high - low), 1))


def packed(table: pl.DataFrame) -> Features:
    """The matrix that the kernels read as it is, if that holds all that the table does."""
    if not all(cells.dtype.is_numeric() and not cells.has_nulls() for cells in table):
        return table
    lows, highs = (map(float, ends.row(0)) for ends in (table.min(), table.max()))
    if any(map(far_from_zero, lows, highs)):
        return table
    import polars as pl

    matrix = allocate(table.shape, np.float32)
    for start in range(0, len(table), _ROWS):
        matrix[start : start + _ROWS] = (
            table.slice(start, _ROWS).cast(pl.Float32).to_numpy(order="c")
        )
    return matrix


def as_table(features: Features, names: Any) -> pl.DataFrame:
    """The features as a frame, in which a matrix's columns get these `names`."""
    import polars as pl

    if isinstance(features, np.ndarray):
        return pl.DataFrame(np.asarray(features), list(names), orient="row")
    return features


def filled(cells: pl.Series, value: float) -> pl.Series:
    """As `fill_null`, but without Polars' threads, which a forked child lacks."""
    return cells.set(cells.is_null(), value) if cells.has_nulls() else cells


def pick(features: Features, rows: NDArray[Any]) -> Features:
    """`features[rows]`, also without Polars' threads."""
    if isinstance(features, np.ndarray):
        return features[rows]
    return type(features)([cells.gather(rows) for cells in features])


def take(features: Features, rows: NDArray[np.int64], *, spill: bool) -> Features:
    """Some ascending rows. With `spill`, they go to a scratch file instead of memory."""
    if isinstance(features, np.ndarray):
        out = allocate((len(rows), features.shape[1]), np.float32, spill=spill)
        return features.take(rows, 0, out, mode="clip")  # the default mode would buffer `out`
    import polars as pl

    from .frames import bounded

    parts = np.array_split(rows, 1 + len(rows) // (32 * _ROWS))
    frames = (features[part[0] : part[-1] + 1][part - part[0]] for part in parts)
    return pl.concat(bounded(frames, spill=spill and len(parts) > 1), rechunk=False)

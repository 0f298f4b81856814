"""An edge table to pairs of rows of the node table."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from .ids import locate
from .tables import describe, is_unnamed, read_rows, with_header

_END_NAMES = [("source", "target"), ("src", "dst"), ("from", "to")]
_SAMPLE = 1000


def read_links(source: Any, ids: pl.Series, notes: list[str]) -> list[NDArray[np.int32]]:
    where = describe(source, "edge")
    table, named = read_rows(source, "edge")
    if not named and len(table) and _is_header(table[:1], ids):
        table = with_header(table, where)
    if table.is_empty():
        return [np.empty(0, np.int32)] * 2
    names = _end_columns(table, ids, where)
    if table.width > 2:
        notes.append(f"Edges run from {names[0]!r} to {names[1]!r}; other columns are left out.")
    ends = [locate(ids, table[name]) for name in names]
    if min(end.min() for end in ends) < 0:
        unknown = np.flatnonzero((ends[0] < 0) | (ends[1] < 0))
        row = int(unknown[0])
        value = table[names[0] if ends[0][row] < 0 else names[1]][row]
        hint = "" if ids.name else " Without --id, a node's id is its row number from 0."
        raise InputError(
            f"Edge {row + 1:,} of {where} names {'no node' if value is None else repr(value)}, which "
            f"is not in the node table ({len(unknown):,} edges are like that). Add the nodes or "
            f"remove the edges.{hint}"
        )
    return ends


def _is_header(first: pl.DataFrame, ids: pl.Series) -> bool:
    cells = pl.Series(first.row(0), dtype=pl.String).drop_nulls().str.strip_chars()
    if first.item(0, 0) is None and first.width > 2:  # the corner above pandas' index
        return True
    return bool((locate(ids, cells) < 0).all()) and not cells.cast(pl.Float64, strict=False).count()


def _end_columns(table: pl.DataFrame, ids: pl.Series, where: str) -> list[str]:
    """The columns named like ends, or else the first two that hold the most node ids."""
    names = [name for name in table.columns if not is_unnamed(name)]
    if len(names) < 2:
        raise InputError(f"{where} needs two columns of node ids, but has only {names}.")
    lower = {name.lower(): name for name in names}
    for pair in _END_NAMES:
        if lower.keys() >= set(pair):
            return [lower[name] for name in pair]
    if len(names) == 2:
        return names
    sample = table.head(_SAMPLE)
    found = [name for name in names if (locate(ids, sample[name]) >= 0).mean() > 0.5]
    if len(found) > 2:  # a weight or a counter can pass for a small id
        steps = {name: np.diff(locate(ids, sample[name])) for name in found}
        if (
            (steps[found[0]] == 1).all()
            or not steps[found[0]].any()
            or found[0].lower() == "weight"
        ):
            raise InputError(
                f"Any two of {found} in {where} could be the ends of the edges. Name those two "
                "columns source and target."
            )
    return found[:2] if len(found) >= 2 else names[:2]

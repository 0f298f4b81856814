"""An edge table to pairs of rows of the node table."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.ids import Index
from .tables import Expected, describe, is_unnamed, read_chunks

_END_NAMES = [("source", "target"), ("src", "dst"), ("from", "to")]
_SAMPLE = 1000


def read_links(
    source: Any, ids: pl.Series, notes: list[str]
) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
    """Sources and targets, a chunk at a time."""
    where, locate = describe(source, "edge"), Index(ids)
    expected = Expected(
        "edge",
        is_header=lambda first: _is_header(first, locate),
        number_type=lambda _: pl.Int64 if locate.numeric else None,
    )
    names, before = list[str](), 0
    for table in _one_ahead(read_chunks(source, expected)):
        if table.is_empty():
            continue
        if not names:
            names = _end_columns(table, locate, where)
            if table.width > 2:
                notes.append(f"Edges run from {names[0]!r} to {names[1]!r}; the rest is left out.")
        sources, targets = (locate(table[name]) for name in names)
        if min(sources.min(), targets.min()) < 0:
            row = int(np.argmax((sources < 0) | (targets < 0)))
            value = table[names[0] if sources[row] < 0 else names[1]][row]
            hint = "" if ids.name else " Without --id, a node's id is its row number from 0."
            raise InputError(
                f"Edge {before + row + 1:,} of {where} names "
                f"{'no node' if value is None else repr(value)}, which is not in the node table. "
                f"Add the node or remove the edge.{hint}"
            )
        before += len(table)
        yield sources, targets


def _one_ahead(chunks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Read the next chunk while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk


def _is_header(first: pl.DataFrame, locate: Index) -> bool:
    cells = pl.Series(first.row(0), dtype=pl.String).drop_nulls().str.strip_chars()
    if first.item(0, 0) is None and first.width > 2:  # the corner above pandas' index
        return True
    return bool((locate(cells) < 0).all()) and not cells.cast(pl.Float64, strict=False).count()


def _end_columns(table: pl.DataFrame, locate: Index, where: str) -> list[str]:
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
    found = [name for name in names if (locate(sample[name]) >= 0).mean() > 0.5]
    if len(found) > 2:  # a weight or a counter can pass for a small id
        steps = {name: np.diff(locate(sample[name])) for name in found}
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

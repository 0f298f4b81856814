"""The label's classes and the sensitive attribute's groups."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.columns import category_keys
from ..graph.schema import MAX_CLASSES, MAX_GROUPS, ROLES, Schema
from .cells import parse, tidy

Codes = NDArray[np.int32]
_ROLE_NAMES = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}


def read_labels(
    cells: pl.Series, schema: Schema, positive: Any, notes: list[str]
) -> tuple[Codes, list[Any]]:
    name, literal = cells.name, cells.name in schema.categorical
    cells = _present(cells, literal, notes)
    cells = cells.set(category_keys(cells).is_in(_keys(schema.unlabeled)), None)
    codes, classes = _values(cells, MAX_CLASSES, "classes", "A label is one of a few values.")
    if len(classes) > 2 and classes[:2] == [-1, 0] and not literal:
        raise InputError(
            f"The label {name!r} has the values {classes}. If -1 means that there is no label, "
            f"pass --unlabeled -1; if it is a class, pass --categorical {name}."
        )
    if positive is not None:
        if len(classes) != 2 or _keys([positive])[0] not in _keys(classes):
            raise InputError(
                f"--positive must name one of two classes, but it is {positive!r} and the label "
                f"{name!r} has {classes}."
            )
        if _keys([positive]) == _keys(classes[:1]):
            codes, classes = np.where(codes < 0, codes, 1 - codes), classes[::-1]
    return codes, _spelled_as(classes, schema.classes)


def read_groups(table: pl.DataFrame, schema: Schema, notes: list[str]) -> tuple[Codes, list[str]]:
    """A group for each combination of the sensitive columns' values that some node has."""
    parts = []
    for name in schema.sensitive:
        cells = _present(table[name], name in schema.categorical, notes)
        if name in schema.cuts:
            parts.append(_cut(parse(cells, "number"), schema.cuts[name]))
        else:
            advice = f"To make groups of a number, pass --cut {name}=25,40 with your own points."
            parts.append(_values(cells, MAX_GROUPS, "groups", advice))
    known = np.logical_and.reduce([codes >= 0 for codes, _ in parts])
    sizes = [max(len(values), 1) for _, values in parts]
    combined = np.ravel_multi_index([codes[known] for codes, _ in parts], sizes)
    found = np.unique(combined)
    if len(found) > MAX_GROUPS:
        raise InputError(f"{schema.sensitive} make {len(found)} groups; the limit is {MAX_GROUPS}.")
    codes = np.full(len(table), -1, np.int32)
    codes[known] = np.searchsorted(found, combined)
    names = [
        " & ".join(str(values[place]) for (_, values), place in zip(parts, places, strict=True))
        for places in zip(*np.unravel_index(found, sizes), strict=True)
    ]
    return codes, _spelled_as(names, schema.groups)


def read_roles(cells: pl.Series) -> Codes:
    keys = category_keys(tidy(cells)).replace(_ROLE_NAMES)
    if len(bad := (~keys.is_in(ROLES)).arg_true()):
        raise InputError(
            f"Column {cells.name!r} has {cells[bad[0]]!r} in row {bad[0] + 1:,}. A split column "
            "holds train, validation or test."
        )
    return keys.replace_strict(ROLES, range(3), default=-1, return_dtype=pl.Int32).to_numpy()


def _keys(values: Sequence[Any]) -> list[str]:
    return category_keys(pl.Series([str(value) for value in values], dtype=pl.String)).to_list()


def _spelled_as(values: list[Any], saved: list[Any]) -> list[Any]:
    known = dict(zip(_keys(saved), saved, strict=True))
    return [known.get(key, value) for key, value in zip(_keys(values), values, strict=True)]


def _present(cells: pl.Series, literal: bool, notes: list[str]) -> pl.Series:
    written, cells = tidy(cells, literal=True), tidy(cells, literal=literal)
    if len(lost := written.filter(cells.is_null()).drop_nulls()):
        notes.append(
            f"{len(lost):,} cells of {cells.name!r} read {lost.unique().sort().to_list()} and "
            f"count as unknown. If that is a real value, pass --categorical {cells.name}."
        )
    return cells


def _values(cells: pl.Series, most: int, what: str, advice: str) -> tuple[Codes, list[Any]]:
    """Each cell's place among the sorted values, each in its commonest spelling."""
    if cells.drop_nulls().n_unique() > 10 * most:
        raise InputError(f"Column {cells.name!r} has more than {most} {what}. {advice}")
    keys = category_keys(cells)
    spelling = cells.cast(pl.String) if cells.dtype.is_temporal() else cells
    counts = (
        pl.DataFrame({"key": keys, "value": spelling}).drop_nulls().group_by("key", "value").len()
    )
    found = counts.sort("len", "value", descending=[True, False]).unique("key", keep="first")
    numbers = found["key"].cast(pl.Float64, strict=False)
    if not numbers.has_nulls() and not found["key"].str.contains(r"^0\d").any():
        whole = found["key"].cast(pl.Int64, strict=False)
        found = found.with_columns(value=numbers if whole.has_nulls() else whole).sort("value")
    else:
        found = found.sort("key")
    if len(found) > most:
        raise InputError(f"Column {cells.name!r} has more than {most} {what}. {advice}")
    codes = keys.replace_strict(found["key"], range(len(found)), default=-1, return_dtype=pl.Int32)
    return codes.to_numpy(writable=True), found["value"].to_list()


def _cut(cells: pl.Series, points: list[float]) -> tuple[Codes, list[Any]]:
    names = [f"{low:g} to under {high:g}" for low, high in pairwise(points)]
    names = [f"under {points[0]:g}", *names, f"{points[-1]:g} and over"]
    places = np.digitize(cells.cast(pl.Float64).to_numpy(), points)
    return np.where(cells.is_null().to_numpy(), -1, places).astype(np.int32), names

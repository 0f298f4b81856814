"""The groups that the sensitive columns make."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ..errors import InputError
from ..graph.schema import MAX_GROUPS, Schema
from .notes import Notes
from .values import Coded, Codes, code, find_misspelling, present, spelled_as

#: A number with more values than this is a quantity, such as an age, and not a code.
_MOST_NUMBERED_GROUPS = 20
_FEWEST_ROWS = 20  # in a shorter table, two columns may agree by chance
_SAMPLE = 1000


class Groups(NamedTuple):
    """Each node's group, and the groups as `Schema.groups` and `Schema.group_values` hold them."""

    codes: Codes
    names: list[str]
    values: list[list[str]]


def read_attributes(
    table: pl.DataFrame, numbers: Mapping[str, pl.Series], schema: Schema, notes: Notes
) -> dict[str, Coded]:
    """Each sensitive column's values. `numbers` holds those that are to be cut."""
    return {
        name: cut_into_groups(numbers[name], schema.cuts[name])
        if name in schema.cuts
        else _attribute(table[name], schema, notes)
        for name in schema.sensitive
    }


def combine(attributes: Mapping[str, Coded], schema: Schema) -> Groups:
    """A group for each combination of the attributes' values that some node has."""
    parts = list(attributes.values())
    known = np.logical_and.reduce([part.codes >= 0 for part in parts])
    sizes = [max(len(part.values), 1) for part in parts]
    combined = np.ravel_multi_index([part.codes[known] for part in parts], sizes)
    found = np.sort(np.unique_values(combined))
    if len(found) > MAX_GROUPS:
        raise InputError(f"{schema.sensitive} make {len(found)} groups; the limit is {MAX_GROUPS}.")
    codes = np.full(len(known), -1, np.int32)
    codes[known] = np.searchsorted(found, combined)
    saved = schema.attributes
    spellings = [
        spelled_as([str(value) for value in part.values], list(dict.fromkeys(saved[name])))
        for name, part in attributes.items()
    ]
    values = [
        [own[place] for own, place in zip(spellings, places, strict=True)]
        for places in zip(*np.unravel_index(found, sizes), strict=True)
    ]
    return Groups(codes, [" & ".join(own) for own in values], values if len(parts) > 1 else [])


def note_copies(features: pl.DataFrame, attributes: Mapping[str, Coded], notes: Notes) -> None:
    """Report each feature that is a sensitive column under another name, as `is_male` is."""
    for name, attribute in attributes.items():
        rows, count = np.flatnonzero(attribute.codes >= 0), np.count_nonzero(attribute.counts)
        if len(rows) < _FEWEST_ROWS or count < 2 or not features.width:
            continue
        distinct = features[rows[:_SAMPLE]].select(pl.all().n_unique()).row(0)
        for cells, values in zip(features, distinct, strict=True):
            if not 1 < values <= count:
                continue
            both = pl.DataFrame({"feature": cells[rows], "attribute": attribute.codes[rows]})
            if both["feature"].n_unique() == count == both.n_unique():
                notes.add(
                    f"Column {cells.name!r} is a copy of the sensitive column {name!r}, so the "
                    f"model sees each node's group. Leave it out with --drop {cells.name}.",
                    warn=True,
                )


def _attribute(cells: pl.Series, schema: Schema, notes: Notes) -> Coded:
    name = cells.name
    advice = f"To make groups of a number, pass --cut {name}=25,40 with your own points."
    attribute = code(present(cells, schema, notes), MAX_GROUPS, "groups", advice)
    if name in schema.categorical or schema.groups:
        return attribute
    values = attribute.values
    if len(values) > _MOST_NUMBERED_GROUPS and not isinstance(values[0], str):
        raise InputError(
            f"Column {name!r} is a number with {len(values)} values. {advice} If each value is a "
            f"group's code, pass --categorical {name}."
        )
    if pair := find_misspelling(attribute):
        notes.add(
            f"Column {name!r} has both {pair[0]!r} and {pair[1]!r}, which count as two groups. If "
            "they are one, spell them alike.",
            warn=True,
        )
    return attribute


def cut_into_groups(numbers: pl.Series, points: list[float]) -> Coded:
    """Each number's range, of those that begin at the `points`, and the ranges' names."""
    names = [f"{low:g} to under {high:g}" for low, high in pairwise(points)]
    names = [f"under {points[0]:g}", *names, f"{points[-1]:g} and over"]
    places = np.digitize(numbers.cast(pl.Float64).to_numpy(), points)
    return Coded(np.where(numbers.is_null().to_numpy(), -1, places).astype(np.int32), names)

"""Giving a graph's labels and groups other numbers. Each function returns the changed fields."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .schema import Schema
from .splits import People


def numbered_as(graph: People, schema: Schema) -> dict[str, Any]:
    """As in a model's schema. Groups that the model has not seen come after its own."""
    mine = graph.schema
    if unseen := [value for value in mine.classes if _place(value, schema.classes) < 0]:
        raise InputError(
            f"The label {mine.label!r} has the value {unseen[0]!r}, but the model knows only "
            f"{schema.classes}. If it means that there is no label, pass it as --unlabeled."
        )
    groups = schema.groups + [name for name in mine.groups if _place(name, schema.groups) < 0]
    values, known = _group_values(groups, mine, schema), len(schema.groups)
    names = schema.groups + [" & ".join(own) for own in values[known:]] if values else groups
    return {
        "labels": _renumber(graph.labels, mine.classes, schema.classes),
        "groups": _renumber(graph.groups, mine.groups, groups),
        "schema": replace(mine, classes=schema.classes, groups=names, group_values=values),
    }


def only_present(graph: People) -> dict[str, Any]:
    """Without the groups that none of the graph's nodes has."""
    schema, kept = graph.schema, np.unique(graph.groups[graph.groups >= 0])
    names = [schema.groups[group] for group in kept]
    values = [schema.group_values[group] for group in kept if schema.group_values]
    return {
        "groups": _renumber(graph.groups, schema.groups, names),
        "schema": replace(schema, groups=names, group_values=values),
    }


def _place(value: Any, values: list[Any]) -> int:
    for place, other in enumerate(values):
        if value == other or str(value).casefold() == str(other).casefold():
            return place
    return -1


def _group_values(groups: list[str], mine: Schema, model: Schema) -> list[list[str]]:
    """Each group's value in each sensitive column: the model's groups first, in its spelling."""
    if len(mine.sensitive) < 2:
        return []
    new = [_place(name, mine.groups) for name in groups[len(model.groups) :]]
    columns = []
    for name, own in mine.attributes.items():
        known = model.attributes.get(name, model.groups)
        spelling = {value.casefold(): value for value in known}
        columns.append(known + [spelling.get(own[group].casefold(), own[group]) for group in new])
    return [list(values) for values in zip(*columns, strict=True)]


def _renumber(codes: NDArray[np.int32], old: list[Any], new: list[Any]) -> NDArray[np.int32]:
    return np.array([*(_place(value, new) for value in old), -1], np.int32)[codes]

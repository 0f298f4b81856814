"""The label's classes."""

import re
from typing import Any, NoReturn

import numpy as np
import polars as pl

from ..errors import InputError
from ..graph.columns import category_keys
from ..graph.schema import FEWEST_PEOPLE, MAX_CLASSES, Schema
from .notes import Notes
from .values import Coded, code, find_misspelling, keys_of, present, spelled_as

_NO_LABEL = {"unknown", "unk", "unlabeled", "unlabelled", "missing", "pending", "tbd", "undefined"}
_NO_LABEL |= {"not known", "not available", "not applicable", "no label", "n.a.", "(blank)"}
#: Classes beyond the two commonest are strays if they hold less than this share of the labels.
_STRAY_SHARE = 0.01


def read_labels(cells: pl.Series, schema: Schema, positive: Any, notes: Notes) -> Coded:
    """Each node's class. Of two classes the `positive` one, or the later in sort order, is last."""
    name, cells = cells.name, present(cells, schema, notes)
    if schema.unlabeled:
        cells = cells.set(category_keys(cells).is_in(keys_of(schema.unlabeled)), None)
    labels = code(cells, MAX_CLASSES, "classes", "A label is one of a few values.")
    codes, classes = labels.codes, spelled_as(labels.values, schema.classes)
    if len(classes) > 2 and name not in schema.categorical and not schema.classes:
        _refuse_strays(name, labels)
    if positive is not None and not schema.classes:
        (wanted,) = spelled_as([positive], classes)
        if len(classes) != 2 or wanted not in classes:
            raise InputError(
                f"--positive must name one of two classes, but it is {positive!r} and the label "
                f"{name!r} has {classes}."
            )
        if wanted == classes[0]:
            codes, classes = np.where(codes < 0, codes, 1 - codes), classes[::-1]
    return Coded(codes, classes)


def _refuse_strays(name: str, labels: Coded) -> None:
    """A value that is no class would get a class's weight, and change what a score means."""
    classes, counts = labels.values, labels.counts

    def refuse(value: Any, reason: str) -> NoReturn:
        place = [str(own) for own in classes].index(str(value))
        raise InputError(
            f"The label {name!r} has the value {classes[place]!r} in {counts[place]:,} of its "
            f"cells, first in row {np.argmax(labels.codes == place) + 1:,}, which {reason}. "
            f"Correct those cells. Or, if it means that there is no label, pass --unlabeled "
            f"{value}; if it is a class, pass --categorical {name}."
        )

    if classes[:2] == [-1, 0]:
        refuse(-1, "often stands for no label")
    for value in classes:
        if str(value).lower() in _NO_LABEL:
            refuse(value, "often stands for no label")
    if pair := find_misspelling(labels):
        refuse(pair[0], f"looks like another spelling of {pair[1]!r}")
    if len(words := [value for value in classes if not re.match(r"[-+<>≤≥]?\d", str(value))]) == 1:
        refuse(words[0], "is a word among numbers")
    rarest, *_, second, first = sorted(counts)
    is_alone = rarest < FEWEST_PEOPLE and 10 * rarest <= first
    if is_alone or first + second > (1 - _STRAY_SHARE) * sum(counts):
        refuse(classes[counts.index(rarest)], "is too rare to be taken for a class")

"""A column of a few values, such as a label or a sensitive attribute, as codes."""

import difflib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.columns import category_keys
from ..graph.schema import Schema
from .cells import BOOLEANS, tidy
from .notes import Notes

Codes = NDArray[np.int32]
#: Of the words that mean "missing", those that are as often a value: no religion, no injury.
_AMBIGUOUS = ["none", "nil"]
_TRUTH = {word: str(truth).lower() for word, truth in (BOOLEANS | {"1": True, "0": False}).items()}
_RARER = 10  # a misspelling is at least so many times rarer than the word


class Coded(NamedTuple):
    """A column as places in its sorted values."""

    codes: Codes  #: -1 where unknown
    values: list[Any]

    @property
    def counts(self) -> list[int]:
        """The number of cells with each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:].tolist()


def present(cells: pl.Series, schema: Schema, notes: Notes) -> pl.Series:
    """The column with null for each unknown value. Words that stand for one are reported."""
    name = cells.name
    if name in schema.categorical or cells.dtype.is_numeric():
        return tidy(cells, literal=True)
    cells = cells if cells.dtype == pl.String else tidy(cells, literal=True)
    if cells.dtype != pl.String:
        return cells
    spellings = cells.drop_nulls().unique()
    meant = tidy(spellings)
    words = sorted({word.strip() for word in spellings.filter(meant.is_null())} - {""})
    declared = keys_of(schema.unlabeled)
    lost = [word for word, key in zip(words, keys_of(words), strict=True) if key not in declared]
    if ambiguous := [word for word in lost if word.lower() in _AMBIGUOUS]:
        raise InputError(
            f"Column {name!r} has the value {ambiguous[0]!r}. If that is a value like the others, "
            f"pass --categorical {name}. If it means unknown, pass --unlabeled {ambiguous[0]}."
        )
    if lost:
        notes.add(
            f"{cells.str.strip_chars().is_in(lost).sum():,} cells of {name!r} read {lost} and "
            f"count as unknown. If that is a real value, pass --categorical {name}.",
            warn=True,
        )
    return cells if meant.equals(spellings) else cells.replace(spellings, meant)


def code(cells: pl.Series, most: int, what: str, advice: str) -> Coded:
    """Each cell's place among at most `most` sorted values, each in its commonest spelling."""
    cells = cells.cast(pl.String) if cells.dtype.is_temporal() else cells
    spellings = cells.drop_nulls().rename("value").value_counts()
    keys = _one_truth(category_keys(spellings["value"]))
    spellings = spellings.with_columns(key=keys).sort("count", "value", descending=[True, False])
    found = spellings.unique("key", keep="first")
    if len(found) > most:
        raise InputError(f"Column {cells.name!r} has more than {most} {what}. {advice}")
    numbers = found["key"].cast(pl.Float64, strict=False)
    if not numbers.has_nulls() and not found["key"].str.contains(r"^0\d").any():
        whole = found["key"].cast(pl.Int64, strict=False)
        found = found.with_columns(value=numbers if whole.has_nulls() else whole).sort("value")
    else:
        found = found.sort("key")
    places = spellings["key"].replace_strict(found["key"], range(len(found)), return_dtype=pl.Int32)
    codes = cells.replace_strict(spellings["value"], places, default=-1, return_dtype=pl.Int32)
    return Coded(codes.to_numpy(writable=True), found["value"].to_list())


def keys_of(values: Sequence[Any]) -> list[str]:
    """One spelling for each of these values, by which they are compared."""
    return category_keys(pl.Series([str(value) for value in values], dtype=pl.String)).to_list()


def spelled_as(values: list[Any], saved: list[Any]) -> list[Any]:
    """The values, each in a model's spelling where it has one."""
    keys = _one_truth(pl.Series(keys_of([*values, *saved]), dtype=pl.String)).to_list()
    known = dict(zip(keys[len(values) :], saved, strict=True))
    if len(known) < len(saved):  # the model tells spellings apart, and so must its tables
        keys = keys_of([*values, *saved])
        known = dict(zip(keys[len(values) :], saved, strict=True))
    return [known.get(key, value) for key, value in zip(keys, values, strict=False)]


def find_misspelling(column: Coded) -> tuple[Any, Any] | None:
    """A value that looks like another way to write a commoner one, and that other value."""
    counted = sorted(zip(column.counts, map(str, column.values), strict=True))
    for place, (count, value) in enumerate(counted):
        for other_count, other in counted[place + 1 :]:
            if _same_word(value, other, rare=_RARER * count <= other_count):
                return value, other
    return None


def _same_word(value: str, other: str, *, rare: bool) -> bool:
    if re.findall(r"[\d+]", value) != re.findall(r"[\d+]", other):  # `class 1`, `class 11`, `A+`
        return False
    short, long = sorted((re.sub(r"[\s_.-]", "", word.lower()) for word in (value, other)), key=len)
    if len(set(long)) < 3 or not re.search(r"[^\W\d]", long):  # grades such as `A-` and `BBB`
        return False
    if short in (long, long[0]):
        return True
    alike = (
        sorted(short) == sorted(long) or difflib.SequenceMatcher(a=short, b=long).ratio() >= 0.85
    )
    return rare and alike


def _one_truth(keys: pl.Series) -> pl.Series:
    """Where every value says yes or no, `Y`, `yes` and `1` are one. `F` and `N` never are."""
    found = set(keys)
    has_two_letters = found >= {"f", "n"} or found >= {"t", "y"}
    if found <= _TRUTH.keys() and not found <= {"0", "1"} and not has_two_letters:
        return keys.replace(_TRUTH)
    return keys

"""The decimal mark and the order of dates, settled once for a whole table."""

from collections.abc import Mapping, Sequence

import polars as pl

from .cells import Parsed
from .dates import DATE_ORDERS
from .notes import Notes
from .numbers import DECIMAL_MARKS


def settle_styles(
    columns: Sequence[Parsed], shown: Mapping[str, str], saved: Mapping[str, str], notes: Notes
) -> tuple[dict[str, pl.Series], dict[str, str]]:
    """Each column's values, and the style that it is written in, where the table has one.

    A column whose cells all read either way, as `86.792` and `03/04/2024` do, is written as it was
    in training, unless this table shows that it was saved in another way. Then, and in training,
    it is written as the table's other columns are.

    Args:
        shown: The styles of columns that are already numbers.
        saved: The styles of a model's training table.
    """
    shown = {**shown, **{c.cells.name: c.style for c in columns if c.style}}
    values, styles = {}, {}
    for column in columns:
        name = column.cells.name
        possible = {"number": DECIMAL_MARKS, "date": DATE_ORDERS}.get(column.kind, ())
        relevant = {other: style for other, style in shown.items() if style in possible}
        as_trained = all(saved.get(other, style) == style for other, style in relevant.items())
        agreed = next(iter(relevant.values())) if len({*relevant.values()}) == 1 else None
        expected = saved[name] if as_trained and saved.get(name) in possible else agreed
        chosen = column.choose(expected)
        values[name] = column.readings[chosen]
        if style := chosen or shown.get(name) or expected:
            styles[name] = style
        if len(column.readings) > 1 and not expected and chosen == ".":
            _note_assumed_point(column, notes)
    return values, styles


def read_separately(columns: Sequence[Parsed]) -> dict[str, pl.Series]:
    """Each column's values as a model of format version 1 saw them: a lone point is decimal."""
    values = {}
    for column in columns:
        is_text = column.kind == "number" and column.cells.dtype == pl.String
        point = is_text and not column.cells.str.contains(",", literal=True).any()
        values[column.cells.name] = column.readings[column.choose("." if point else None)]
    return values


def _note_assumed_point(column: Parsed, notes: Notes) -> None:
    dotted = column.cells.filter(column.cells.str.contains(".", literal=True))
    if len(dotted):
        notes.add(
            f"Column {column.cells.name!r} has {dotted[0]!r}, whose point is read as a decimal "
            "point. If it marks thousands, save the table without such marks.",
            warn=True,
        )

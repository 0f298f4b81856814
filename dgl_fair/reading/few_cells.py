"""A few cells as Python values, read as `cells.py` reads a column.

Polars takes a millisecond for a column however short, and hangs in a forked worker. So the forms
that programs send are read here, and only any other goes to `cells.py`.
"""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import polars as pl

from .._fork import polars_works
from ..errors import InputError
from .cells import BOOLEANS, LARGEST, MISSING, parse_each_way
from .vectors import spread

_MISSING = frozenset(MISSING)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_NUMBERS: Any = float, int, Decimal, Real  # the commonest first
_TRUTHS = BOOLEANS | {"1": True, "0": False, "1.0": True, "0.0": False}


def is_empty(cell: Any, *, literal: bool = False) -> bool:
    """Whether a cell is missing. If `literal`, words such as `NA` are values."""
    if isinstance(cell, str):
        return not cell.strip() if literal else cell.strip().lower() in _MISSING
    is_nan = isinstance(cell, Real) and cell != cell
    return cell is None or is_nan or type(cell).__name__ in ("NAType", "NaTType")  # pandas' own


def read_text(cells: Sequence[Any], name: str, *, literal: bool) -> list[str | None]:
    """Categories, or `None` for empty cells."""
    for row, cell in enumerate(cells):
        if isinstance(cell, list | tuple | dict | set | bytes):
            raise _refusal(name, "categories", row, cell)
    return [None if is_empty(cell, literal=literal) else str(cell).strip() for cell in cells]


def read_numbers(cells: Sequence[Any], name: str, kind: str, style: str | None) -> list[Any]:
    """Numbers, booleans as 0 or 1, or dates as days since 1970; and `None` for empty cells.

    Args:
        cells: One column's.
        name: The column's.
        kind: As in `Schema.features`.
        style: The column's decimal mark or date order in training.
    """
    values: list[float | None] = []
    for cell in cells:
        value = _READERS[kind](cell, style)
        if value is None and not is_empty(cell):
            value = _read_by_polars(cell, len(values), name, kind, style)
        values.append(value)
    return values


def read_lists(cells: Sequence[Any], name: str, length: int) -> list[Sequence[Any]]:
    """A column of lists as one column of cells for each of their `length` places."""
    lists = []
    for row, cell in enumerate(cells):
        cell = cell.tolist() if hasattr(cell, "tolist") else cell
        if is_empty(cell) or cell in ([], ()):
            cell = [None] * length
        elif isinstance(cell, str) and polars_works():
            cell = [place[row] for place in spread(_in_its_row(cell, row, name), length)]
        if not isinstance(cell, list | tuple):
            raise _refusal(name, "lists of numbers", row, cell)
        if len(cell) != length:
            raise InputError(
                f"Column {name!r} holds lists of {length} numbers, but row {row + 1:,} has "
                f"{len(cell)}. Give them all one length."
            )
        lists.append(cell)
    return list(zip(*lists, strict=True))


def _number(cell: Any, style: str | None) -> float | None:
    if isinstance(cell, str):
        marks_thousands = style == "," and "." in cell
        readable = _PLAIN_NUMBER.fullmatch(cell.strip()) and not marks_thousands
        cell = float(cell) if readable else None
    return float(cell) if isinstance(cell, _NUMBERS) and abs(cell) <= LARGEST else None


def _boolean(cell: Any, style: str | None) -> float | None:
    truth = _TRUTHS.get(str(cell).strip().lower())
    return None if truth is None else float(truth)


def _days(cell: Any, style: str | None) -> float | None:
    if not (isinstance(cell, date) or _ISO_DATE.fullmatch(str(cell).strip())):
        return None
    try:
        time = datetime.fromisoformat(str(cell).strip())
    except ValueError:
        return None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() // 1 / 86_400


_READERS: dict[str, Callable[[Any, str | None], float | None]] = {
    "number": _number,
    "boolean": _boolean,
    "date": _days,
}


def _read_by_polars(cell: Any, row: int, name: str, kind: str, style: str | None) -> float | None:
    if not polars_works():
        advice = " A forked worker reads only plain numbers, true and false, and ISO dates."
        raise _refusal(name, f"{kind}s", row, cell, advice)
    parsed = parse_each_way(_in_its_row(cell, row, name), kind)
    value = parsed.readings[parsed.choose(style)][row]
    return None if value is None else _READERS[kind](value, None)


def _in_its_row(cell: Any, row: int, name: str) -> pl.Series:
    """A column of text that is empty but for this cell, so that a message names its row."""
    return pl.Series(name, [None] * row + [str(cell)], pl.String)


def _refusal(name: str, holds: str, row: int, cell: Any, advice: str = "") -> InputError:
    found = f"Column {name!r} holds {holds}, but row {row + 1:,} has {cell!r}."
    return InputError(f"{found} Correct the cell.{advice}")

"""The error and the warnings that users are expected to meet."""

import difflib
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """A file, column, value or option is wrong. The message names it and says what to do."""


class NotFittedError(InputError, AttributeError):
    """A classifier was used before `fit`. As an `AttributeError` it lets `hasattr` answer False."""


class DataWarning(UserWarning):
    """The tables were read, but in a way that changes results and may not be what was meant."""


class ModelWarning(UserWarning):
    """A model can be used, but is unfinished or cannot promise its budget."""


def check_rows(rows: Any, count: int) -> None:
    """The kernels read through indices unchecked, so those from outside come through here."""
    if len(rows) and not 0 <= rows.min() <= rows.max() < count:
        raise InputError(f"The graph is damaged: it refers to a node outside 0 to {count - 1:,}.")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that names the closest of `known`, or lists them."""
    known = list(known)
    if close := difflib.get_close_matches(name.lower(), [k.lower() for k in known], n=1):
        return f"Did you mean {next(k for k in known if k.lower() == close[0])!r}?"
    return f"There are: {', '.join(map(repr, known[:20]))}{', …' if len(known) > 20 else '.'}"

"""The one error that users are expected to meet."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, column, value or option is wrong. The message names it and says what to do."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that names the closest of `known`, or lists them."""
    known = list(known)
    if close := difflib.get_close_matches(name.lower(), [k.lower() for k in known], n=1):
        return f"Did you mean {next(k for k in known if k.lower() == close[0])!r}?"
    return f"There are: {', '.join(map(repr, known[:20]))}{', …' if len(known) > 20 else '.'}"

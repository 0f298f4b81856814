"""Progress goes to standard error, and results to standard output. Neither is read as markup."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import click

from ..errors import DataWarning, ModelWarning

#: The exit status of a command whose audit finds a breach.
BREACH = 3


def say(text: str) -> None:
    """Tell the user of progress, on standard error."""
    click.echo(text, err=True)


def is_first_rank() -> bool:
    """Whether this process speaks and writes for all that torchrun started, if it did."""
    return int(os.environ.get("RANK", 0)) == 0


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each of our own warnings once, as one line without Python's file and source."""
    shown: set[str] = set()
    with warnings.catch_warnings():
        usual = warnings.showwarning

        def show_warning(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
            if not issubclass(category, DataWarning | ModelWarning):
                usual(message, category, *where, **more)
            elif is_first_rank() and (line := " ".join(str(message).split())) not in shown:
                shown.add(line)
                say(f"Warning: {line}")

        warnings.showwarning = show_warning
        yield


def show(result: Any) -> None:
    """Print text or a Rich table, on standard output."""
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 140
    console.print(result)


def show_rows(frame: Any, columns: list[str], factor: float = 1) -> None:
    """A table of these columns, with fractions times `factor`."""
    from rich.table import Table

    def text(name: str, value: Any) -> str:
        if isinstance(value, bool) or value is None:
            return "yes" if value else ""
        setting = name in ("max_gap", "penalty_weight", "lambda") or not isinstance(value, float)
        return str(value) if setting else f"{factor * value:.1f}"

    table = Table(*(name.replace("_", " ") for name in columns), box=None)
    for row in frame.select(columns).iter_rows():
        table.add_row(*map(text, columns, row))
    show(table)


@cache
def announce_compiling() -> None:
    """Say why the first run pauses, if and when it does."""
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                say("Compiling kernels for this processor. This happens once, in half a minute.")
            self.said = True

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Notice())

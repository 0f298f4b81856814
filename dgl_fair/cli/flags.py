"""Flags that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..options import Options

Flags = dict[str, Any]
PATH = click.Path(path_type=Path)


def _together(*flags: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


source = _together(
    click.option("--nodes", metavar="FILE", help="The table of people, or a pattern of its parts."),
    click.option("--edges", metavar="FILE", help="The table of links."),
    click.option("--graph", type=PATH, metavar="STORE", help="A store from `prepare`, instead."),
    click.option("--dataset", help="Or german, bail, credit, nba or pokec."),
    click.option("--id", metavar="COL", help="The id column. Without it, rows count from 0."),
)
reading = _together(
    click.option("--label", metavar="COL", help="The column to predict."),
    click.option("--sensitive", metavar="COL", multiple=True, help="The groups' column. Repeats."),
    click.option("--cut", metavar="COL=25,60", multiple=True, help="Cut a number into groups."),
    click.option("--drop", metavar="COL", multiple=True, help="Not a feature. Repeats."),
    click.option("--categorical", metavar="COL", multiple=True, help="Every cell is a category."),
    click.option("--positive", metavar="VALUE", help="The positive one of two classes."),
    click.option("--unlabeled", metavar="VALUE", multiple=True, help="A label that means none."),
    click.option("--directed", is_flag=True, help="An edge's second node hears from its first."),
    click.option(
        "--similarity", type=float, metavar="T", help="Link similar rows, for no --edges."
    ),
    click.option("--split-column", metavar="COL", help="Holds train, validation and test."),
)
splitting = _together(
    click.option(
        "--split",
        type=click.Choice(["inductive", "attached", "transductive"]),
        default="inductive",
        help="Two disjoint graphs; test nodes scored with all their edges; or one graph.",
    ),
    click.option("--test-size", default=0.5, show_default=True, help="0 trains on everything."),
)
only = click.option("--only", type=PATH, metavar="IDS", help="A file of the ids to score.")
run = _together(
    click.argument("run", type=PATH),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto"),
)
overwrite = click.option("--overwrite", is_flag=True, help="Write into a folder that is not empty.")


def out(help: str, default: str | None = None) -> Callable[[Any], Any]:
    given: Flags = {"default": default, "show_default": True} if default else {"required": True}
    return click.option("--out", type=PATH, help=help, **given)


def _number_or_none(text: str) -> float | None:
    return None if str(text).lower() == "none" else float(text)


def _flag(option: Any) -> Callable[[Any], Any]:
    name, kind = f"--{option.name.replace('_', '-')}", option.metadata["kind"]
    help = f"{option.metadata['help']}  [default: {str(option.default).lower()}]"
    if kind is bool:
        return click.option(f"{name}/--no-{name[2:]}", help=help)
    if option.name == "max_gap":
        return click.option(name, type=_number_or_none, metavar="FLOAT", help=help)
    return click.option(
        name, type=click.Choice(kind) if isinstance(kind, tuple) else kind, help=help
    )


options = _together(*map(_flag, fields(Options)))


def given(flags: Flags, names: Any) -> Flags:
    """Those of these flags that the user typed."""
    source = click.get_current_context().get_parameter_source
    return {n: flags[n] for n in names if source(n) is ParameterSource.COMMANDLINE}


def given_options(flags: Flags) -> Flags:
    return given(flags, [option.name for option in fields(Options)])

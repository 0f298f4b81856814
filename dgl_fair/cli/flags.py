"""Flags that several commands share, and how `--help` groups them."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..options import Options

Flags = dict[str, Any]
Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)


#: The sections of `--help`, each with its flags' parameters. Any other flag is under `_GENERAL`.
_SECTIONS = {
    "Tables": "nodes edges graph dataset scores only node",
    "Columns of the node table": (
        "id label sensitive cut positive unlabeled drop categorical sample_weight"
    ),
    "Edges": "source target weight via absent directed similarity",
    "Split": "split test_size time test_after split_column validation_size",
    "Fairness": "method max_gap min_ratio criterion intersect sensitive_input",
    "Decisions": "threshold positive_rate calibrate",
    "Network": "backbone layers hidden dropout lipschitz inputs standardize",
    "Terms of the loss": (
        "penalty penalty_layers penalty_weight epsilon sparsity erase stability score_stability "
        "feature_noise edge_drop adversary"
    ),
    "Training": (
        "epochs check_every batch_size learning_rate weight_decay fanout first_hop sampler seed"
    ),
    "Hardware": "device precision cuda_graph ip_config partitions",
    "Output": "out top parts overwrite resume references",
}
_GENERAL = "Other options"


class Command(click.Command):
    """A command whose `--help` groups its flags by purpose."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write a section for each purpose that some of the command's flags have."""
        flags = [flag for flag in self.get_params(ctx) if isinstance(flag, click.Option)]
        records = {flag.name: row for flag in flags if (row := flag.get_help_record(ctx))}
        sections = {
            title: [records.pop(name) for name in names.split() if name in records]
            for title, names in _SECTIONS.items()
        }
        for title, rows in (sections | {_GENERAL: list(records.values())}).items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _together(*flags: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


def _repeated(name: str, metavar: str, help: str) -> Decorator:
    return click.option(name, metavar=metavar, multiple=True, help=f"{help} May be repeated.")


def _only_one(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> str | None:
    """Click would keep the last of a repeated flag's values, and drop the others in silence."""
    if len(given) > 1:
        raise click.BadParameter("give it once. For a table in parts, give a folder or a pattern.")
    return given[0] if given else None


#: Where the graph comes from, and what may differ between a model's tables and new ones.
source = _together(
    click.option(
        "--nodes",
        metavar="FILE",
        multiple=True,
        callback=_only_one,
        help="The table of people, or a folder or pattern of its parts.",
    ),
    _repeated("--edges", "FILE", "A table of links."),
    click.option("--graph", type=PATH, metavar="STORE", help="A store from `prepare`, instead."),
    click.option("--dataset", help="Or german, bail, credit, credit_dense, nba or pokec."),
    click.option("--id", metavar="COL", help="The id column. Without it, rows count from 0."),
    _repeated("--source", "COL", "An edge's first end, by name or by position from 1."),
    _repeated("--target", "COL", "An edge's second end."),
    _repeated("--weight", "COL", "The edges' weights. Repeated pairs add up."),
    _repeated("--via", "COL", "A thing, such as a device, that links the people who share it."),
    _repeated("--time", "COL", "When a node or an edge became known."),
    click.option("--sample-weight", metavar="COL", help="How much each node counts."),
    click.option(
        "--absent",
        type=click.Choice(["refuse", "skip"]),
        help="What to do with edges to unknown ids.  [default: refuse, or as in training]",
    ),
    _repeated("--unlabeled", "VALUE", "A label that means there is none."),
    _repeated("--drop", "COL", "A column that is no feature."),
    _repeated("--categorical", "COL", "A column in which every cell is a category."),
)
#: What only training settles.
reading = _together(
    click.option("--label", metavar="COL", help="The column to predict."),
    _repeated("--sensitive", "COL", "A column whose values are the groups."),
    _repeated("--cut", "COL=25,60", "Where to cut a sensitive number into groups."),
    click.option("--positive", metavar="VALUE", help="The positive one of two classes."),
    click.option("--directed", is_flag=True, help="An edge's second node hears from its first."),
    click.option(
        "--similarity", type=float, metavar="T", help="Link similar rows, instead of --edges."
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
test_after = click.option(
    "--test-after",
    metavar="DATE",
    help="Instead, train on what --time dates up to then, and test on later people.",
)
only = click.option("--only", type=PATH, metavar="IDS", help="A file of the ids to score.")
run = _together(
    click.argument("run", type=PATH),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto"),
)
overwrite = click.option("--overwrite", is_flag=True, help="Write into a folder that is not empty.")


def out(help: str, default: str | None = None) -> Decorator:
    """The flag `--out`, which is required unless it has a `default`."""
    given: Flags = {"default": default, "show_default": True} if default else {"required": True}
    return click.option("--out", type=PATH, help=help, **given)


def _number_or_none(text: str) -> float | None:
    return None if str(text).lower() == "none" else float(text)


def _flag(option: Any) -> Decorator:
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
    """The training options that the user typed."""
    return given(flags, [option.name for option in fields(Options)])

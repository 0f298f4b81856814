"""`sweep` and `reproduce`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import dgl_fair

from ..files import atomic_files
from . import flags as shared
from .guards import claim_folder
from .inputs import read
from .output import announce_compiling, say, show, show_rows


def listed(name: str, kind: Any, help: str, everything: bool = False) -> Callable[[Any], Any]:
    """A flag that takes values with commas between them, and may repeat."""
    single = click.Choice(kind) if isinstance(kind, list) else click.types.convert_type(kind)

    def split(context: click.Context, flag: click.Parameter, texts: list[str]) -> list[Any]:
        values = [
            single.convert(v.strip(), flag, context) for text in texts for v in text.split(",")
        ]
        return list(dict.fromkeys(values or (kind if everything else [])))

    choices = f" Of {', '.join(kind)}." if isinstance(kind, list) else ""
    return click.option(name, multiple=True, callback=split, metavar="A,B", help=help + choices)


_seeds = click.option("--seeds", type=click.IntRange(1), help="How many seeds to run.")
_epochs = click.option("--epochs", type=click.IntRange(1), help="Instead of the protocol's.")


@click.command(cls=shared.Command)
@shared.source
@shared.reading
@shared.splitting
@shared.test_after
@listed("--methods", str, "The methods besides plain and mlp.")
@listed("--max-gaps", float, "Budgets.")
@listed("--penalty-weights", float, "Values of λ.")
@_seeds
@shared.out("The folder for the tables and the plot.")
@shared.overwrite
@shared.options
def sweep(out: Path, overwrite: bool, methods: list[str], seeds: int | None, **flags: Any) -> None:
    """Trace the frontier between accuracy and fairness."""
    claim_folder(out, ["runs.csv", "summary.csv", "frontier.png"], overwrite)
    options = shared.given_options(flags)
    method, first = options.pop("method", "fair"), options.pop("seed", 0)
    result = dgl_fair.sweep(
        read(flags),
        methods=methods or [method],
        seeds=range(first, first + (seeds or 3)),
        progress=True,
        test_after=flags["test_after"],
        **{name: flags[name] for name in ("max_gaps", "penalty_weights", "test_size", "split")},
        **options,
    )
    with atomic_files(out) as scratch:
        result.save(scratch)
    columns = ["method", "max_gap", "penalty_weight", "auroc", "balanced_accuracy", result.gap]
    show_rows(result.summary, [*columns, "leakage_auroc", "one_class", "frontier"], 100)
    say(f"Wrote {out}")


@click.group()
def reproduce() -> None:
    """Rerun a paper's experiments. Finished runs are kept, so it can be stopped and run again."""


@reproduce.command()
@listed(
    "--parts", ["table1", "table2", "table3", "figure3", "stability"], "A subset.", everything=True
)
@listed("--datasets", ["german", "bail", "credit"], "A subset.", everything=True)
@listed("--backbones", ["gcn", "gin", "sage", "infomax", "jk"], "Table 2's.", everything=True)
@_seeds
@_epochs
@click.option("--jobs", type=click.IntRange(1), help="Runs at a time. By default one a core.")
@shared.out("The folder for tables and plots.", "runs/nifty")
def nifty(out: Path, seeds: int | None, **subset: Any) -> None:
    """Tables 1 to 3 and Figure 3 of NIFTY."""
    claim_folder(out, [], overwrite=True)  # it goes on from the runs that are there
    from ..experiments.nifty import reductions, reproduce_nifty

    announce_compiling()
    tables = reproduce_nifty(out, seeds=seeds or 5, progress=True, **subset)
    figures = [p + name for name in ("auroc", "unfairness", "instability") for p in ("", "paper_")]
    for part, table in tables.items():
        show(part)
        show_rows(table, ["dataset", "method", *figures, "positive_rate", "one_class"])
    graphs = dict(row for table in tables.values() for row in table["dataset", "edges"].rows())
    for name, edges in graphs.items():
        show(f"The graph of {name} has {edges:,} edges.")
    if "table2" in tables:
        found = {
            k: "n/a" if v is None else f"{v:.3g}" for k, v in reductions(tables["table2"]).items()
        }
        show(
            "NIFTY cuts unfairness by {unfairness}% and instability by {instability}%, at a mean "
            "AUROC of {auroc}. Rows that predict one class: {one_class}.".format(**found)
        )
    say(f"Wrote {out}")


@reproduce.command()
@listed("--datasets", ["pokec", "credit", "unc28", "generated"], "By default pokec where present.")
@_seeds
@_epochs
@shared.out("The folder for tables and plots.", "runs/dfgnn")
def dfgnn(out: Path, datasets: list[str], seeds: int | None, epochs: int | None) -> None:
    """Figures 1 to 3 of Deep Fair GNN."""
    claim_folder(out, [], overwrite=True)  # it goes on from the runs that are there
    from ..experiments.dfgnn import default_datasets, reproduce_dfgnn

    announce_compiling()
    datasets = datasets or default_datasets()
    last = reproduce_dfgnn(out, datasets=datasets, seeds=seeds or 5, epochs=epochs, progress=True)
    show_rows(last, ["dataset", "panel", "lambda", "auroc", "ddp", "acc_s", "one_class"], 100)
    say(f"Wrote {out}")

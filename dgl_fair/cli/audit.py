"""`audit`: of a saved model, or of any model's scores."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import dgl_fair

from ..choices import CRITERIA
from ..errors import InputError
from . import flags as shared
from .guards import REPORT_FILES, claim_folder
from .inputs import read
from .output import BREACH, say, show

if TYPE_CHECKING:
    from ..audit.report import Report

_BUDGET = ("threshold", "positive_rate", "max_gap", "min_ratio", "criterion", "intersect")
#: What a saved model settles for itself.
_ONLY_WITH_SCORES = (
    *_BUDGET,
    *("label", "sensitive", "cut", "positive", "directed", "similarity", "split_column"),
)


def _gap_or_none(text: str) -> float | None:
    return None if text.lower() == "none" else float(text)


@click.command(cls=shared.Command)
@click.argument("run", type=shared.PATH, required=False)
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where to run the model.",
)
@shared.source
@shared.only
@shared.out("The folder for report.html and metrics.json.")
@shared.overwrite
@click.option(
    "--scores",
    metavar="FILE",
    help="Instead of RUN, a table of any model's ids and scores. The flags below go with it.",
)
@click.option(
    "--threshold",
    type=float,
    help="Positive above this score.  [default: the column prediction, else 0.5]",
)
@click.option("--positive-rate", type=float, help="Or positive for this share of the nodes.")
@click.option(
    "--max-gap", type=_gap_or_none, metavar="FLOAT", help="The budget, or none.  [default: 0.02]"
)
@click.option("--min-ratio", type=float, help="Or the lowest ratio of groups' rates.")
@click.option(
    "--criterion",
    type=click.Choice(list(CRITERIA)),
    help="Which rates to compare.  [default: parity]",
)
@click.option("--intersect/--no-intersect", help="Judge the columns' intersection, or each.")
@shared.reading
def audit(run: Path | None, device: str, out: Path, overwrite: bool, **flags: Any) -> None:
    """Check a model, or any model's scores, labelled or not. A breach exits with 3."""
    if (run is None) == (flags["scores"] is None):
        raise click.UsageError("Give either RUN, the folder of a model, or --scores.")
    if run is not None and (extra := shared.given(flags, _ONLY_WITH_SCORES)):
        flag = next(iter(extra)).replace("_", "-")
        raise InputError(f"--{flag} goes with --scores: the model in {run} has its own.")
    claim_folder(out, REPORT_FILES, overwrite)
    from .run_folder import write_report

    if run is None:
        report = _audit_scores(flags)
    else:
        model = dgl_fair.load(run, device=device)
        report = model.evaluate(read(flags, model.schema))
    write_report(out, report, "test")
    show(report)
    say(f"Wrote {out / 'report.html'}")
    if report.breached:
        sys.exit(BREACH)


def _audit_scores(flags: shared.Flags) -> "Report":
    if flags["nodes"] and not (flags["edges"] or flags["via"]) and flags["similarity"] is None:
        import polars as pl

        flags = flags | {"edges": pl.DataFrame(schema={"source": pl.Int64, "target": pl.Int64})}
        click.get_current_context().set_parameter_source("edges", ParameterSource.COMMANDLINE)
    return dgl_fair.audit_scores(read(flags), flags["scores"], **shared.given(flags, _BUDGET))

"""`predict` and `explain`: a saved model on new tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import dgl_fair

from ..errors import InputError
from ..files import check_table_path, write_table
from . import flags as shared
from .guards import check_no_input
from .inputs import read
from .output import say, show


def _without_targets(model: Any) -> Any:
    """Scoring reads no label, and no group unless the model takes it."""
    schema = replace(model.schema, label=None)
    return schema if model.options.sensitive_input else replace(schema, sensitive=[], cuts={})


def _holds_scores(path: Path) -> bool:
    """Whether a file has the columns that `predict` writes, and no others."""
    import polars as pl

    scan = pl.scan_parquet if path.suffix.lower() == ".parquet" else pl.scan_csv
    try:
        names = scan(path, glob=False).collect_schema().names()
    except pl.exceptions.PolarsError:
        return False
    classes = [name.startswith("score_") for name in names[3:]]
    return names[:3] == ["id", "score", "prediction"] and len(classes) != 1 and all(classes)


def _check_scores_path(out: Path, overwrite: bool) -> None:
    check_table_path(out)
    check_no_input([out])
    if out.is_dir():
        raise InputError(f"{out} is a folder. Choose a file.")
    if not overwrite and out.exists() and out.stat().st_size and not _holds_scores(out):
        raise InputError(
            f"{out} already exists, and is not a file of scores. Choose another file, or pass "
            "--overwrite."
        )


@click.command(cls=shared.Command)
@shared.run
@shared.source
@shared.only
@shared.out("A .csv or .parquet file.")
@click.option("--overwrite", is_flag=True, help="Replace a file other than earlier scores.")
def predict(run: Path, device: str, out: Path, overwrite: bool, **flags: Any) -> None:
    """Score the nodes of a graph. It needs no label."""
    _check_scores_path(out, overwrite)
    model = dgl_fair.load(run, device=device)
    predictions = model.predict(read(flags, _without_targets(model)))
    write_table(out, predictions)
    say(f"Wrote {len(predictions):,} predictions to {out}")


@click.command(cls=shared.Command)
@shared.run
@shared.source
@click.option("--node", required=True, metavar="ID", help="The node to explain.")
def explain(run: Path, device: str, node: str, **flags: Any) -> None:
    """Give the reasons for one node's score."""
    model = dgl_fair.load(run, device=device)
    show(repr(model.explain(read(flags, _without_targets(model)), node)))

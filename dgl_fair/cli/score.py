"""`predict` and `explain`: a saved model on new tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import dgl_fair

from ..errors import InputError
from ..files import check_table_path, write_table
from . import flags as shared
from .inputs import read
from .output import say, show


def _without_targets(model: Any) -> Any:
    """Scoring reads no label, and no group unless the model takes it."""
    schema = replace(model.schema, label=None)
    return schema if model.options.sensitive_input else replace(schema, sensitive=[], cuts={})


@click.command()
@shared.run
@shared.source
@shared.only
@shared.out("A .csv or .parquet file.")
def predict(run: Path, device: str, out: Path, **flags: Any) -> None:
    """Score the nodes of a graph. It needs no label."""
    check_table_path(out)
    inputs = [Path(flags[name]).resolve() for name in ("nodes", "edges", "only") if flags[name]]
    if out.resolve() in inputs:
        raise InputError(f"--out would write over the input {out}. Choose another file.")
    model = dgl_fair.load(run, device=device)
    predictions = model.predict(read(flags, _without_targets(model)))
    write_table(out, predictions)
    say(f"Wrote {len(predictions):,} predictions to {out}")


@click.command()
@shared.run
@shared.source
@click.option("--node", required=True, metavar="ID", help="The node to explain.")
def explain(run: Path, device: str, node: str, **flags: Any) -> None:
    """Give the reasons for one node's score."""
    model = dgl_fair.load(run, device=device)
    show(repr(model.explain(read(flags, _without_targets(model)), node)))

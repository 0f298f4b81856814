"""`predict` and `explain`: a saved model on new tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import click

import dgl_fair

from ..errors import InputError
from ..files import check_table_path, write_table
from . import flags as shared
from .guards import check_no_input
from .inputs import read
from .output import say, show


def _without_targets(model: Any) -> Any:
    """Scoring reads no label or sample weight, and no group unless the model takes it."""
    schema = replace(model.schema, label=None, sample_weight=None)
    return schema if model.options.sensitive_input else replace(schema, sensitive=[], cuts={})


def _columns(path: Path) -> list[str]:
    import polars as pl

    scan = pl.scan_parquet if path.suffix.lower() == ".parquet" else pl.scan_csv
    try:
        return scan(path, glob=False).collect_schema().names()
    except pl.exceptions.PolarsError:
        return []


def _are_reasons(names: list[str]) -> bool:
    """Whether these are the columns that `explain` writes, and no others."""
    return names[:4] == ["id", "rank", "column", "effect"] and names[4:] in (
        [],
        ["own", "neighbors"],
    )


def _are_scores(names: list[str]) -> bool:
    """The same for `predict`."""
    classes = [name.startswith("score_") for name in names[3:]]
    return names[:3] == ["id", "score", "prediction"] and len(classes) != 1 and all(classes)


def _check_out(out: Path, overwrite: bool, content: Literal["scores", "reasons"]) -> None:
    """Only an earlier file of the same `content` is replaced without being asked."""
    is_earlier = _are_scores if content == "scores" else _are_reasons
    check_table_path(out)
    check_no_input([out])
    if out.is_dir():
        raise InputError(f"{out} is a folder. Choose a file.")
    if not overwrite and out.exists() and out.stat().st_size and not is_earlier(_columns(out)):
        raise InputError(
            f"{out} already exists, and is not a file of {content}. Choose another file, or pass "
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
    _check_out(out, overwrite, "scores")
    model = dgl_fair.load(run, device=device)
    predictions = model.predict(read(flags, _without_targets(model)))
    write_table(out, predictions)
    say(f"Wrote {len(predictions):,} predictions to {out}")


@click.command(cls=shared.Command)
@shared.run
@shared.source
@click.option("--node", metavar="ID", help="One node, whose reasons are shown in full.")
@shared.only
@click.option("--out", type=shared.PATH, help="A .csv or .parquet file for each node's reasons.")
@click.option("--top", default=4, show_default=True, help="The most reasons in --out for one node.")
@click.option("--parts", is_flag=True, help="Split each effect in --out into own and neighbours'.")
@click.option("--overwrite", is_flag=True, help="Replace a file other than earlier reasons.")
def explain(run: Path, device: str, node: str | None, out: Path | None, **flags: Any) -> None:
    """Give the columns that held scores below the threshold, or lifted them above."""
    if out is None and (node is None or flags["only"]):
        raise click.UsageError("Give --node ID to see one node's reasons, or --out FILE for many.")
    if node is not None and flags["only"]:
        raise click.UsageError("Give --node or --only, not both.")
    if out is not None:
        _check_out(out, flags["overwrite"], "reasons")
    model = dgl_fair.load(run, device=device)
    graph = read(flags, _without_targets(model))
    if out is None:
        show(repr(model.explain(graph, node)))
        return
    reasons = model.reasons(graph, only=node, top=flags["top"], parts=flags["parts"])
    write_table(out, reasons)
    threshold = "" if model.threshold_ is None else f" of {model.threshold_:.3f}"
    say(
        f"Wrote the reasons for {(reasons['rank'] == 1).sum():,} scores to {out}. Effects are "
        f"log-odds, against the baseline of a typical person at the threshold{threshold}."
    )

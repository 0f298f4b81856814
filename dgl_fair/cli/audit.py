"""`audit`."""

import sys
from pathlib import Path
from typing import Any

import click

import dgl_fair

from ..files import check_unused
from . import flags as shared
from .inputs import read
from .output import BREACH, say, show


@click.command()
@shared.run
@shared.source
@shared.only
@shared.out("The folder for report.html and metrics.json.")
@shared.overwrite
def audit(run: Path, device: str, out: Path, overwrite: bool, **flags: Any) -> None:
    """Check a model on a graph, labelled or not. A breach exits with 3."""
    check_unused(out, overwrite)
    from .run_folder import write_report

    model = dgl_fair.load(run, device=device)
    report = model.evaluate(read(flags, model.schema))
    write_report(out, report, "test")
    show(report)
    say(f"Wrote {out / 'report.html'}")
    if report.breached:
        sys.exit(BREACH)

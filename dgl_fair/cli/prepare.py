"""`prepare`."""

from pathlib import Path
from typing import Any

import click

from .._dgl_setup import import_dgl
from ..files import atomic_folder
from . import flags as shared
from .guards import claim_folder
from .inputs import read
from .output import say


@click.command(cls=shared.Command)
@shared.source
@shared.reading
@shared.out("The store's folder.")
@shared.overwrite
@click.option(
    "--partitions", type=int, help="Also split, and cut the training graph for DGL's servers."
)
@shared.splitting
@shared.test_after
@click.option("--seed", default=0, help="Of that split.")
def prepare(out: Path, overwrite: bool, partitions: int | None, **flags: Any) -> None:
    """Turn tables into a store that opens at once, however large."""
    from rich.console import Console

    from ..graph.store import STORE_FILES, check_replaceable, write_store

    if partitions is not None:
        import_dgl("--partitions")
    claim_folder(out, STORE_FILES, overwrite)
    check_replaceable(out, overwrite)
    with Console(stderr=True).status("Reading", refresh_per_second=2) as status:
        say("Reading the tables")
        graph = read(flags)
        graph.verify()
        with atomic_folder(out) as scratch:
            status.update("Writing")
            write_store(graph, scratch)
            if partitions is not None:
                from ..distributed.partitions import write_partitions
                from .sides import Sides, Split

                status.update("Partitioning")
                sides = Sides.of(graph, Split.of(flags, flags["seed"]))
                write_partitions(sides.train, partitions, scratch / "partitions")
            check_replaceable(out, overwrite)  # reading may have taken hours
    say(f"Wrote {out}")

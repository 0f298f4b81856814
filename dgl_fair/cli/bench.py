"""`bench`: how fast training is on this machine."""

from pathlib import Path
from typing import Any

import click

from ..files import atomic_files
from ..options import Options
from . import flags as shared
from .experiments import listed
from .guards import claim_folder
from .inputs import has_source, read
from .output import announce_compiling, say, show


@click.command(cls=shared.Command)
@shared.source
@shared.reading
@click.option(
    "--size", default=200_000, show_default=True, help="Generated nodes; Pokec has 1632803."
)
@click.option("--features", default=64, show_default=True, help="Generated features.")
@click.option("--steps", type=click.IntRange(1), default=40, show_default=True, help="Timed steps.")
@click.option("--threads", type=click.IntRange(1), help="For both sides.  [default: every core]")
@listed("--batch-sizes", int, "Time each of these.")
@listed("--fanouts", str, "Time each of these, for all layers.")
@click.option("--baseline/--no-baseline", default=True, help="Whether to time DGL's way as well.")
@click.option("--out", type=shared.PATH, help="A folder for bench.json and bench.png.")
@shared.overwrite
@shared.options
def bench(out: Path | None, overwrite: bool, steps: int, baseline: bool, **flags: Any) -> None:
    """Time training steps, on a generated graph or your own."""
    options = Options.resolve(**shared.given_options(flags))
    if out:
        claim_folder(out, ["bench.json", "bench.png"], overwrite)
    from ..benchmark.race import grid, race
    from ..benchmark.results import grid_table, save, save_grid, table
    from ..datasets.generator import generate_graph

    settings = grid(options, flags["batch_sizes"], flags["fanouts"])
    announce_compiling()
    graph = (
        read(flags)
        if has_source(flags)
        else generate_graph(flags["size"], features=flags["features"])
    )
    say(f"Timing {steps} steps on {graph}")
    results = [
        race(graph, each, steps=steps, baseline=baseline, threads=flags["threads"])
        for each in settings
    ]
    show(grid_table(results) if len(results) > 1 else table(results[0]))
    if out:
        with atomic_files(out) as scratch:
            if len(results) > 1:
                save_grid(results, scratch)
            else:
                save(results[0], scratch)
        say(f"Wrote {out}")

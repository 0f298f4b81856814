"""`bench` and `doctor`: what this machine does."""

import sys
from pathlib import Path
from typing import Any

import click

from ..files import atomic_files
from ..options import Options
from . import flags as shared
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
@click.option("--baseline/--no-baseline", default=True, help="Whether to time DGL's way as well.")
@click.option("--out", type=shared.PATH, help="A folder for bench.json and bench.png.")
@shared.overwrite
@shared.options
def bench(out: Path | None, overwrite: bool, steps: int, baseline: bool, **flags: Any) -> None:
    """Time training steps, on a generated graph or your own."""
    options = Options.resolve(**shared.given_options(flags))
    if out:
        claim_folder(out, ["bench.json", "bench.png"], overwrite)
    from ..benchmark.race import race
    from ..benchmark.results import save, table
    from ..datasets.generator import generate_graph

    announce_compiling()
    graph = (
        read(flags)
        if has_source(flags)
        else generate_graph(flags["size"], features=flags["features"])
    )
    say(f"Timing {steps} steps on {graph}")
    result = race(graph, options, steps=steps, baseline=baseline)
    show(table(result))
    if out:
        with atomic_files(out) as scratch:
            save(result, scratch)
        say(f"Wrote {out}")


@click.command()
def doctor() -> None:
    """Show versions and devices, and check each kernel against its reference."""
    import torch

    from ..benchmark.machine import stamp
    from ..kernels.cards import examine
    from ..kernels.checks import TOLERANCE
    from ..kernels.trial import try_kernels

    announce_compiling()
    for name, value in stamp().items():
        show(f"{name:16} {value}")
    verdicts = {"cpu": try_kernels(torch.device("cpu"))}
    verdicts |= {f"cuda:{card}": examine(card) for card in range(torch.cuda.device_count())}
    for device, verdict in verdicts.items():
        for name, error in verdict.errors.items():
            outcome = "ok" if error < TOLERANCE else "FAILED"
            show(f"{device:4} {name:12} {outcome}: off by {error:.0e}")
        if not verdict.errors:
            show(f"{device:4} FAILED: {verdict.fault}")
    sys.exit(1 if any(verdict.fault for verdict in verdicts.values()) else 0)

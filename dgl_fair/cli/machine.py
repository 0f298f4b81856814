"""`doctor`: what this machine does."""

import sys

import click

from .output import announce_compiling, show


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

"""`train`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..options import Options
from . import flags as shared
from .guards import RUN_FILES, UNFINISHED, claim_folder
from .inputs import read
from .output import BREACH, is_first_rank, say, show

if TYPE_CHECKING:
    from ..distributed.ranks import ProcessGroup
    from ..distributed.servers import RemoteGraph
    from .sides import Sides


@click.command(cls=shared.Command)
@shared.source
@shared.reading
@shared.splitting
@shared.test_after
@shared.out("The run folder.")
@shared.overwrite
@click.option("--resume", is_flag=True, help="Go on from the run folder's checkpoint.")
@click.option("--references/--no-references", default=True, help="Also fit simpler models.")
@click.option("--ip-config", type=shared.PATH, help="Train from DGL's servers at these addresses.")
@shared.options
def train(out: Path, overwrite: bool, resume: bool, **flags: Any) -> None:
    """Train a model, and audit it on unseen nodes. A breach exits with 3."""
    options = Options.resolve(**shared.given_options(flags))
    restarted = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0)) > 0
    resume = resume or restarted
    if is_first_rank() and os.environ.get("DGL_ROLE") != "server":
        _claim_run_folder(out, overwrite, resume)
    if flags["nodes"] and not flags["label"]:
        raise InputError("Training needs a label: name its column with --label.")
    from ..devices import choose_device
    from ..distributed.ranks import ProcessGroup
    from .run_folder import RunFolder

    graph: Any = _connect(flags) if flags["ip_config"] else None
    processes, sides = ProcessGroup.join(choose_device(options.device)), None
    if graph is None:
        sides = _read_sides(flags, options, processes)
        graph = sides.train
    folder, report = RunFolder(out), None
    # torchrun also restarts a run that has ended in a breach, which must not train again.
    may_have_ended = restarted or (resume and not overwrite)
    ended = may_have_ended and folder.has_ended(graph, options, overwrite=overwrite)
    if processes.gather(ended)[0]:
        processes.leave()
        if processes.rank == 0:
            say(f"The run in {out} had already finished, so there is no epoch to resume from.")
            report = folder.saved_report()
    else:
        model = folder.train(graph, options, resume=resume)
        processes.leave()
        if processes.rank == 0:
            if sides is not None:
                say("Auditing")
                report = folder.add_evidence(model, sides, references=flags["references"])
            folder.finish()
            if report is not None:
                show(report)
            if model.forecast_ is not None:
                show(model.forecast_["sentence"])
            say(f"Wrote {out}")
    if report is not None and report.breached:
        sys.exit(BREACH)


def _claim_run_folder(out: Path, overwrite: bool, resume: bool) -> None:
    """Resuming may write only where a run is. Whether that is the same run is checked later."""
    has_run = any((out / name).exists() for name in ("checkpoint.safetensors", "model.json"))
    names = [*RUN_FILES, *(f"{UNFINISHED}/{name}" for name in RUN_FILES)]
    claim_folder(out, names, overwrite or (resume and has_run))


def _connect(flags: shared.Flags) -> "RemoteGraph":
    from ..distributed.servers import connect

    if not flags["graph"]:
        raise InputError("--ip-config needs --graph, a store prepared with --partitions.")
    return connect(flags["graph"] / "partitions", flags["ip_config"])


def _read_sides(flags: shared.Flags, options: Options, processes: "ProcessGroup") -> "Sides":
    from .sides import Sides, Split

    split = Split.of(flags, options.seed)
    graph = read(flags, shown=processes.rank == 0)
    if processes.size > 1 and flags["graph"]:
        return Sides.shared(graph, split, options, processes)
    return Sides.of(graph, split).auditable(options)

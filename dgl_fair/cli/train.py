"""`train` and `demo`."""

import os
from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from ..files import check_unused
from ..options import Options
from . import flags as shared
from .inputs import read
from .output import announce_compiling, say, show


@click.command()
@shared.source
@shared.reading
@shared.splitting
@shared.out("The run folder.")
@shared.overwrite
@click.option("--resume", is_flag=True, help="Go on from the run folder's checkpoint.")
@click.option("--references/--no-references", default=True, help="Also fit simpler models.")
@click.option("--ip-config", type=shared.PATH, help="Train from DGL's servers at these addresses.")
@shared.options
def train(out: Path, overwrite: bool, resume: bool, **flags: Any) -> None:
    """Train a model, and audit it on unseen nodes."""
    options = Options.resolve(**shared.given_options(flags))
    resume = resume or int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0)) > 0
    if int(os.environ.get("RANK", 0)) == 0 and os.environ.get("DGL_ROLE") != "server":
        check_unused(out, overwrite or resume)
    if flags["nodes"] and not flags["label"]:
        raise InputError("Training needs a label: name its column with --label.")
    from ..devices import choose_device
    from ..distributed.ranks import ProcessGroup
    from .run_folder import RunFolder, Sides

    if flags["ip_config"]:
        from ..distributed.servers import connect

        if not flags["graph"]:
            raise InputError("--ip-config needs --graph, a store prepared with --partitions.")
        graph: Any = connect(flags["graph"] / "partitions", flags["ip_config"])
    processes = ProcessGroup.join(choose_device(options.device))
    if not flags["ip_config"]:
        if processes.size > 1 and flags["graph"]:
            sides = Sides.shared(
                read(flags, shown=processes.rank == 0), *_split(flags, options), processes
            )
        else:
            sides = Sides.of(read(flags, shown=processes.rank == 0), *_split(flags, options))
        graph = sides.train
    folder = RunFolder(out)
    if resume and not overwrite and processes.gather(folder.holds_finished(graph, options))[0]:
        return say(f"The run in {out} had already finished, so there is no epoch to resume from.")
    model = folder.train(graph, options, resume=resume, say=say)
    processes.leave()
    if processes.rank == 0:
        if not flags["ip_config"]:
            say("Auditing")
            show(folder.add_evidence(model, sides, references=flags["references"]))
        folder.finish()
        say(f"Wrote {out}")


def _split(flags: shared.Flags, options: Options) -> tuple[float, int, str]:
    return flags["test_size"], options.seed, flags["split"]


@click.command()
@shared.out("Where to write the tables and the runs. By default a new folder.", "demo")
@shared.overwrite
def demo(out: Path, overwrite: bool) -> None:
    """Write two tables, train `plain` and `fair` on them, and compare."""
    if not (overwrite or shared.given({"out": out}, ["out"])):
        out = next(
            p for n in range(1, 10**6) if not (p := Path("demo" + f"-{n}" * (n > 1))).exists()
        )
    check_unused(out, overwrite)
    from ..audit.report import side_by_side
    from ..datasets.generator import generate_graph, write_tables
    from ..reading.read_graph import read_graph
    from .run_folder import RunFolder, Sides

    announce_compiling()
    nodes, edges = write_tables(generate_graph(20_000, mean_degree=16), out)
    say(f"Wrote {nodes} and {edges}: made-up people whose label is biased by their group.")
    graph = read_graph(nodes, edges, id="id", label="label", sensitive="group")
    sides, reports = Sides.of(graph, 0.5, 0, "inductive"), {}
    for method in ("plain", "fair"):
        folder = RunFolder(out / method)
        model = folder.train(sides.train, Options.resolve(method=method), resume=False, say=say)
        reports[method] = folder.add_evidence(model, sides, references=False)
        folder.finish()
    show(side_by_side(reports))
    show(f"{reports['fair'].verdict}\nThe evidence is in {out / 'fair' / 'report.html'}.")

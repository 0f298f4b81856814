"""`demo`."""

import warnings
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ..errors import ModelWarning
from ..options import Options
from . import flags as shared
from .guards import claim_folder
from .output import announce_compiling, say, show

#: The people to train on, and the new ones to audit on: enough to show that the budget is met.
NODES, NEWCOMERS, MEAN_DEGREE = 20_000, 160_000, 5
MAX_GAP, SEED = 0.05, 0


@click.command()
@shared.out("Where to write the tables and the runs. By default a new folder.", "demo")
@shared.overwrite
def demo(out: Path, overwrite: bool) -> None:
    """Write two tables, train `plain` and `fair` on them, and compare."""
    if not (overwrite or shared.given({"out": out}, ["out"])):
        folders = (Path("demo" if number == 1 else f"demo-{number}") for number in count(1))
        out = next(folder for folder in folders if not folder.exists())
    claim_folder(out, [], overwrite)
    methods = {
        "plain": Options.resolve(method="plain", seed=SEED),
        "fair": Options.resolve(method="fair", max_gap=MAX_GAP, seed=SEED),
    }
    for method in methods:
        claim_folder(out / method, [], overwrite)
    from ..audit.report import side_by_side
    from ..datasets.generator import generate_graph, write_tables
    from ..reading.read_graph import read_graph
    from .run_folder import RunFolder
    from .sides import Sides

    announce_compiling()
    nodes, edges = write_tables(generate_graph(NODES, mean_degree=MEAN_DEGREE, seed=SEED), out)
    say(f"Wrote {nodes} and {edges}: made-up people whose label is biased by their group.")
    graph = read_graph(nodes, edges, id="id", label="label", sensitive="group")
    with TemporaryDirectory() as scratch:
        others = generate_graph(NEWCOMERS, mean_degree=MEAN_DEGREE, seed=SEED + 1)
        newcomers = read_graph(*write_tables(others, scratch, ".parquet"), schema=graph.schema)
    say(f"Each model is trained on them, and audited on {NEWCOMERS:,} other people.")
    sides, reports = Sides(graph, newcomers), {}
    for method, options in methods.items():
        folder = RunFolder(out / method)
        with warnings.catch_warnings(action="ignore", category=ModelWarning):  # it is shown below
            model = folder.train(sides.train, options, resume=False)
        reports[method] = folder.add_evidence(model, sides, references=options.has_budget)
        folder.finish()
    show(side_by_side(reports))
    show(f"Forecast: {reports['fair']['forecast']['sentence']}")
    show(f"{reports['fair'].verdict}\nThe evidence is in {out / 'fair' / 'report.html'}.")

"""Tables 1 to 3 and Figure 3 of the NIFTY paper, with ours beside the published figures.

The part `stability` is not the paper's: it is what that option does to our plain model.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from ..files import PathLike, write_table
from .plots import plot_lambda, plot_pairs
from .protocol import BACKBONES, NIFTY, TRAINING, paper_files, paper_split
from .published import METRICS, PUBLISHED
from .runs import Row, averaged, in_parallel, measure, remembered, tracked

_LAMBDAS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9)
#: Each of Table 2's backbones, by the name that `--backbones` has for it.
_NAMES = {"gcn": "GCN", "gin": "GIN", "sage": "GraphSAGE", "infomax": "Infomax", "jk": "JK"}
_PLAIN: Row = {"method": "plain", "sensitive_input": True}
_PLOTS = {"table2": plot_pairs, "figure3": plot_lambda}


def _methods(part: str, dataset: str, backbones: Sequence[str]) -> dict[str, Row]:
    """Each row's name, and its options beyond the protocol's."""
    if part == "table1":
        return {
            "FairGCN": {"method": "fairgnn", "layers": 1, "sensitive_input": False},
            "RobustGCN": {"method": "robustgcn"},
            "NIFTY-GCN": NIFTY | BACKBONES["GCN"],
        }
    if part == "table2":
        return {
            prefix + name: kind | BACKBONES[name]
            for flag, name in _NAMES.items()
            if flag in backbones
            for prefix, kind in (("", _PLAIN), ("NIFTY-", NIFTY))
        }
    if part == "table3" and dataset == "bail":
        full = NIFTY | BACKBONES["GCN"]
        return {
            "GCN": _PLAIN | BACKBONES["GCN"],
            "NIFTY-GCN objective only": full | {"lipschitz": "none"},
            "NIFTY-GCN architecture only": full | {"stability": 0.0},
            "NIFTY-GCN": full,
        }
    if part == "figure3" and dataset == "german":
        return {
            f"{weight}": NIFTY | BACKBONES["GIN"] | {"stability": weight} for weight in _LAMBDAS
        }
    if part == "stability":
        return {"plain": _PLAIN, "stability": _PLAIN | {"stability": 0.6}}
    return {}


def reproduce_nifty(
    out: PathLike,
    *,
    parts: Sequence[str],
    datasets: Sequence[str],
    backbones: Sequence[str],
    seeds: int,
    epochs: int | None,
    jobs: int | None,
    progress: bool,
) -> dict[str, pl.DataFrame]:
    """Write each part as CSV, in percent, and return it. Runs found in `out` are not repeated."""
    tables = {}
    for part in parts:
        protocol = {} if part == "stability" else TRAINING  # that part measures our own defaults
        training = protocol | ({} if epochs is None else {"epochs": epochs})
        work: list[tuple[Row, Row]] = [
            ({"dataset": name, "method": method, "seed": seed}, training | options | {"seed": seed})
            for name in datasets
            for method, options in _methods(part, name, backbones).items()
            for seed in range(seeds)
        ]
        runs = in_parallel([partial(_run, out, row["dataset"], given) for row, given in work], jobs)
        rows = [row | next(runs) for row, _ in tracked(work, part, progress)]
        if rows:
            tables[part] = _beside_paper(pl.DataFrame(rows, infer_schema_length=None))
            write_table(Path(out, f"{part}.csv"), tables[part])
            if part in _PLOTS:
                _PLOTS[part](tables[part], Path(out, f"{part}.png"))
    return tables


def _run(out: PathLike, dataset: str, options: Row) -> Row:
    def run() -> Row:
        train, test = paper_split(dataset)
        return measure(train, test, options) | {"edges": train.num_edges}

    return remembered(out, [[path.name for path in paper_files(dataset)], options], run)


def _beside_paper(runs: pl.DataFrame) -> pl.DataFrame:
    percent = pl.col(*METRICS, "positive_rate").cast(pl.Float64) * 100
    kept = runs.select("dataset", "method", "seed", percent, "one_class", "seconds")
    names = ["dataset", "method", *(f"paper_{name}" for name in (*METRICS, "auroc_std"))]
    rows = [(d, method, *row) for d, table in PUBLISHED.items() for method, row in table.items()]
    paper = pl.DataFrame(rows, names, orient="row", infer_schema_length=None)
    both = averaged(kept, names[:2]).join(paper, names[:2], "left", maintain_order="left")
    edges = runs.group_by("dataset").agg(pl.col("edges").first())  # says which graph was used
    both = both.join(edges, "dataset", maintain_order="left")
    short = pl.col("paper_auroc") - pl.col("auroc")
    return both.with_columns(below_paper=(short > 2) & (short > 2 * pl.col("paper_auroc_std")))


def reductions(table2: pl.DataFrame) -> Row:
    """NIFTY's mean AUROC, and the mean of each pair's own cut where the plain figure is not 0."""
    plain, nifty = table2.gather_every(2), table2.gather_every(2, offset=1)
    found: Row = {"auroc": nifty["auroc"].mean(), "one_class": table2["one_class"].sum()}
    for name in ("unfairness", "instability"):
        found[name] = (100 * (1 - nifty[name] / plain[name])).filter(plain[name] > 0).mean()
    return found

"""The figures of docs/scale.md: `python -m bench.scale FOLDER [text] [pokec] [ten] [ranks]`.

The folder takes the generated files: about 25 GB for `ten`. Linux only.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

import dgl_fair
from dgl_fair.datasets.generator import POKEC_NODES, write_tables
from dgl_fair.datasets.named import SOURCES
from dgl_fair.options import Options

ROLES = ["--id", "id", "--label", "label", "--sensitive", "group"]
DEGREE = 37.6  # which gives Pokec's 30.6 million rows of edges
#: It imports `dgl_fair` only because DGL 2.1 cannot otherwise be imported with this torch.
USUAL_WAY = """
import sys, dgl_fair, dgl, numpy as np, pandas as pd, scipy.sparse, torch
people, links = (pd.read_csv(path, engine="pyarrow") for path in sys.argv[1:3])
ids = pd.Index(people.pop("id"))
u, v = ids.get_indexer(links["source"]), ids.get_indexer(links["target"])
ends, count = (np.r_[u, v], np.r_[v, u]), len(people)
matrix = scipy.sparse.csr_array((np.ones(2 * len(u), bool), ends), shape=(count, count))
g = dgl.graph(("csc", (matrix.indptr, matrix.indices, [])), num_nodes=count, idtype=torch.int32)
g.ndata["y"] = torch.tensor(people.pop("label").to_numpy())
g.ndata["s"] = torch.tensor(pd.factorize(people.pop("group"))[0])
g.ndata["x"] = torch.tensor(people.to_numpy(np.float32))
dgl.save_graphs(sys.argv[3], g)
"""


def measured(name, *arguments, **env):
    """Run Python, and print its time and the most anonymous memory that it held."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(IndexError):  # it has just ended
                status = Path(f"/proc/{run.pid}/status").read_text()
                peak = max(peak, int(status.split("RssAnon:")[1].split()[0]))
            time.sleep(0.05)
    assert run.returncode == 0
    print(f"{name}: {time.perf_counter() - start:.1f} s, {peak / 2**20:.2f} GiB", flush=True)


def command(name, *arguments, **env):
    measured(name, "-m", "dgl_fair", *arguments, **env)


def step_ms(run):
    history = pl.read_csv(run / "history.csv")
    return 1e3 * history["seconds"].sum() / history["steps"].sum()


def text(folder):
    people, links = write_tables(
        dgl_fair.generate_graph(POKEC_NODES, features=8, mean_degree=DEGREE), folder
    )
    pl.read_csv(links).sample(fraction=1, shuffle=True, seed=0).write_csv(links)
    for _ in range(3):
        measured("pandas, SciPy and DGL", "-c", USUAL_WAY, people, links, folder / "graph.bin")
        flags = "--nodes", people, "--edges", links, *ROLES, "--out", folder / "store"
        command("prepare", "prepare", *flags, "--overwrite")


def pokec(folder):
    """Generated files in SNAP's format, not the real ones."""
    graph = dgl_fair.generate_graph(POKEC_NODES, features=4, mean_degree=DEGREE)
    x, date = graph.features, pl.lit("2012-05-25 11:20:00.0")
    status = pl.Series(["slobodny(a)", "zenaty (vydata)", "null"])
    fields = [pl.lit("null")] * 59 + [pl.lit(None, pl.String)]
    fields[:9] = [
        pl.Series(graph.ids + 1), pl.lit(1), pl.Series((50 + 10 * x[:, 1]).astype(int)),
        pl.Series(graph.groups), pl.lit("zilinsky kraj, zilina"), date, date,
        pl.Series((30 + 5 * x[:, 0]).astype(int)), pl.lit("185 cm, 90 kg"),
    ]  # fmt: skip
    fields[11] = pl.lit('<a href="/hobby">sport</a>, hudba, ' * 12)
    fields[28] = status.gather(np.where(x[:, 3] > 0, graph.labels, 2))
    (raw := folder / "pokec").mkdir(exist_ok=True)
    profiles, relationships = (raw / name for name in SOURCES["pokec"].files)
    tables = {
        profiles: pl.select(field.alias(str(place)) for place, field in enumerate(fields)),
        relationships: pl.read_parquet(write_tables(graph, folder, ".parquet")[1]) + 1,
    }
    for path, table in tables.items():
        table.write_csv(
            path,
            separator="\t",
            include_header=False,
            quote_style="never",
            compression="gzip",
            compression_level=1,
        )
    flags = "--dataset", "pokec", "--out", folder / "pokec-run", "--overwrite"
    command("raw files to an audited model", "train", *flags, DGL_FAIR_DATA=str(folder))


def ten(folder):
    """Ten Pokec-scale graphs side by side, with their ids interleaved, against the first alone."""
    for part in range(10):
        if not (target := folder / f"links-{part}.parquet").exists():
            graph = dgl_fair.generate_graph(POKEC_NODES, features=64, mean_degree=DEGREE, seed=part)
            for path in write_tables(graph, folder, ".parquet"):
                ids = pl.col("^(id|source|target)$").cast(pl.Int64) * 10 + part
                pl.scan_parquet(path).with_columns(ids).sink_parquet(
                    target.with_name(f"{path.stem}-{part}.parquet"), compression="lz4"
                )
    for name, parts in (("one", "0"), ("ten", "?")):
        store, run = folder / f"{name}-store", folder / f"{name}-run"
        tables = (
            "--nodes",
            folder / f"people-{parts}.parquet",
            "--edges",
            folder / f"links-{parts}.parquet",
        )
        command(f"{name}: prepare", "prepare", *tables, *ROLES, "--out", store, "--overwrite")
        command(
            f"{name}: train", "train", "--graph", store, "--epochs", 1, "--out", run, "--overwrite"
        )
        command(f"{name}: predict", "predict", run, "--graph", store, "--out", run / "all.parquet")
        print(f"{name}: {step_ms(run):.1f} ms a step")


def ranks(folder):
    dgl_fair.generate_graph(400_000, features=64).save(store := folder / "ranks", overwrite=True)
    sources = {"generated": ["--graph", store, "--epochs", 3], "credit": ["--dataset", "credit"]}
    for name, flags in sources.items():
        for count in (1, 2):
            launch = f"-m torch.distributed.run --nproc-per-node {count} -m dgl_fair train".split()
            flags = [*flags, "--no-references", "--overwrite", "--out", run := folder / "ranks-run"]
            measured(f"{name}, {count} ranks", *launch, *flags, OMP_NUM_THREADS="1")
            found = json.loads((run / "metrics.json").read_text())["test"]
            print(
                f"  {count * Options().batch_size * 1e3 / step_ms(run):,.0f} nodes a second, AUROC "
                f"{found['auroc']:.1%}, gap {found['parity_gap']:.1%}"
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (text, pokec, ten, ranks)}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](Path(sys.argv[1]))

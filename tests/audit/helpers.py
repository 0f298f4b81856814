"""People with a table and no links, whose scores a test sets itself."""

import numpy as np
import polars as pl

import dgl_fair

NO_LINKS = pl.DataFrame(schema={"source": pl.Int64, "target": pl.Int64})


def people(links=NO_LINKS, **columns):
    """A graph of these columns. `label` is the label; `group`, `sex` and `age` are sensitive."""
    sensitive = [name for name in ("group", "sex", "age") if name in columns]
    roles = {name: name for name in ("id", "label") if name in columns}
    return dgl_fair.read_graph(pl.DataFrame(columns), links, sensitive=sensitive, **roles)


def selected(sizes, hits):
    """Groups A, B, ... of these sizes, and scores that select so many of each."""
    groups = np.repeat([chr(ord("A") + place) for place in range(len(sizes))], sizes)
    scores = np.concatenate([np.arange(n) < hit for n, hit in zip(sizes, hits, strict=True)])
    return groups, scores.astype(float)


def applicants(count, seed=0):
    """A node table in which income decides the label, and random links."""
    random = np.random.default_rng(seed)
    merit = random.normal(size=count)
    table = pl.DataFrame(
        {
            "id": np.arange(count),
            "income": (40_000 * np.exp(0.6 * merit)).round(2),
            "tenure": random.normal(size=count),
            "city": random.choice(["Graz", "Linz", "Wien"], count),
            "group": random.choice(["F", "M"], count),
            "label": (3 * merit + random.logistic(size=count) > 0).astype(int),
        }
    )
    ends = random.integers(count, size=(2, 2 * count))
    return table, pl.DataFrame({"source": ends[0], "target": ends[1]})


def page_of(report, folder):
    report.to_html(folder / "report.html")
    return (folder / "report.html").read_text()

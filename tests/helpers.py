"""What several test files share."""

import subprocess
import sys

import numpy as np
import polars as pl
import torch
from click.testing import CliRunner

import dgl_fair
from dgl_fair.cli.main import main

ROLES = ["--id", "id", "--label", "label", "--sensitive", "group"]
BRIEF = ["--epochs", 3, "--hidden", 8, "--no-references"]
COMMAND = [sys.executable, "-m", "dgl_fair"]


def cli(*arguments, status=0):
    """Run a command in this process."""
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def process(*arguments, status=0, **options):
    done = subprocess.run([*map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def brief(graph, **options):
    """A small model after a few steps."""
    return dgl_fair.FairNodeClassifier(**{"epochs": 2, "hidden": 8} | options).fit(graph)


def same_weights(one, other):
    return one.model.files()[1] == other.model.files()[1]


def edge_set(graph):
    targets = np.repeat(np.arange(graph.num_nodes), np.diff(graph.indptr))
    return set(zip(graph.indices.tolist(), targets.tolist(), strict=True))


def frames(count=200, seed=0):
    """A node table with every kind of column, and an edge table."""
    random = np.random.default_rng(seed)
    merit = random.normal(size=count)
    people = pl.DataFrame(
        {
            "id": [f"p{row:03}" for row in range(count)],
            "income": (1000 * merit + 3000).round(2),
            "age": random.integers(18, 70, count),
            "member": random.random(count) < 0.5,
            "city": random.choice(["Köln", "Oslo", "São Paulo"], count),
            "joined": np.datetime64("2020-01-13") + random.integers(900, size=count),
            "group": random.choice(["F", "M"], count),
            "label": np.where(merit + random.normal(0, 0.5, count) > 0, "yes", "no"),
        }
    ).with_columns(age=pl.when(pl.int_range(count) % 17 > 0).then("age"))
    ends = random.integers(count, size=(2, 3 * count))
    return people, pl.DataFrame({"a": people["id"][ends[0]], "b": people["id"][ends[1]]})


def read(nodes, edges, **options):
    roles = {"id": "id", "label": "label", "sensitive": "group"}
    return dgl_fair.read_graph(nodes, edges, **roles | options)


def relative_error(found, wanted):
    found, wanted = (torch.as_tensor(x).detach().cpu().double() for x in (found, wanted))
    return float((found - wanted).norm() / wanted.norm())

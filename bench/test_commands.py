"""Start-up, and each command beside the Python call that does its work."""

import os
import subprocess
import sys
from functools import partial
from itertools import count

import pytest

import dgl_fair
from dgl_fair.datasets.generator import write_tables

ROLES = {"id": "id", "label": "label", "sensitive": "group"}
#: What `train` has to import, whatever it does.
LIBRARIES = (
    "import torch, numba, polars, ot, matplotlib.figure, sklearn.ensemble, sklearn.linear_model, "
    "sklearn.neural_network, scipy.stats"
)


def python(*arguments, **options):
    subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, **options
    )


command = partial(python, "-m", "dgl_fair")


def test_help(timed):
    timed(partial(command, "--help"))


@pytest.mark.parametrize("side", ["imports alone", "train", "train, compiling"])
def test_german(timed, side, tmp_path):
    folders = (tmp_path / str(number) for number in count())

    def train():
        env = {"NUMBA_CACHE_DIR": str(next(folders))} if "compiling" in side else {}
        command("train", "--dataset", "german", "--out", next(folders), env=os.environ | env)

    timed(
        train if "train" in side else partial(python, "-c", LIBRARIES),
        rounds=1 if "," in side else 3,
    )


@pytest.mark.parametrize("side", ["python", "command"])
@pytest.mark.parametrize("nodes", [1000, 200_000])
def test_reading_and_predicting(timed, generated, side, nodes, tmp_path):
    people, links = write_tables(generated(nodes), tmp_path)
    model = dgl_fair.FairNodeClassifier(epochs=0).fit(dgl_fair.read_graph(people, links, **ROLES))
    model.save(run := tmp_path / "run")
    if side == "python":
        timed(lambda: model.predict(dgl_fair.read_graph(people, links, schema=model.schema)), 3)
    else:
        flags = "--nodes", people, "--edges", links, "--out", tmp_path / "scores.parquet"
        timed(partial(command, "predict", run, *flags), 2)

"""Where the package is run: in a forked worker, from a read-only install, and without DGL."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import dgl_fair
from tests.helpers import process

ROOT = Path(__file__).parents[1]

FORKED = """
import multiprocessing, sys
import numpy as np, polars as pl, torch
import pytest
import dgl_fair
from tests.helpers import frames, read

torch.set_num_threads(int(sys.argv[1]))
graph = dgl_fair.generate_graph(6000)
model = dgl_fair.FairNodeClassifier(epochs=2, hidden=16).fit(graph)
scores = model.predict(graph)
wanted = scores["score"].to_numpy(), scores["prediction"].to_list()
table = read(*frames())  # which starts Polars' threads
torch.randn(2000, 2000).exp()  # and this OpenMP's

def work():
    found = model.predict(graph)
    np.testing.assert_allclose(found["score"].to_numpy(), wanted[0], atol=1e-6)
    assert found["prediction"].to_list() == wanted[1]
    torch.randn(2000, 2000).exp()
    with pytest.raises(dgl_fair.InputError, match="forked after Polars"):
        table.split()

child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
child.start()
child.join(120)
assert child.exitcode == 0, child.exitcode
assert torch.get_num_threads() == int(sys.argv[1])
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_a_forked_child_gives_its_parents_scores(threads):
    env = os.environ | {"NUMBA_NUM_THREADS": "2"}
    process(sys.executable, "-c", FORKED, threads, env=env, cwd=ROOT)


def test_a_read_only_install_without_a_home_folder(tmp_path):
    """A file stands where each cache folder would be made, which stops even the superuser."""
    source, ignored = Path(dgl_fair.__file__).parent, shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(source, tmp_path / "dgl_fair", ignore=ignored)
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_CACHE"))}
    code = """
import torch
from dgl_fair.kernels import sample
print(sample.__file__, sample.take(torch.tensor([5.0, 7.0]), torch.tensor([1, 0])).tolist())
"""
    done = process(sys.executable, "-c", code, cwd=tmp_path, env=env | {"HOME": os.devnull})
    assert done.stdout == f"{package / 'kernels' / 'sample.py'} [7.0, 5.0]\n"


WITHOUT_DGL = """
import sys
sys.modules["dgl"] = None
import pytest
import dgl_fair
from tests.helpers import brief, cli

graph = dgl_fair.generate_graph(300)
assert len(brief(graph).predict(graph)) == 300
graph.save(store := sys.argv[1] + "/store")
with pytest.raises(ImportError, match="needs DGL"):
    from dgl_fair.sampling import NeighborSampler
with pytest.raises(dgl_fair.InputError, match="to_dgl needs DGL"):
    graph.to_dgl()
for command in ("train --sampler dgl", "train --ip-config ips", "prepare --partitions 2", "bench"):
    said = cli(*command.split(), "--graph", store, "--out", store + "-out", status=1).stderr
    assert "needs DGL" in said.splitlines()[-1], said
"""


def test_without_dgl_all_else_works_and_what_needs_it_says_so(tmp_path):
    process(sys.executable, "-c", WITHOUT_DGL, tmp_path, cwd=ROOT)

"""Where the package is run: in a forked worker, from a read-only install, and without DGL."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import dgl_fair
from tests.helpers import brief, frames, process, read

ROOT = Path(__file__).parents[1]

IN_A_CHILD = """
import faulthandler, multiprocessing, sys
import numpy as np, pytest, torch
import dgl_fair
from tests.helpers import brief, frames, read

def in_a_child(work):
    def watched():
        faulthandler.dump_traceback_later(120, exit=True)
        work()

    (child := multiprocessing.get_context("fork").Process(target=watched)).start()
    child.join()
    assert child.exitcode == 0, child.exitcode
"""

FORKED = """
torch.set_num_threads(int(sys.argv[1]))
people, links = frames(3000)
numbered = people.select("income", "group", "label").with_row_index("id")
graphs = [
    dgl_fair.generate_graph(3000),
    read(people, links),
    read(numbered, numbered.select(source="id", target=numbered["id"].shuffle(0))),
]
models = map(brief, graphs)
asked = [(m, g, only) for m, g in zip(models, graphs) for only in (None, list(g.ids[5:8]))]
wanted = [model.predict(graph, only=only) for model, graph, only in asked]
torch.randn(2000, 2000).exp()  # starts OpenMP's threads, as reading started Polars'

def work():
    for (model, graph, only), scores in zip(asked, wanted):
        found = model.predict(graph, only=only)
        np.testing.assert_allclose(found["score"].to_numpy(), scores["score"].to_numpy(), atol=1e-6)
        assert found["prediction"].to_list() == scores["prediction"].to_list()
        with pytest.raises(dgl_fair.InputError, match="not in the node table"):
            model.predict(graph, only=["nobody"])
    torch.randn(2000, 2000).exp()
    for needs_polars in (graphs[1].split, lambda: read(people, links), lambda: brief(graph)):
        with pytest.raises(dgl_fair.InputError, match="forked after Polars"):
            needs_polars()

in_a_child(work)
assert torch.get_num_threads() == int(sys.argv[1])
"""

PRELOADED = """
model = dgl_fair.load(sys.argv[1])

def work():
    scores = model.predict(read(*frames()))["score"].to_numpy()
    np.testing.assert_allclose(scores, np.load(sys.argv[2]), atol=1e-6)

in_a_child(work)
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_a_forked_child_gives_its_parents_scores(threads):
    env = os.environ | {"NUMBA_NUM_THREADS": "2"}
    process(sys.executable, "-c", IN_A_CHILD + FORKED, threads, env=env, cwd=ROOT)


def test_workers_can_read_tables_after_their_server_loaded_a_model(tmp_path):
    (model := brief(graph := read(*frames()))).save(run := tmp_path / "run")
    np.save(scores := tmp_path / "scores.npy", model.predict(graph)["score"].to_numpy())
    process(sys.executable, "-c", IN_A_CHILD + PRELOADED, run, scores, cwd=ROOT)


def test_a_read_only_install_without_a_home_folder(tmp_path):
    """A file stands where each cache folder would be made, which stops even the superuser."""
    source, ignored = Path(dgl_fair.__file__).parent, shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(source, tmp_path / "dgl_fair", ignore=ignored)
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_CACHE"))}
    code = """
import torch
import dgl_fair.audit.evaluation, dgl_fair.estimator, dgl_fair.reading.read_graph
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

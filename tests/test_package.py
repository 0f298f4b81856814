import ast
import os
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import dgl_fair
from tests.helpers import process

#: A folder or file imports only from itself and from those in earlier rows.
ORDER = [
    {"errors", "files", "records", "choices", "options", "_dgl_setup", "_fork"},
    {"kernels"},
    {"sampling", "devices"},
    {"graph"},
    {"reading"},
    {"datasets"},
    {"encoding"},
    {"nn"},
    {"objectives"},
    {"decision"},
    {"model"},
    {"distributed"},
    {"training"},
    {"audit"},
    {"estimator"},
    {"experiments", "benchmark"},
    {"cli"},
    {"__main__"},
]


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(process(sys.executable, "-c", script).stdout.split())


def test_help_imports_nothing_heavy():
    assert not loaded_by("import dgl_fair.cli.main") & {"torch", "numpy", "polars", "dgl", "numba"}


def test_training_on_a_dgl_graph_needs_no_tables_and_no_plots():
    pytest.importorskip("dgl")
    code = """
import dgl_fair, dgl, torch
g = dgl.rand_graph(50, 200)
g.ndata.update(x=torch.randn(50, 3), y=torch.arange(50) % 2, s=torch.arange(50) // 25)
graph = dgl_fair.Graph.from_dgl(g, features="x", label="y", sensitive="s")
dgl_fair.FairNodeClassifier(epochs=1).fit(graph)
"""
    assert not loaded_by(code) & {"polars", "matplotlib", "kernels", "sampling"}


@pytest.fixture(scope="module")
def imports():
    """The package's modules that each of them imports, also inside a function."""
    root, paths = Path(dgl_fair.__file__).parent, {}
    for folder, _, names in os.walk(root, followlinks=True):
        for path in (Path(folder, name) for name in names if name.endswith(".py")):
            paths[".".join(path.relative_to(root.parent).with_suffix("").parts)] = path
    found = {name: set() for name in paths if name != "dgl_fair.__init__"}
    for name in found:
        for node in ast.walk(ast.parse(paths[name].read_text())):
            if isinstance(node, ast.ImportFrom):
                source = "." * node.level + (node.module or "")
                source = resolve_name(source, name.rpartition(".")[0])
                named = {source, *(f"{source}.{alias.name}" for alias in node.names)}
                found[name] |= named & found.keys()
    return found


def test_imports_point_one_way(imports):
    row = {name: number for number, names in enumerate(ORDER) for name in names}
    for name, sources in imports.items():
        for source in sources:
            assert row[source.split(".")[1]] <= row[name.split(".")[1]], (name, source)


def test_there_is_no_import_circle(imports):
    assert "dgl_fair.graph.store" in imports["dgl_fair.graph.graph"]
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)

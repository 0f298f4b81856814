import ast
import sys
from pathlib import Path

import dgl_fair
from tests.helpers import process

#: A package imports only from those in later rows, or in its own.
ORDER = [
    {"cli"}, {"run_folder", "experiments", "benchmark"}, {"estimator"}, {"audit"}, {"fitting"},
    {"model"}, {"training"}, {"data"}, {"objectives"}, {"nn"}, {"sampling"}, {"kernels"},
]  # fmt: skip


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(process(sys.executable, "-c", script).stdout.split())


def test_help_imports_nothing_heavy():
    assert not loaded_by("import dgl_fair.cli.main") & {"torch", "numpy", "polars", "dgl", "numba"}


def test_training_on_a_dgl_graph_needs_no_tables_and_no_plots():
    code = """
import dgl_fair, dgl, torch
g = dgl.rand_graph(50, 200)
g.ndata.update(x=torch.randn(50, 3), y=torch.arange(50) % 2, s=torch.arange(50) // 25)
graph = dgl_fair.Graph.from_dgl(g, features="x", label="y", sensitive="s")
dgl_fair.FairNodeClassifier(epochs=1).fit(graph)
"""
    assert not loaded_by(code) & {"polars", "matplotlib", "kernels", "sampling"}


def test_imports_point_one_way():
    rank, root = (
        {name: n for n, row in enumerate(ORDER) for name in row},
        Path(dgl_fair.__file__).parent,
    )
    for name in rank:
        for path in [*(root / name).rglob("*.py"), *root.glob(f"{name}.py")]:
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.level == len(
                    path.relative_to(root).parts
                ):
                    assert rank.get((node.module or "").split(".")[0], 99) >= rank[name], path

"""Fair, stable graph neural networks at scale."""

from typing import TYPE_CHECKING

from ._dgl_setup import prepare_dgl
from ._lazy import lazy_exports
from .errors import InputError

if TYPE_CHECKING:
    from .audit.report import Report
    from .data.datasets import load_dataset
    from .data.generator import generate_graph
    from .data.graph import Graph
    from .data.reading import read_graph
    from .data.store import open_graph
    from .estimator import FairNodeClassifier, load
    from .experiments.sweep import sweep

__version__ = "0.1.0"
__all__ = [
    "FairNodeClassifier",
    "Graph",
    "InputError",
    "Report",
    "generate_graph",
    "load",
    "load_dataset",
    "open_graph",
    "read_graph",
    "sweep",
]
__getattr__ = lazy_exports(
    __name__,
    FairNodeClassifier="estimator",
    Graph="data.graph",
    Report="audit.report",
    generate_graph="data.generator",
    load="estimator",
    load_dataset="data.datasets",
    open_graph="data.store",
    read_graph="data.reading",
    sweep="experiments.sweep",
)

prepare_dgl()

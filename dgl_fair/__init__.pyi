from . import nn as nn
from . import objectives as objectives
from . import sampling as sampling
from .audit.report import Report as Report
from .audit.scores import audit_scores as audit_scores
from .datasets.generator import generate_graph as generate_graph
from .datasets.named import load_dataset as load_dataset
from .errors import DataWarning as DataWarning
from .errors import InputError as InputError
from .errors import ModelWarning as ModelWarning
from .estimator import FairNodeClassifier as FairNodeClassifier
from .estimator import load as load
from .experiments.sweep import sweep as sweep
from .graph.graph import Graph as Graph
from .graph.graph import open_graph as open_graph
from .options import Options as Options
from .reading.read_graph import read_graph as read_graph

__version__: str

"""Fair, stable graph neural networks at scale.

Make a `Graph` with `read_graph`, fit a `FairNodeClassifier` to it, and `evaluate` the result.
"""

import lazy_loader

from ._dgl_setup import prepare_dgl
from ._fork import prepare_forks

__version__ = "0.2.0"

# The public names are listed in `__init__.pyi`. Each imports its module on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

prepare_dgl()
prepare_forks()

"""Make a later `import dgl` quiet and able to succeed, without importing it now."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType


def prepare_dgl() -> None:
    # Without this, DGL prints a notice and writes a file to the home folder.
    os.environ.setdefault("DGLBACKEND", "pytorch")
    spec = None if "dgl" in sys.modules else find_spec("dgl")
    if spec is None or spec.origin is None:
        return
    graphbolt = Path(spec.origin).with_name("graphbolt")
    if graphbolt.is_dir():
        from importlib.metadata import version

        # DGL 2 loads GraphBolt as it starts, but ships it for a few torch versions only.
        torch = version("torch").partition("+")[0]
        if not any(graphbolt.glob(f"*graphbolt_pytorch_{torch}.*")):
            sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")

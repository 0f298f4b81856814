"""Importing DGL: quietly where it is installed, and with one plain error where it is not."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import InputError


class MissingDGLError(InputError, ImportError):
    """Something needs DGL, which is not installed."""


def import_dgl(purpose: str, instead: str = "") -> Any:
    """The `dgl` module. Without it, the error says that `purpose` needs it, and any way round."""
    try:
        import dgl
    except ModuleNotFoundError as error:
        if error.name != "dgl":
            raise
        raise MissingDGLError(
            f"{purpose} needs DGL, which is not installed: it has wheels for Python 3.11 and 3.12 "
            f"only. {instead}".strip()
        ) from None
    return dgl


def prepare_dgl() -> None:
    """Make a later `import dgl` quiet and able to succeed, without importing it now."""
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

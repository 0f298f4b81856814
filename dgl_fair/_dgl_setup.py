"""Importing DGL: quietly where it is installed, and with one plain error where it is not."""

import os
import shlex
import sys
import sysconfig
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
            f"{purpose} needs DGL. Install it with `{install_command()}`. {instead}".strip()
        ) from None
    return dgl


def install_command() -> str:
    """The shell command that installs DGL for this Python.

    DGL's last wheel is for Python 3.12. It runs on later ones too, since it reaches its compiled
    library through ctypes where its Cython module does not load.
    """
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:"]
    target = ["--python-version=3.12", f"--target={sysconfig.get_path('platlib')}"]
    return shlex.join([*pip, *target, "dgl==2.1.0"])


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
            stand_in: Any = ModuleType("dgl.graphbolt")
            stand_in.FusedCSCSamplingGraph = type("Absent", (), {})  # DGL's servers test for one
            sys.modules["dgl.graphbolt"] = stand_in

"""Whether the Triton kernels are right on a card: tried on its first use, and remembered.

The trial has a process of its own, so that a compiler that crashes, a bad address or a kernel that
never ends cannot harm the caller, and so that it draws none of the caller's random numbers.
"""

import hashlib
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

from ..files import write_json

_TRIAL = [sys.executable, "-m", f"{__package__}.trial"]
_TRIAL_SECONDS = 600  # several times what compiling the kernels takes
#: The C compiler's complaint or an exception's line. In a traceback, the first is the root cause.
_CAUSE = re.compile(r"fatal error: .*|^[\w.]*(Error|Exception|Resources): .*", re.MULTILINE)
#: Faults that come from other programs on the card, and go with them.
_TRANSIENT = re.compile("out of memory|busy or unavailable")

#: What this process knows of each card, by its number: the fault, or `None`.
faults: dict[int, str | None] = {}


class Verdict(NamedTuple):
    """What a trial found."""

    errors: dict[str, float]  #: each op's relative error, if the trial came to its end
    fault: str | None  #: why the kernels must not be used, in one line


def fault(card: int) -> str | None:
    """Why the kernels must not be used on the card of this number, or `None` if they may."""
    if card not in faults:
        try:
            faults[card] = json.loads(_record(card).read_bytes())["fault"]
        except (ImportError, OSError, ValueError):
            faults[card] = examine(card).fault
    return faults[card]


def examine(card: int) -> Verdict:
    """Try the kernels on the card of this number, whatever is remembered, and remember that."""
    try:
        record = _record(card)
    except ImportError as error:
        return Verdict({}, f"Triton cannot be imported ({error})")
    name = torch.cuda.get_device_name(card)
    _say_once(f"Compiling and checking kernels for the {name}. This happens once.")
    verdict = _trial(card)
    if not _TRANSIENT.search(verdict.fault or ""):
        with suppress(OSError):  # the next process then tries again
            write_json(record, {"card": name, "fault": verdict.fault})
    return verdict


def report_fault(card: int, instead: str) -> None:
    """Log, once and in one line, a card's fault and what is used `instead` of its kernels."""
    _say_once(
        f"Using {instead}, as dgl-fair's kernels do not work on cuda:{card}: {fault(card)}. Once "
        "that is mended, run `dgl-fair doctor`."
    )


@cache
def _say_once(line: str) -> None:
    logging.getLogger("dgl_fair").warning(line)


def _trial(card: int) -> Verdict:
    try:
        trial = subprocess.run(
            [*_TRIAL, str(card)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TRIAL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Verdict({}, f"their check had not ended after {_TRIAL_SECONDS} seconds")
    if trial.returncode == 0:
        return Verdict(*json.loads(trial.stdout.splitlines()[-1]))
    cause = _CAUSE.search(trial.stderr)
    crash = f"their check crashed with status {trial.returncode}"
    return Verdict({}, cause[0].rstrip(". ") if cause else crash)


def _record(card: int) -> Path:
    """Where the answer is kept: in Triton's cache, under a hash of all that it depends on."""
    import triton

    compilers = [shutil.which(name) for name in (os.environ.get("CC", "gcc"), "clang")]
    has_header = Path(sysconfig.get_path("include"), "Python.h").exists()
    sources = [path.read_bytes() for path in sorted(Path(__file__).with_name("gpu").glob("*.py"))]
    versions = sys.version, torch.__version__, triton.__version__
    setting = torch.cuda.get_device_name(card), versions, compilers, has_header, sources
    digest = hashlib.sha256(repr(setting).encode()).hexdigest()
    return Path(triton.knobs.cache.dir, f"dgl-fair-{digest[:16]}.json")

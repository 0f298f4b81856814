"""The kernels compile for each generation of cards, and fit its registers and shared memory."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.gpu.helpers import launched_kernels
from tests.helpers import process

pytestmark = pytest.mark.gpu

#: The least that any of the cards gives a program: that of sm_75 and gfx942.
SHARED_BYTES = 64 * 1024
#: The assembler may set a few values aside so that one more program fits. A tile is far more.
SPILLED_BYTES = 64
#: With this set, every target gets every backbone and shape, which takes minutes. Else sm_90 does.
EVERY = "+" * bool(os.environ.get("DGL_FAIR_COMPILE_ALL"))


@pytest.mark.parametrize(
    "targets",
    [[f"75{EVERY}", f"80{EVERY}", "90+", f"100{EVERY}"], [f"gfx942{EVERY}"]],
    ids=" ".join,
)
def test_every_launch_compiles_and_hardly_spills(targets):
    launched = launched_kernels()
    assert len(launched) > 10
    env = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    script = Path(__file__).with_name("compile_for.py")
    found = json.loads(process(sys.executable, script, *targets, env=env).stdout)
    assert len(found) == len(targets)
    for target, kernels in found.items():
        assert {kernel["kernel"] for kernel in kernels} == launched, target
        assert not [kernel for kernel in kernels if kernel["shared"] > SHARED_BYTES], target
        assert not [kernel for kernel in kernels if kernel["stack"] > SPILLED_BYTES], target

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dgl_fair.kernels


@pytest.mark.gpu
def test_every_launch_compiles_for_sm_80_and_sm_90():
    launched = {
        f"{path.stem}.{name}"
        for path in Path(dgl_fair.kernels.__file__).with_name("gpu").glob("*.py")
        for name in re.findall(r"^ +(_\w+)\[", path.read_text(), re.MULTILINE)
    }
    env = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, Path(__file__).with_name("compile_for.py")]
    runs = [
        subprocess.Popen([*command, number], env=env, stdout=subprocess.PIPE, text=True)
        for number in ("80", "90")
    ]
    for output in [run.communicate()[0] for run in runs]:
        assert set(output.split()[1:]) == launched
    assert len(launched) > 10

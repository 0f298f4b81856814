import os
import sys
from pathlib import Path

import pytest

from tests.helpers import process


@pytest.mark.parametrize(
    ("setting", "lanes"),
    [
        ({"NUMBA_CPU_NAME": "generic"}, 16),
        ({"NUMBA_ENABLE_AVX": "0"}, 16),
        ({"NUMBA_CPU_FEATURES": "+avx512f"}, 64),
    ],
)
def test_vectors_suit_the_processor_that_numba_compiles_for(setting, lanes):
    code = "from dgl_fair.kernels.cpu.simd import LANES; print(LANES)"
    assert int(process(sys.executable, "-c", code, env=os.environ | setting).stdout) == lanes


def test_the_numba_loops_stay_in_bounds_and_need_no_wide_vectors(tmp_path):
    """Compiled afresh with bounds checking, for a processor without AVX-512, on two threads."""
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    env |= {"NUMBA_CPU_NAME": "generic", "NUMBA_OPT": "0"}  # unoptimised, it compiles sooner
    env |= {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    here = Path(__file__).parent
    files = [path for path in here.glob("test_*.py") if path.stem != "test_bounds"]
    files.append(here.parent / "graph" / "test_csc.py")
    process(
        sys.executable, "-m", "pytest", "-m", "not gpu", "-p", "no:cacheprovider", *files, env=env
    )

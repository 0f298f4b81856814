import os
import sys
from pathlib import Path

from tests.helpers import process


def test_the_numba_loops_stay_in_bounds_and_need_no_wide_vectors(tmp_path):
    """Compiled afresh with bounds checking, for a processor without AVX-512, on two threads."""
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    env |= {"NUMBA_CPU_NAME": "generic", "NUMBA_OPT": "1"}
    env |= {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    here = Path(__file__).parent
    files = [path for path in here.glob("test_*.py") if path.stem != "test_bounds"]
    files.append(here.parent / "graph" / "test_csc.py")
    process(
        sys.executable, "-m", "pytest", "-m", "not gpu", "-p", "no:cacheprovider", *files, env=env
    )

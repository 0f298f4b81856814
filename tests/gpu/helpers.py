import re
from pathlib import Path

import dgl_fair.kernels


def launched_kernels():
    """Every kernel that a file of `kernels/gpu/` launches, as `file.kernel`."""
    return {
        f"{path.stem}.{name}"
        for path in Path(dgl_fair.kernels.__file__).with_name("gpu").glob("*.py")
        for name in re.findall(r"^ +(_\w+)\[", path.read_text(), re.MULTILINE)
    }
